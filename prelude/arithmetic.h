// The primitives with exact results, beyond Vec's own operators.
#pragma once

#include "halves.h"

namespace tilewright::prelude {

template <Floats V>
TW_INLINE typename V::Bits sign_bit(const V& x) {
  return x.bits() & FormatOf<V>::kSign;
}

/// Negates the lanes of `x` in which `signs` has the sign bit; it has no other bit set.
template <Floats V>
TW_INLINE V flip_sign(const V& x, const typename V::Bits& signs) {
  return (x.bits() ^ signs).template as<typename V::Lane>();
}

template <class V>
TW_INLINE V abs(const V& x) {
  if constexpr (Floats<V>) {
    return (x.bits() & ~FormatOf<V>::kSign).template as<typename V::Lane>();
  } else {
    return blend(x < 0, -x, x);
  }
}

template <Floats V>
TW_INLINE V copysign(const V& x, const V& sign) {
  return flip_sign(abs(x), sign_bit(sign));
}

// Clamping both ways round gives both operands where they are zeros or one is NaN. Combining the
// two results then orders -0 below +0, and keeps the NaN.
template <class V>
TW_INLINE V minimum(const V& a, const V& b) {
  if constexpr (Floats<V>) {
    return (at_most(a, b).bits() | at_most(b, a).bits()).template as<typename V::Lane>();
  } else {
    return at_most(a, b);
  }
}

template <class V>
TW_INLINE V maximum(const V& a, const V& b) {
  if constexpr (Floats<V>) {
    const auto one = at_least(a, b).bits();
    const auto other = at_least(b, a).bits();
    return ((one | other) ^ ((one ^ other) & FormatOf<V>::kSign)).template as<typename V::Lane>();
  } else {
    return at_least(a, b);
  }
}

template <Rounding Mode, Floats V>
TW_INLINE V round_whole(const V& x) {
  if constexpr (isa::kRounds) {
    return x.template round_in_hardware<Mode>();
  } else {
    constexpr auto kAllWhole = FormatOf<V>::power_of_two(FormatOf<V>::kFraction);
    const V size = abs(x);
    V whole = copysign(blend(size < kAllWhole, size + kAllWhole - kAllWhole, size), x);
    if constexpr (Mode == Rounding::Floor) whole = blend(whole > x, whole - 1, whole);
    if constexpr (Mode == Rounding::Ceil) whole = blend(whole < x, whole + 1, whole);
    if constexpr (Mode == Rounding::Trunc) whole = blend(abs(whole) > size, abs(whole) - 1, whole);
    return copysign(whole, x);
  }
}

template <Floats V>
TW_INLINE V round(const V& x) {
  return round_whole<Rounding::NearestEven>(x);
}
template <Floats V>
TW_INLINE V floor(const V& x) {
  return round_whole<Rounding::Floor>(x);
}
template <Floats V>
TW_INLINE V ceil(const V& x) {
  return round_whole<Rounding::Ceil>(x);
}
template <Floats V>
TW_INLINE V trunc(const V& x) {
  return round_whole<Rounding::Trunc>(x);
}

template <Floats V>
TW_INLINE V rsqrt(const V& x) {
  return 1 / sqrt(x);
}

/// A count that is negative, or the type's width or more, shifts every bit out.
template <Integers V>
TW_INLINE V shift_left(const V& x, const V& count) {
  constexpr int kLast = 8 * kBytes<typename V::Lane> - 1;
  const auto shifted = blend(count.bits() <= kLast, x.bits() << (count.bits() & kLast), 0);
  return shifted.template as<typename V::Lane>();
}

template <Integers V>
TW_INLINE V shift_right(const V& x, const V& count) {
  using T = typename V::Lane;
  constexpr int kLast = 8 * kBytes<T> - 1;
  const V shifted = x >> at_most(count.bits(), kLast).template as<T>();
  return kSigned<T> ? shifted : blend(count.bits() <= kLast, shifted, 0);
}

namespace detail {

/// Truncating division. A lane that would trap divides by one instead.
template <Integers V>
TW_INLINE V quotient(const V& a, const V& b) {
  if constexpr (kSigned<typename V::Lane>) {
    const auto awkward = (b == 0) | (b == -1);
    return blend(awkward, a * b, a / blend(awkward, V(1), b));
  } else {
    return blend(b == 0, V(0), a / at_least(b, 1));
  }
}

/// Whether a truncating division that left `rest` rounded up.
template <class V>
TW_INLINE typename V::Mask rounded_up(const V& rest, const V& divisor) {
  return (rest != 0) & ((rest < 0) ^ (divisor < 0));
}

}  // namespace detail

template <class V>
TW_MATH V fmod(const V& a, const V& b) {
  if constexpr (Integers<V>) {
    return blend(b == 0, V(0), a - detail::quotient(a, b) * b);
  } else if constexpr (Doubles<V>) {
    return by_lane<V>(TW_LIBM(fmod), a, b);
  } else {
    // In f64, a quotient under 2^24 and its product with the divisor are both exact.
    const auto dividend = convert<f64>(a);
    const auto divisor = convert<f64>(b);
    const V rest = copysign(convert<f32>(dividend - trunc(dividend / divisor) * divisor), a);
    const auto rare = ~((abs(a) < abs(b) * 0x1p24F) & (abs(b) < 0x1p100F));
    if (TW_UNLIKELY(any(rare))) return blend(rare, by_lane<V>(TW_LIBM(fmod), a, b), rest);
    return rest;
  }
}

/// Python's %: the result has the divisor's sign.
template <class V>
TW_MATH V remainder(const V& a, const V& b) {
  const V rest = fmod(a, b);
  const V result = blend(detail::rounded_up(rest, b), rest + b, rest);
  if constexpr (Floats<V>) return copysign(result, b);
  return result;
}

template <Integers V>
TW_MATH V floor_div(const V& a, const V& b) {
  const V quotient = detail::quotient(a, b);
  return blend((b != 0) & detail::rounded_up(a - quotient * b, b), quotient - 1, quotient);
}

template <Integers V>
TW_MATH V gcd(const V& a, const V& b) {
  const auto euclid = [](u64 x, u64 y) {
    while (y != 0) {
      const u64 rest = x % y;
      x = y;
      y = rest;
    }
    return x;
  };
  return by_lane<V>(euclid, abs(a).bits(), abs(b).bits());
}

/// By squaring. A negative power truncates, so it is 0 unless the base is 1 or -1.
template <Integers V>
TW_MATH V pow(const V& base, const V& exponent) {
  V result = 1;
  V square = base;
  for (auto left = abs(exponent).bits(); any(left != 0); left = left >> 1) {
    result = blend((left & 1) != 0, result * square, result);
    square = square * square;
  }
  return blend((exponent < 0) & (abs(base) != 1), V(0), result);
}

}  // namespace tilewright::prelude
