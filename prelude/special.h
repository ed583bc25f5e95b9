// Roots and the error function.
#pragma once

#include "logarithm.h"

namespace tilewright::prelude {

namespace detail {

/// u / sqrt(1 + u^2). A step of Newton's method is faster than the divider, and its residual is
/// formed so that the result reaches one and never passes it.
template <Singles V>
TW_INLINE V sine_from_tangent(const V& u) {
  if constexpr (isa::kEstimatesRoots) {
    const V cosine = mul_add(u, u, 1).estimate_rsqrt();
    const V sine = u * cosine;
    return mul_add(sine * 0.5F, mul_add(-cosine, cosine, mul_add(-sine, sine, 1)), sine);
  } else {
    return u / sqrt(mul_add(u, u, 1));
  }
}

}  // namespace detail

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

/// In f32, erf x = u / sqrt(1 + u^2), where u grows so smoothly that one odd polynomial serves
/// every x.
template <Floats V>
TW_MATH V erf(const V& x) {
  if constexpr (Doubles<V>) {
    const V size = at_most(abs(x), 6);
    const V square = size * size;
    const V far = mul_add(-exp(-square), erf_shortfall(1 / (size + 2) - 0.25), 1);
    return flip_sign(blend(size < 1, mul_add(size, erf_slope(square), size), far), sign_bit(x));
  } else {
    const V bounded = at_most(at_least(x, -4), 4);
    const V u = mul_add(bounded, erf_tangent(bounded * bounded), bounded);
    return detail::sine_from_tangent(u);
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
