// The circular functions and their inverses.
#pragma once

#include "arithmetic.h"
#include "polynomials.h"

namespace tilewright::prelude {
namespace detail {

inline constexpr f32 kPi = 0x1.921fb6p1F;
inline constexpr f32 kPiMiddle = -0x1.777a5cp-24F;
inline constexpr f32 kPiLow = -0x1.ee59dap-49F;
inline constexpr f32 kInversePi = 0x1.45f306p-2F;
inline constexpr f32 kShifter = Format<f32>::kShifter;

/// x - turns * pi. The cancellation needs products that are not rounded.
template <Singles V>
TW_INLINE V minus_half_turns(const V& x, const V& turns) {
  if constexpr (isa::kFusedMultiplyAdd) {
    return mul_add(turns, -kPiLow, mul_add(turns, -kPiMiddle, mul_add(turns, -kPi, x)));
  } else {
    const auto n = convert<f64>(turns);
    return convert<f32>(convert<f64>(x) - n * kPi - n * kPiMiddle - n * kPiLow);
  }
}

/// sin r, negated where the integer in the low bits of `shifted` is odd.
template <Singles V>
TW_INLINE V signed_sine(const V& r, const V& shifted) {
  const V square = r * r;
  const V sine = at_most(at_least(mul_add(r * square, sin_tail(square), r), -1), 1);
  return flip_sign(sine, shifted.bits() << 31U);
}

/// Three parts of pi serve moderate angles. The C library reduces the others.
template <Singles V, class Function>
TW_INLINE V unless_huge(const V& x, const V& result, Function exact) {
  const auto huge = abs(x) > 0x1p17F;
  if (TW_UNLIKELY(any(huge))) return blend(huge, by_lane<V>(exact, x), result);
  return result;
}

/// asin |x| up to one half. Beyond, asin of sqrt((1 - |x|) / 2), which is half of acos |x|.
template <Singles V>
TW_INLINE V folded_arcsine(const V& size, const typename V::Mask& far) {
  const V square = blend(far, mul_add(size, -0.5F, 0.5F), size * size);
  const V root = blend(far, sqrt(square), size);
  return mul_add(root * square, asin_tail(square), root);
}

}  // namespace detail

template <Floats V>
TW_MATH V sin(const V& x) {
  if constexpr (Doubles<V>) {
    return by_lane<V>(TW_LIBM(sin), x);
  } else {
    const V size = abs(x);
    const V shifted = mul_add(size, detail::kInversePi, detail::kShifter);
    const V sine =
        detail::signed_sine(detail::minus_half_turns(size, shifted - detail::kShifter), shifted);
    return detail::unless_huge(x, flip_sign(sine, sign_bit(x)), TW_LIBM(sin));
  }
}

template <Floats V>
TW_MATH V cos(const V& x) {
  if constexpr (Doubles<V>) {
    return by_lane<V>(TW_LIBM(cos), x);
  } else {
    const V size = abs(x);
    const V shifted = mul_add(size, detail::kInversePi, 0.5F) + detail::kShifter;
    const V r = detail::minus_half_turns(size, shifted - detail::kShifter - 0.5F);
    return detail::unless_huge(x, blend(size < 0x1p-12F, V(1), detail::signed_sine(r, shifted)),
                               TW_LIBM(cos));
  }
}

template <Floats V>
TW_MATH V tan(const V& x) {
  if constexpr (Doubles<V>) {
    return by_lane<V>(TW_LIBM(tan), x);
  } else {
    const V size = abs(x);
    const V shifted = mul_add(size, 2 * detail::kInversePi, detail::kShifter);
    // In f64, because the slope of tan magnifies the rounding of r.
    const auto n = convert<f64>((shifted - detail::kShifter) * 0.5F);
    const auto r = mul_add(n, -(f64{detail::kPiMiddle} + detail::kPiLow),
                           mul_add(n, -detail::kPi, convert<f64>(size)));
    const V near = convert<f32>(mul_add(r * r * r, tan_tail(r * r), r));
    const V tangent = blend((shifted.bits() & 1U) == 0U, near, -1 / near);
    return detail::unless_huge(x, flip_sign(tangent, sign_bit(x)), TW_LIBM(tan));
  }
}

template <Floats V>
TW_MATH V asin(const V& x) {
  if constexpr (Doubles<V>) {
    return by_lane<V>(TW_LIBM(asin), x);
  } else {
    const auto far = abs(x) > 0.5F;
    const V angle = detail::folded_arcsine(abs(x), far);
    return flip_sign(blend(far, mul_add(angle, -2, detail::kPi / 2), angle), sign_bit(x));
  }
}

template <Floats V>
TW_MATH V acos(const V& x) {
  if constexpr (Doubles<V>) {
    return by_lane<V>(TW_LIBM(acos), x);
  } else {
    const auto far = abs(x) > 0.5F;
    const V angle = flip_sign(detail::folded_arcsine(abs(x), far), sign_bit(x));
    return blend(far, mul_add(angle, 2, blend(x < 0, V(detail::kPi), 0)), detail::kPi / 2 - angle);
  }
}

template <Floats V>
TW_MATH V atan2(const V& y, const V& x) {
  if constexpr (Doubles<V>) {
    return by_lane<V>(TW_LIBM(atan2), y, x);
  } else {
    const V rise = abs(y);
    const V run = abs(x);
    const auto steep = rise > run;
    // 0 / 0 and inf / inf have angles too.
    const V tied = blend(run == 0, V(0), 1);
    const V slope = blend(rise == run, tied, blend(steep, run, rise) / blend(steep, rise, run));
    const V square = slope * slope;
    V angle = mul_add(slope * square, atan_tail(square), slope);
    angle = blend(steep, detail::kPi / 2 - angle, angle);
    angle = blend(x.template as<i32>() < 0, detail::kPi - angle, angle);
    return flip_sign(angle, sign_bit(y));
  }
}

template <Floats V>
TW_MATH V atan(const V& x) {
  return atan2(x, V(1));
}

}  // namespace tilewright::prelude
