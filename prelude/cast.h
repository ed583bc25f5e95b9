// The cast primitive, where it needs more than `convert`: directed rounding, 16-bit results
// without double rounding, and floats that no integer can hold.
#pragma once

#include "arithmetic.h"

namespace tilewright::prelude {
namespace detail {

/// Rounds floats to the narrower format `To` in any mode, by correcting the nearest result.
/// Stepping a float's bits by one moves it to its neighbour, across binades and to infinity.
template <class To, Rounding Mode, Floats V>
TW_INLINE VecOf<V, f32> narrow_float(const V& x) {
  using Code = VecOf<V, Unsigned<kBytes<To>>>;
  const auto value = [](const Code& code) {
    if constexpr (Half<To>) {
      return decode<To>(code);
    } else {
      return code.template as<f32>();
    }
  };
  const auto size_of = [&](const Code& code) {
    return abs(convert<typename V::Lane>(value(code)));
  };

  Code nearest;
  if constexpr (Half<To>) {
    nearest = encode<To>(x);
  } else {
    nearest = convert<f32>(x).bits();
  }
  const V size = abs(x);
  const Code inner = select(size_of(nearest) > size, nearest - 1, nearest);
  const Code outer = select(size_of(inner) < size, inner + 1, inner);
  switch (Mode) {
    case Rounding::NearestEven: return value(nearest);
    case Rounding::NearestAway:
      return value(select(size - size_of(inner) == size_of(outer) - size, outer, nearest));
    case Rounding::Floor: return value(select(x < 0, outer, inner));
    case Rounding::Ceil: return value(select(x > 0, outer, inner));
    case Rounding::Trunc: return value(inner);
    case Rounding::Odd: break;
  }
  return value(select((inner & 1) == 1, inner, outer));
}

/// Rounds an integer to `Digits` significant bits.
template <int Digits, Rounding Mode, class T>
TW_INLINE f64 round_integer(T x) {
  const bool negative = x < T{0};
  const u64 size = negative ? 0 - static_cast<u64>(x) : static_cast<u64>(x);
  const int dropped = 64 - isa::leading_zeros(size | 1U) - Digits;
  if (dropped <= 0) return static_cast<f64>(x);
  const u64 unit = u64{1} << dropped;
  const u64 kept = size / unit;
  const u64 rest = size % unit;
  bool outward = false;
  switch (Mode) {
    case Rounding::NearestEven: outward = rest + kept % 2 > unit / 2; break;
    case Rounding::NearestAway: outward = rest >= unit / 2; break;
    case Rounding::Floor: outward = rest != 0 && negative; break;
    case Rounding::Ceil: outward = rest != 0 && !negative; break;
    case Rounding::Trunc: break;
    case Rounding::Odd: outward = rest != 0 && kept % 2 == 0; break;
  }
  const f64 result = static_cast<f64>(kept + u64{outward}) * static_cast<f64>(unit);
  return negative ? -result : result;
}

/// The low 64 bits of a float's whole part. NaN and the infinities have none.
TW_INLINE u64 low_bits(f64 x) {
  if (!(TW_C(fabs)(x) < kHighest<f64>)) return 0;
  const u64 low = static_cast<u64>(TW_C(fmod)(TW_C(fabs)(x), 0x1p64));
  return x < 0 ? 0 - low : low;
}

}  // namespace detail

/// Any number to the float format `To`, with one rounding.
template <class To, Rounding Mode = Rounding::NearestEven, class V>
TW_MATH auto to_float(const V& x) {
  using From = typename V::Lane;
  using Held = Choose<Half<To>, f32, To>;
  constexpr bool kNearest = Mode == Rounding::NearestEven;
  if constexpr (Float<To> && (kNearest || kBytes<From> < kBytes<To> || kSame<From, To>)) {
    return convert<To>(x);
  } else if constexpr (Integers<V> && kBytes<From> < 4) {
    return to_float<To, Mode>(convert<f32>(x));
  } else if constexpr (Integers<V> && kBytes<From> == 4) {
    return to_float<To, Mode>(convert<f64>(x));
  } else if constexpr (Integers<V> && Float<To>) {
    return by_lane<VecOf<V, Held>>(
        [](From lane) { return detail::round_integer<Format<To>::kFraction + 1, Mode>(lane); }, x);
  } else if constexpr (Half<To> && !Singles<V>) {
    // Rounding to odd keeps what the second rounding needs to know.
    return to_float<To, Mode>(to_float<f32, Rounding::Odd>(x));
  } else if constexpr (kNearest) {
    return round_to<To>(x);
  } else {
    return detail::narrow_float<To, Mode>(x);
  }
}

/// Truncates floats and keeps the low bits. NaN gives 0.
template <class To, Floats V>
TW_MATH VecOf<V, To> wrap_to(const V& x) {
  using Whole = Choose<kBytes<To> == 8 || kSame<To, u32>, i64, i32>;
  const auto fits = abs(x) < FormatOf<V>::power_of_two(8 * kBytes<Whole> - 1);
  if (TW_UNLIKELY(any(~fits)))
    return by_lane<VecOf<V, To>>([](f64 lane) { return detail::low_bits(lane); }, x);
  return convert<To>(convert<Whole>(x));
}

/// Truncates floats and clamps them to the range of `To`. NaN gives 0.
template <class To, Floats V>
TW_MATH VecOf<V, To> saturate_to(const V& x) {
  const V bounded_below = at_least(blend(x == x, x, 0), kLowest<To>);
  if constexpr (kBytes<To> < 4) {
    return convert<To>(convert<i32>(at_most(bounded_below, kHighest<To>)));
  } else {
    // The highest integer need not be a float, but the power of two above it is.
    const auto over = x >= FormatOf<V>::power_of_two(8 * kBytes<To> - int{kSigned<To>});
    return select(over, VecOf<V, To>(kHighest<To>), wrap_to<To>(blend(over, V(0), bounded_below)));
  }
}

}  // namespace tilewright::prelude
