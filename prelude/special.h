// Roots and the error function.
#pragma once

#include "logarithm.h"

namespace tilewright::prelude {

namespace detail {

/// x / sqrt(square), for a normal `square`. A step of Newton's method is faster than the divider,
/// and rounds less.
template <Singles V>
TW_INLINE V over_root(const V& x, const V& square) {
  if constexpr (isa::kEstimatesRoots) {
    const V guess = square.estimate_rsqrt();
    const V half = guess * 0.5F;
    return mul_add(x, guess, x * half * mul_add(-square * guess, guess, 1));
  } else {
    return x / sqrt(square);
  }
}

}  // namespace detail

template <Floats V>
TW_INLINE V rsqrt(const V& x) {
  return 1 / sqrt(x);
}

/// An estimate through logarithms, then one step of Newton's method.
template <Floats V>
TW_MATH V cbrt(const V& x) {
  const V size = abs(x);
  const V guess = exp(log(size) * (typename V::Lane{1} / 3));
  const V root = mul_add(size / (guess * guess) - guess, typename V::Lane{1} / 3, guess);
  return blend((size > 0) & (size < kInfinity), flip_sign(root, sign_bit(x)), x);
}

template <Floats V>
TW_MATH V hypot(const V& x, const V& y) {
  if constexpr (Doubles<V>) {
    return by_lane<V>(TW_LIBM(hypot), x, y);
  } else {
    const auto a = convert<f64>(x);
    const auto b = convert<f64>(y);
    const V length = convert<f32>(sqrt(mul_add(a, a, b * b)));
    return blend((abs(x) == kInfinity) | (abs(y) == kInfinity), V(kInfinity), length);
  }
}

/// erf x = u / sqrt(1 + u^2), where u grows so smoothly that one odd polynomial serves every x.
template <Floats V>
TW_MATH V erf(const V& x) {
  if constexpr (Doubles<V>) {
    return by_lane<V>(TW_LIBM(erf), x);
  } else {
    const V bounded = at_most(abs(x), 4);
    const V u = mul_add(bounded, erf_tangent(bounded * bounded), bounded);
    return flip_sign(at_most(detail::over_root(u, mul_add(u, u, 1)), 1), sign_bit(x));
  }
}

/// e^(-x^2) times a polynomial in 1 / (2 + |x|), in f64, where x^2 is exact.
template <Floats V>
TW_MATH V erfc(const V& x) {
  if constexpr (Doubles<V>) {
    return by_lane<V>(TW_LIBM(erfc), x);
  } else {
    const auto size = convert<f64>(at_most(abs(x), 10.5F));
    const auto t = 1 / (size + 2);
    const V tail = convert<f32>(exp(-size * size) * t * erfc_scaled(t));
    return blend(x < 0, 2 - tail, tail);
  }
}

}  // namespace tilewright::prelude
