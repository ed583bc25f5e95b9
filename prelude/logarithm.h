// log and its relatives, and pow. Each writes x = 2^k (1 + f) with 1 + f within a factor of
// sqrt 2 of one.
#pragma once

#include "exponential.h"

namespace tilewright::prelude {
namespace detail {

template <class V>
struct Factored {
  V k;
  V f;
};

/// k, in the place of the exponent, for a positive normal x.
template <Floats V>
TW_INLINE typename V::Bits exponent_bits(const V& x) {
  using F = FormatOf<V>;
  constexpr auto kRootHalf =
      __builtin_bit_cast(typename F::Bits, typename V::Lane(0.7071067811865476));
  return (x.bits() - kRootHalf) & (~typename F::Bits{0} << F::kFraction);
}

template <Floats V>
TW_INLINE V exponent_value(const typename V::Bits& exponent) {
  using F = FormatOf<V>;
  if constexpr (Singles<V>) {
    return convert<f32>(exponent.template as<i32>() >> F::kFraction);
  } else {
    // Few machines convert 64-bit integers, so the exponent goes into the shifter's low bits.
    const auto biased = (exponent ^ F::kSign) >> F::kFraction;
    return (biased | V(F::kShifter).bits()).template as<f64>() - (F::kShifter + 2048);
  }
}

template <Floats V>
TW_INLINE Factored<V> factor_normal(const V& x) {
  const auto exponent = exponent_bits(x);
  return {exponent_value<V>(exponent), (x.bits() - exponent).template as<typename V::Lane>() - 1};
}

/// The logarithm of what is not both positive and finite.
template <Floats V>
TW_INLINE V log_of_special(const V& x) {
  return blend(x == 0, V(-kInfinity), blend(x > 0, x, kNaN));
}

/// Factors any x. Where the logarithm is infinite or NaN, k is too.
template <Floats V>
TW_INLINE Factored<V> factor(const V& x) {
  using F = FormatOf<V>;
  const auto normal = x >= F::power_of_two(1 - F::kBias);
  if (!TW_UNLIKELY(any(~(normal & (x < kInfinity))))) return factor_normal(x);
  const auto [k, f] = factor_normal(blend(normal, x, x * 0x1p60F));
  return {blend((x > 0) & (x < kInfinity), blend(normal, k, k - 60), log_of_special(x)), f};
}

template <Floats V>
TW_INLINE V natural_log(const Factored<V>& x) {
  using E = Exp<typename V::Lane>;
  const V small = mul_add(x.f * x.f, log1p_tail(x.f), x.k * E::kLn2Low);
  return mul_add(x.k, E::kLn2High, x.f + small);
}

/// k * per_octave + ln(1 + f) * per_nat.
template <Floats V>
TW_INLINE V log_in_base(const V& x, f64 per_octave, f64 per_nat) {
  using T = typename V::Lane;
  const auto [k, f] = factor(x);
  const V tail = f * f * log1p_tail(f) * T(per_nat);
  return mul_add(k, T(per_octave), mul_add(f, T(per_nat), tail));
}

}  // namespace detail

template <Floats V>
TW_MATH V log(const V& x) {
  return detail::natural_log(detail::factor(x));
}

template <Floats V>
TW_MATH V log2(const V& x) {
  return detail::log_in_base(x, 1.0, 1.4426950408889634);
}

template <Floats V>
TW_MATH V log10(const V& x) {
  return detail::log_in_base(x, 0.3010299956639812, 0.4342944819032518);
}

/// 1 + x only chooses k. Then f = x 2^-k + (2^-k - 1), which loses none of the digits of x.
template <Floats V>
TW_MATH V log1p(const V& x) {
  using T = typename V::Lane;
  const V sum = x + 1;
  const auto exponent = detail::exponent_bits(sum);
  const V four_steps = (V(4).bits() - exponent).template as<T>();  // 2^-k itself may be subnormal.
  const V f = (x.bits() - exponent).template as<T>() + mul_add(four_steps, 0.25F, -1);
  const V size = detail::natural_log<V>({detail::exponent_value<V>(exponent), f});
  const V result = (size.bits() | sign_bit(x)).template as<T>();  // For -0.
  const auto rare = ~((sum > 0) & (sum < kInfinity));
  if (TW_UNLIKELY(any(rare))) return blend(rare, detail::log_of_special(sum), result);
  return result;
}

namespace detail {

/// log1p(argument), except where `size` is so large that its square could overflow: there, both
/// inverse functions below are ln(2 size).
template <Floats V>
TW_INLINE V area(const V& size, const V& argument) {
  const auto huge = size > 0x1p60F;
  return log1p(blend(huge, size, argument)) +
         blend(huge, V(typename V::Lane(0.6931471805599453)), 0);
}

}  // namespace detail

template <Floats V>
TW_MATH V asinh(const V& x) {
  const V size = abs(x);
  const V argument = size + x * x / (sqrt(mul_add(x, x, 1)) + 1);
  return flip_sign(detail::area(size, argument), sign_bit(x));
}

template <Floats V>
TW_MATH V acosh(const V& x) {
  const V over = blend(x < 1, V(kNaN), x - 1);
  return detail::area(x, over + sqrt(mul_add(over, over, over + over)));
}

template <Floats V>
TW_MATH V atanh(const V& x) {
  const V size = abs(x);
  const V twice = size + size;
  const V argument = twice + twice * size / (1 - size);
  return flip_sign(log1p(blend(size > 1, V(kNaN), argument)) * 0.5F, sign_bit(x));
}

namespace detail {

/// 2^(y log2 |x|). The product is formed in f64, since its absolute error becomes the result's
/// relative error.
template <Singles V>
TW_INLINE V any_power(const V& x, const V& y) {
  const auto [k, narrow_f] = factor(abs(x));
  const auto f = convert<f64>(narrow_f);
  const auto s = f / (f + 2);
  const auto product = mul_add(s, log2_ratio(s * s), convert<f64>(k)) * convert<f64>(y);
  const V n = round(at_most(at_least(convert<f32>(product), -160), 160));
  const V rest = at_most(at_least(convert<f32>(product - convert<f64>(n)), -1), 1);
  V result = exp2_of_parts(n, rest);
  if (TW_UNLIKELY(any(~((x > 0) & (result == result))))) {
    const auto whole = y == trunc(y);
    const auto odd = whole & (y * 0.5F != trunc(y * 0.5F));
    result = blend((y == 0) | (x == 1) | ((x == -1) & whole), V(1), result);
    result = flip_sign(result, sign_bit(x) & odd.bits());
    result = blend((x < 0) & (x > -kInfinity) & ~whole, V(kNaN), result);
  }
  return result;
}

template <Doubles V>
TW_INLINE V any_power(const V& x, const V& y) {
  return by_lane<V>(TW_LIBM(pow), x, y);
}

/// One register at a time, to leave less to compile.
template <Floats V>
TW_OUTLINE V any_power_outlined(V x, V y) {
  using Part = Vec<typename V::Lane, kFewestLanes>;
  typename V::Lane bases[V::kLanes];
  typename V::Lane exponents[V::kLanes];
  x.store(bases);
  y.store(exponents);
  for (int i = 0; i < V::kLanes; i += kFewestLanes)
    any_power(Part::load(bases + i), Part::load(exponents + i)).store(bases + i);
  return V::load(bases);
}

/// A number as the sum of two floats.
template <class V>
struct Pair {
  V high;
  V low;
};

/// `large` is zero, or no smaller than `small`.
template <Floats V>
TW_INLINE Pair<V> add_exactly(const V& large, const V& small, const V& low) {
  const V sum = large + small;
  return {sum, large - sum + small + low};
}

/// log2 x as a pair of floats, good to five bits more than one float, for a positive normal x. It
/// is k + 2 atanh(s) / ln 2, where s = f / (f + 2).
template <Floats V>
TW_INLINE Pair<V> precise_log2(const V& x) {
  using T = typename V::Lane;
  constexpr auto kHigh = T(0x1.71547652b82fep1);
  constexpr auto kLow = T(0x1.71547652b82fep1 - kHigh + 0x1.777d0ffda0d24p-55);
  const auto [k, f] = factor_normal(x);
  const V s = f / (f + 2);
  const V square = s * s;
  // The division's remainder, times the slope of the whole along it: kHigh / (2 + 2 s).
  const V lost = mul_add(-s, f, mul_add(s, -2, f)) * mul_add(square - s, kHigh / 2, kHigh / 2);
  const V leading = s * kHigh;
  const V low = mul_add(s, kLow, mul_add(s, kHigh, -leading)) + lost;
  const auto fraction = add_exactly(leading, leading * square * atanh_tail(square), low);
  return add_exactly(k, fraction.high, fraction.low);
}

}  // namespace detail

/// The usual case of pow, with the logarithm in a pair of floats. It serves a positive x whose
/// power is neither huge nor tiny.
template <Floats V>
TW_MATH V pow(const V& x, const V& y) {
  using F = FormatOf<V>;
  if constexpr (isa::kFusedMultiplyAdd) {
    constexpr auto kShifter = F::kShifter + F::kBias;
    const auto [high, low] = detail::precise_log2(x);
    const V shifted = mul_add(high, y, kShifter);
    const V n = shifted - kShifter;
    const V rest = mul_add(low, y, mul_add(high, y, -n));
    const V scale = (shifted.bits() << F::kFraction).template as<typename V::Lane>();
    const V result = mul_add(exp2_slope(rest), rest * scale, scale);
    const auto rare = ~((x >= F::power_of_two(1 - F::kBias)) & (x < kInfinity) & (abs(n) < 24));
    if (TW_UNLIKELY(any(rare))) return blend(rare, detail::any_power_outlined(x, y), result);
    return result;
  } else {
    return detail::any_power(x, y);
  }
}

}  // namespace tilewright::prelude
