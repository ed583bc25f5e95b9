// The 16-bit floats, which are f32 in registers.
#pragma once

#include "vec.h"

namespace tilewright::prelude {
namespace detail {

/// Adds what carries into the upper 16 bits exactly when bf16 rounds up. NaN must not carry.
template <class V>
TW_INLINE typename V::Bits bias_for_bf16(const V& x) {
  const auto bits = x.bits();
  return blend(x == x, bits + 0x7fffU + ((bits >> 16U) & 1U), 0x7fc00000U);
}

}  // namespace detail

/// The values of 16-bit floats, from their bits.
template <Half H, class V>
TW_INLINE VecOf<V, f32> decode(const V& bits) {
  using F = VecOf<V, f32>;
  if constexpr (kSame<H, bf16>) {
    return (convert<u32>(bits) << 16U).template as<f32>();
  } else if constexpr (isa::kConvertsHalves) {
    return decode_f16_in_hardware(bits);
  } else {
    // Scaling corrects the exponent's bias, and normalises subnormals.
    const auto wide = convert<u32>(bits);
    const F scaled = ((wide & 0x7fffU) << 13U).template as<f32>() * 0x1p112F;
    const auto magnitude = blend(scaled < 0x1p16F, scaled.bits(), scaled.bits() | 0x7f800000U);
    return (magnitude | (wide & 0x8000U) << 16U).template as<f32>();
  }
}

/// The bits of the nearest 16-bit floats, ties to even.
template <Half H, Singles V>
TW_INLINE VecOf<V, u16> encode(const V& x) {
  if constexpr (kSame<H, bf16> && isa::kRoundsToBf16) {
    return encode_bf16_in_hardware(x);
  } else if constexpr (kSame<H, bf16>) {
    return upper_halves(detail::bias_for_bf16(x));
  } else if constexpr (isa::kConvertsHalves) {
    return encode_f16_in_hardware(x);
  } else {
    const auto bits = x.bits() & 0x7fffffffU;
    const V size = bits.template as<f32>();
    const auto normal = (bits - (112U << 23U) + 0xfffU + ((bits >> 13U) & 1U)) >> 13U;
    const auto subnormal = (size + 0.5F).bits() & 0x7ffU;  // The unit of 0.5 is f16's least.
    auto result = blend(size < 0x1p-14F, subnormal, normal);
    result = blend(size < 0x1p16F, result, blend(x == x, typename V::Bits(0x7c00U), 0x7e00U));
    return convert<u16>(result | ((x.bits() >> 16U) & 0x8000U));
  }
}

/// Rounds to the precision of `H`, and stays in f32.
template <Half H, Singles V>
TW_INLINE V round_to(const V& x) {
  if constexpr (kSame<H, bf16> && !isa::kRoundsToBf16) {
    return (detail::bias_for_bf16(x) & 0xffff0000U).template as<f32>();
  } else {
    return decode<H>(encode<H>(x));
  }
}

}  // namespace tilewright::prelude
