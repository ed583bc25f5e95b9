// exp and its relatives. Each writes x = n ln 2 + r with |r| <= ln 2 / 2, approximates e^r, and
// scales by 2^n.
#pragma once

#include "arithmetic.h"
#include "polynomials.h"

namespace tilewright::prelude {
namespace detail {

template <Float T>
struct Exp {
  static constexpr T kLog2E = T(1.4426950408889634);
  // ln 2 in two parts. The first is short enough for its product with n to be exact.
  static constexpr T kLn2High = kSame<T, f32> ? T(0x1.62e4p-1) : T(0x1.62e42fee00000p-1);
  static constexpr T kLn2Low =
      kSame<T, f32> ? T(1.4286068203094173e-06) : T(1.9082149292705877e-10);
  // At this input the first of the two scalings below is already zero. So -inf, as in a masked
  // softmax, gives 0 without an underflow, which processors are slow at.
  static constexpr T kLeast = kSame<T, f32> ? T(-132.4) : T(-1064);
  // Past this, e^x / 2 is infinite.
  static constexpr T kMost = kSame<T, f32> ? 90 : 711;
  // Past this, 1 + e^-x is 1.
  static constexpr T kNegligible = kSame<T, f32> ? 20 : 40;
  // Past this, 2^x is zero or infinite.
  static constexpr T kMostExponent = kSame<T, f32> ? 160 : 1100;
  // 2^n is applied in two steps, 2^(n -+ kStep) and 2^(+-kStep), so that both are normal numbers.
  static constexpr int kStep = (Format<T>::kBias + 1) / 2;
};

template <class V>
struct Reduced {
  V n;
  V rest;
  typename V::Bits scale;  ///< The bits of 2^(n + Offset).
};

template <int Offset, Floats V>
TW_INLINE Reduced<V> reduce_by_ln2(const V& x) {
  using F = FormatOf<V>;
  using E = Exp<typename V::Lane>;
  constexpr auto kShifter = F::kShifter + F::kBias + Offset;
  const V shifted = mul_add(x, E::kLog2E, kShifter);
  const V n = shifted - kShifter;
  return {n, mul_add(n, -E::kLn2Low, mul_add(n, -E::kLn2High, x)), shifted.bits() << F::kFraction};
}

/// (1 + r * slope) * 2^(n + Extra), from the bits of 2^(n - kStep). `sign` has the sign of n:
/// moved one place down, it is the exponent bit that turns -kStep into +kStep.
template <int Extra, Floats V>
TW_INLINE V scale_up(const Reduced<V>& reduced, const V& slope, const V& sign) {
  using T = typename V::Lane;
  const auto swap = sign_bit(sign) >> 1;
  const V first = (reduced.scale + swap).template as<T>();
  const V second =
      (V(Format<T>::power_of_two(Exp<T>::kStep + Extra)).bits() ^ swap).template as<T>();
  return mul_add(slope, reduced.rest * first, first) * second;
}

/// e^x * 2^Extra, which overflows only if the product does.
template <int Extra, Floats V>
TW_INLINE V scaled_exp(const V& x) {
  using E = Exp<typename V::Lane>;
  if constexpr (isa::kScales) {
    const auto [n, r, _] = reduce_by_ln2<0>(at_most(x, E::kMost));
    return blend(x < E::kLeast, V(0), mul_add(exp_slope(r), r, 1))
        .scale_in_hardware(Extra == 0 ? n : n + Extra);
  } else {
    const auto reduced = reduce_by_ln2<-E::kStep>(at_most(at_least(x, E::kLeast), E::kMost));
    return scale_up<Extra>(reduced, exp_slope(reduced.rest), x);
  }
}

/// 2^(n + rest) for a whole n of at most Exp::kMostExponent either way.
template <Floats V>
TW_INLINE V exp2_of_parts(const V& n, const V& rest) {
  using F = FormatOf<V>;
  const auto scale = (n + (F::kShifter + F::kBias - Exp<typename V::Lane>::kStep)).bits()
                     << F::kFraction;
  return scale_up<0>(Reduced<V>{n, rest, scale}, exp2_slope(rest), n);
}

/// (e^x - 1) * 2^Offset, for x whose 2^(n + Offset) is a normal number.
template <int Offset, Floats V>
TW_INLINE V scaled_expm1(const V& x) {
  const auto [n, r, bits] = reduce_by_ln2<Offset>(x);
  const V scale = bits.template as<typename V::Lane>();
  return mul_add(mul_add(r * r, expm1_tail(r), r), scale,
                 scale - FormatOf<V>::power_of_two(Offset));
}

}  // namespace detail

template <Floats V>
TW_MATH V exp(const V& x) {
  return detail::scaled_exp<0>(x);
}

template <Floats V>
TW_MATH V exp2(const V& x) {
  constexpr auto kMost = detail::Exp<typename V::Lane>::kMostExponent;
  const V bounded = at_most(at_least(x, -kMost), kMost);
  const V n = round(bounded);
  return detail::exp2_of_parts(n, bounded - n);
}

template <Floats V>
TW_MATH V expm1(const V& x) {
  using E = detail::Exp<typename V::Lane>;
  const V result = detail::scaled_expm1<-3>(at_most(at_least(x, -E::kNegligible), E::kMost)) * 8;
  return blend(abs(x) < 0x1p-60F, x, result);
}

/// 1 / (1 + e^-x), with both parts of the fraction scaled down. So nothing overflows until the
/// result is zero, and the left tail stays accurate through the subnormals.
template <Floats V>
TW_MATH V sigmoid(const V& x) {
  using T = typename V::Lane;
  using E = detail::Exp<T>;
  constexpr T kOne = Format<T>::power_of_two(-E::kStep);
  constexpr T kInfiniteScale = (Format<T>::kBias + 1 + E::kStep) / E::kLog2E;
  const auto [n, r, bits] =
      detail::reduce_by_ln2<-E::kStep>(-at_most(at_least(x, -kInfiniteScale), E::kNegligible));
  return kOne / mul_add(mul_add(exp_slope(r), r, 1), bits.template as<T>(), kOne);
}

template <Floats V>
TW_MATH V tanh(const V& x) {
  const V size = abs(x);
  const V e =
      detail::scaled_expm1<0>(at_most(size + size, detail::Exp<typename V::Lane>::kNegligible));
  return flip_sign(e / (e + 2), sign_bit(x));
}

template <Floats V>
TW_MATH V cosh(const V& x) {
  const V half = detail::scaled_exp<-1>(abs(x));
  return half + 0.25F / half;
}

template <Floats V>
TW_MATH V sinh(const V& x) {
  const V size = abs(x);
  const V square = x * x;
  const V half = detail::scaled_exp<-1>(size);
  const V near_zero = mul_add(size * square, sinh_tail(square), size);
  return flip_sign(blend(size < 1, near_zero, half - 0.25F / half), sign_bit(x));
}

}  // namespace tilewright::prelude
