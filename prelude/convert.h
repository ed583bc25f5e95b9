// Conversions between lane types with C++'s meaning, and between f32 and the 16-bit floats.
#pragma once

#include "vec.h"

namespace tilewright::prelude {
namespace detail {

template <int Step, class R, int... L>
TW_INLINE auto join(R low, R high, Sequence<L...>) {
  return __builtin_shufflevector(low, high, (Step * L)...);
}

/// The lanes of `x` that end up in register `Part` of a vector with `Width` lanes to a register.
template <int Width, int Part, class V>
TW_INLINE auto part(const V& x) {
  const auto whole = x.r[Part * Width / V::kWidth];
  Native<typename V::Lane, Width> piece;
  __builtin_memcpy(&piece,
                   reinterpret_cast<const typename V::Lane*>(&whole) + Part * Width % V::kWidth,
                   sizeof piece);
  return piece;
}

template <class To, class V, int... I>
TW_INLINE To widen(const V& x, Sequence<I...>) {
  return {{}, isa::widen<typename To::Lane>(part<To::kWidth, I>(x))...};
}

template <class To, class V, int... I>
TW_INLINE To narrow(const V& x, Sequence<I...>) {
  using Part = Native<typename To::Lane, V::kWidth>;
  using Whole = typename To::Register;
  constexpr UpTo<To::kWidth> kEach;
  if constexpr (To::kWidth == V::kWidth) {
    return {{}, __builtin_convertvector(x.r[I], Part)...};
  } else if constexpr (Integers<V> && Integers<To>) {
    return {{}, join<2>(Whole(x.r[2 * I]), Whole(x.r[2 * I + 1]), kEach)...};  // Little-endian.
  } else {
    return {{},
            join<1>(__builtin_convertvector(x.r[2 * I], Part),
                    __builtin_convertvector(x.r[2 * I + 1], Part), kEach)...};
  }
}

template <class To, class V, int... I>
TW_INLINE To from_f16_in_hardware(const V& bits, Sequence<I...>) {
  return {{}, isa::from_f16(part<To::kWidth, I>(bits))...};
}

template <class To, class V, int... I>
TW_INLINE To to_f16_in_hardware(const V& x, Sequence<I...>) {
  if constexpr (To::kWidth == V::kWidth) {
    return {{}, isa::to_f16(x.r[I])...};
  } else {
    return {{},
            join<1>(isa::to_f16(x.r[2 * I]), isa::to_f16(x.r[2 * I + 1]), UpTo<To::kWidth>{})...};
  }
}

/// Adds what carries into the upper 16 bits exactly when bf16 rounds up. NaN must not carry.
template <class V>
TW_INLINE typename V::Bits bias_for_bf16(const V& x) {
  const auto bits = x.bits();
  return blend(x == x, bits + 0x7fffU + ((bits >> 16U) & 1U), 0x7fc00000U);
}

}  // namespace detail

/// Integers wrap, and floats round to nearest. A float must fit the integer it becomes.
template <class T, class V>
TW_INLINE VecOf<V, T> convert(const V& x) {
  using From = typename V::Lane;
  using To = VecOf<V, T>;
  if constexpr (kSame<T, From>) {
    return x;
  } else if constexpr (kBytes<T> > kBytes<From> &&
                       (kBytes<T> > 2 * kBytes<From> || (Float<T> && kBytes<From> < 4))) {
    using Twice = Choose<kSigned<From>, Signed<2 * kBytes<From>>, Unsigned<2 * kBytes<From>>>;
    using Step = Choose<Float<T> && kBytes<Twice> == 4, i32, Twice>;  // Signed converts faster.
    return convert<T>(convert<Step>(x));
  } else if constexpr (Float<From> && !Float<T> && kBytes<T> > kBytes<From>) {
    return convert<T>(convert<f64>(x));
  } else if constexpr (kSame<From, u32> && kSame<T, f64>) {
    return convert<f64>((x ^ 0x80000000U).template as<i32>()) + 0x1p31;
  } else if constexpr (kBytes<T> > kBytes<From>) {
    return detail::widen<To>(x, typename To::Indices{});
  } else if constexpr (2 * kBytes<T> < kBytes<From>) {
    return convert<T>(convert<Signed<kBytes<From> / 2>>(x));
  } else {
    return detail::narrow<To>(x, typename To::Indices{});
  }
}

/// Like `blend`, for a mask of any width.
template <class M, class V>
TW_INLINE V select(const M& mask, const V& yes, const V& no) {
  return blend(convert<typename V::Mask::Lane>(mask), yes, no);
}

/// The values of 16-bit floats, from their bits.
template <Half H, class V>
TW_INLINE VecOf<V, f32> decode(const V& bits) {
  using F = VecOf<V, f32>;
  if constexpr (kSame<H, bf16>) {
    return (convert<u32>(bits) << 16U).template as<f32>();
  } else if constexpr (isa::kConvertsHalves) {
    return detail::from_f16_in_hardware<F>(bits, typename F::Indices{});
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
  using To = VecOf<V, u16>;
  if constexpr (kSame<H, bf16>) {
    return convert<u16>(detail::bias_for_bf16(x) >> 16U);
  } else if constexpr (isa::kConvertsHalves) {
    return detail::to_f16_in_hardware<To>(x, typename To::Indices{});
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
  if constexpr (kSame<H, bf16>) {
    return (detail::bias_for_bf16(x) & 0xffff0000U).template as<f32>();
  } else {
    return decode<H>(encode<H>(x));
  }
}

}  // namespace tilewright::prelude
