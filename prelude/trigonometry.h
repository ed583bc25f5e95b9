// The circular functions and their inverses.
#pragma once

#include "arithmetic.h"
#include "polynomials.h"

namespace tilewright::prelude {
namespace detail {

/// Pi as the sum of three floats, which is precise enough to reduce angles up to `kMost`.
template <Float T>
struct Pi {
  static constexpr bool kSingle = kSame<T, f32>;
  static constexpr T kHigh = T(0x1.921fb54442d18p1);
  static constexpr T kMiddle = T(kSingle ? -0x1.777a5cp-24 : 0x1.1a62633145c07p-53);
  static constexpr T kLow = T(kSingle ? -0x1.ee59dap-49 : -0x1.f1976b7ed8fbcp-109);
  static constexpr T kInverse = T(0x1.45f306dc9c883p-2);
  static constexpr T kMost = T(kSingle ? 0x1p17 : 0x1p40);
  /// Below this, the cosine rounds to one.
  static constexpr T kTiny = T(kSingle ? 0x1p-12 : 0x1p-27);
};
template <class V>
using PiOf = Pi<typename V::Lane>;

/// Whether we can reduce angles of this type ourselves. That cancels most of their digits, so it
/// needs products that are not rounded: a fused multiply-add, or f64 arithmetic for f32.
template <class V>
inline constexpr bool kReducesAngles = Singles<V> || isa::kFusedMultiplyAdd;

/// x - turns * pi.
template <Floats V>
TW_INLINE V minus_half_turns(const V& x, const V& turns) {
  using P = PiOf<V>;
  if constexpr (isa::kFusedMultiplyAdd) {
    return mul_add(turns, -P::kLow, mul_add(turns, -P::kMiddle, mul_add(turns, -P::kHigh, x)));
  } else {
    const auto n = convert<f64>(turns);
    return convert<f32>(convert<f64>(x) - n * P::kHigh - n * P::kMiddle - n * P::kLow);
  }
}

/// sin r, negated where the integer in the low bits of `shifted` is odd.
template <Floats V>
TW_INLINE V signed_sine(const V& r, const V& shifted) {
  const V square = r * r;
  const V sine = at_most(at_least(mul_add(r * square, sin_tail(square), r), -1), 1);
  return flip_sign(sine, shifted.bits() << (8 * kBytes<typename V::Lane> - 1));
}

/// The C library reduces the angles that we cannot.
template <Floats V, class Single, class Double>
TW_INLINE V unless_huge(const V& x, const V& result, Single single, Double twice) {
  const auto huge = abs(x) > PiOf<V>::kMost;
  if (!TW_UNLIKELY(any(huge))) return result;
  if constexpr (Singles<V>) {
    return blend(huge, by_lane<V>(single, x), result);
  } else {
    return blend(huge, by_lane<V>(twice, x), result);
  }
}

/// asin |x| up to one half. Beyond, asin of sqrt((1 - |x|) / 2), which is half of acos |x|.
template <Floats V>
TW_INLINE V folded_arcsine(const V& size, const typename V::Mask& far) {
  const V square = blend(far, mul_add(size, -0.5F, 0.5F), size * size);
  const V root = blend(far, sqrt(square), size);
  return mul_add(root * square, asin_tail(square), root);
}

}  // namespace detail

template <Floats V>
TW_MATH V sin(const V& x) {
  if constexpr (detail::kReducesAngles<V>) {
    constexpr auto kShifter = FormatOf<V>::kShifter;
    const V size = abs(x);
    const V shifted = mul_add(size, detail::PiOf<V>::kInverse, kShifter);
    const V sine = detail::signed_sine(detail::minus_half_turns(size, shifted - kShifter), shifted);
    return detail::unless_huge(x, flip_sign(sine, sign_bit(x)), TW_C_SINGLE(sin), TW_LIBM(sin));
  } else {
    return by_lane<V>(TW_LIBM(sin), x);
  }
}

template <Floats V>
TW_MATH V cos(const V& x) {
  if constexpr (detail::kReducesAngles<V>) {
    using P = detail::PiOf<V>;
    constexpr auto kShifter = FormatOf<V>::kShifter;
    const V size = abs(x);
    const V shifted = mul_add(size, P::kInverse, 0.5F) + kShifter;
    const V r = detail::minus_half_turns(size, shifted - kShifter - 0.5F);
    return detail::unless_huge(x, blend(size < P::kTiny, V(1), detail::signed_sine(r, shifted)),
                               TW_C_SINGLE(cos), TW_LIBM(cos));
  } else {
    return by_lane<V>(TW_LIBM(cos), x);
  }
}

template <Floats V>
TW_MATH V tan(const V& x) {
  if constexpr (Doubles<V>) {
    return by_lane<V>(TW_LIBM(tan), x);
  } else {
    using P = detail::Pi<f32>;
    const V size = abs(x);
    const V shifted = mul_add(size, 2 * P::kInverse, Format<f32>::kShifter);
    // In f64, because the slope of tan magnifies the rounding of r.
    const auto n = convert<f64>((shifted - Format<f32>::kShifter) * 0.5F);
    const auto r =
        mul_add(n, -(f64{P::kMiddle} + P::kLow), mul_add(n, -P::kHigh, convert<f64>(size)));
    const V near = convert<f32>(mul_add(r * r * r, tan_tail(r * r), r));
    const V tangent = blend((shifted.bits() & 1U) == 0U, near, -1 / near);
    return detail::unless_huge(x, flip_sign(tangent, sign_bit(x)), TW_C_SINGLE(tan), TW_LIBM(tan));
  }
}

template <Floats V>
TW_MATH V asin(const V& x) {
  const auto far = abs(x) > 0.5F;
  const V angle = detail::folded_arcsine(abs(x), far);
  return flip_sign(blend(far, mul_add(angle, -2, detail::PiOf<V>::kHigh / 2), angle), sign_bit(x));
}

template <Floats V>
TW_MATH V acos(const V& x) {
  constexpr auto kPi = detail::PiOf<V>::kHigh;
  const auto far = abs(x) > 0.5F;
  const V angle = flip_sign(detail::folded_arcsine(abs(x), far), sign_bit(x));
  return blend(far, mul_add(angle, 2, blend(x < 0, V(kPi), 0)), kPi / 2 - angle);
}

template <Floats V>
TW_MATH V atan2(const V& y, const V& x) {
  constexpr auto kPi = detail::PiOf<V>::kHigh;
  const V rise = abs(y);
  const V run = abs(x);
  const auto steep = rise > run;
  // 0 / 0 and inf / inf have angles too.
  const V tied = blend(run == 0, V(0), 1);
  const V slope = blend(rise == run, tied, blend(steep, run, rise) / blend(steep, rise, run));
  const V square = slope * slope;
  V angle = mul_add(slope * square, atan_tail(square), slope);
  angle = blend(steep, kPi / 2 - angle, angle);
  angle = blend(sign_bit(x) != 0, kPi - angle, angle);
  return flip_sign(angle, sign_bit(y));
}

template <Floats V>
TW_MATH V atan(const V& x) {
  return atan2(x, V(1));
}

}  // namespace tilewright::prelude
