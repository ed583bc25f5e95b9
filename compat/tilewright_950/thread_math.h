// The scalar functions of AscendC::Simt. They compute 16-bit floats as floats.
#pragma once

#include <cmath>

#include "tilewright_950/registers.h"
#include "tilewright_kernel/helpers.h"

namespace tilewright::compat {

/// sin(pi * x). The argument is reduced first, so that a whole x gives exactly 0.
inline double sine_of_half_turns(double x) {
  const double rest = std::remainder(x, 2.0);
  return std::sin(M_PI * std::copysign(std::fmin(std::fabs(rest), 1 - std::fabs(rest)), rest));
}

inline double inverse_erf(double y) {
  if (!(std::fabs(y) < 1)) return std::fabs(y) == 1 ? y * HUGE_VAL : NAN;
  // Newton's method. erf is concave for x > 0, so steps that start from 0 never overshoot. The
  // float closest to 1 converges most slowly, in 22 steps.
  double x = 0;
  for (int step = 0; step < 32; ++step)
    x += (std::fabs(y) - std::erf(x)) * std::exp(x * x) / M_2_SQRTPI;
  return std::copysign(x, y);
}

/// Converts a scalar with the given rounding mode. A result that is an integer always saturates.
/// One that is a float does so only if `saturates` is set.
template <class To, class From>
To converted(From value, CastMode mode, bool saturates = false) {
  To result{};
  cast_scalar(&result, type_of<To>(), scalar(value), mode,
              saturates || !kIsNarrowFloat<To> ? Overflow::Saturate : Overflow::Wrap);
  if constexpr (std::is_same_v<To, half> || std::is_same_v<To, bfloat16_t>) {
    constexpr To kLargest = std::numeric_limits<To>::max();
    if (saturates) return result != result ? To(0) : ::max(::min(result, kLargest), -kLargest);
  }
  return result;
}

}  // namespace tilewright::compat

namespace AscendC::Simt {

using Reg::SatMode;

#define TW_UNARY(Name, formula)     \
  template <typename T>             \
  T Name(T given) {                 \
    const float x = given;          \
    return static_cast<T>(formula); \
  }
#define TW_BINARY(Name, name)                             \
  template <typename T>                                   \
  T Name(T x, tw_::As<T> y) {                             \
    return static_cast<T>(std::name(float{x}, float{y})); \
  }
TW_UNARY(Floor, std::floor(x))
TW_UNARY(Ceil, std::ceil(x))
TW_UNARY(Trunc, std::trunc(x))
TW_UNARY(Round, std::round(x))
TW_UNARY(Rint, std::rint(x))
TW_UNARY(NearbyInt, std::nearbyint(x))
TW_UNARY(Sqrt, std::sqrt(x))
TW_UNARY(Cbrt, std::cbrt(x))
TW_UNARY(Exp, std::exp(x))
TW_UNARY(Exp2, std::exp2(x))
TW_UNARY(Expm1, std::expm1(x))
TW_UNARY(Log, std::log(x))
TW_UNARY(Log2, std::log2(x))
TW_UNARY(Log10, std::log10(x))
TW_UNARY(Log1p, std::log1p(x))
TW_UNARY(Logb, std::logb(x))
TW_UNARY(Sin, std::sin(x))
TW_UNARY(Cos, std::cos(x))
TW_UNARY(Tan, std::tan(x))
TW_UNARY(Asin, std::asin(x))
TW_UNARY(Acos, std::acos(x))
TW_UNARY(Atan, std::atan(x))
TW_UNARY(Sinh, std::sinh(x))
TW_UNARY(Cosh, std::cosh(x))
TW_UNARY(Tanh, std::tanh(x))
TW_UNARY(Asinh, std::asinh(x))
TW_UNARY(Acosh, std::acosh(x))
TW_UNARY(Atanh, std::atanh(x))
TW_UNARY(Erf, std::erf(x))
TW_UNARY(Erfc, std::erfc(x))
TW_UNARY(Tgamma, std::tgamma(x))
TW_UNARY(Lgamma, std::lgamma(x))
TW_UNARY(Rsqrt, 1 / std::sqrt(double{x}))
TW_UNARY(Exp10, std::pow(10.0, x))
TW_UNARY(Sinpi, tw_::sine_of_half_turns(x))
TW_UNARY(Cospi, tw_::sine_of_half_turns(std::remainder(x, 2.0) + 0.5))
TW_UNARY(Tanpi, double{Sinpi(x)} / Cospi(x))
TW_UNARY(Erfinv, tw_::inverse_erf(x))
TW_UNARY(Normcdf, std::erfc(-x* M_SQRT1_2) / 2)
TW_BINARY(Fdim, fdim)
TW_BINARY(Mod, fmod)
TW_BINARY(Remainder, remainder)
TW_BINARY(CopySign, copysign)
TW_BINARY(Pow, pow)
TW_BINARY(Atan2, atan2)
TW_BINARY(Hypot, hypot)
#undef TW_BINARY
#undef TW_UNARY

template <typename T>
T NextAfter(T x, tw_::As<T> toward) {
  // The next float would round back to a 16-bit `x`, so that has its own bits stepped.
  if constexpr (sizeof(T) == 2) {
    const float from = x;
    const float to = toward;
    if (from == to || std::isunordered(from, to)) return std::isnan(from) ? x : toward;
    const auto bits = __builtin_bit_cast(uint16_t, x);
    const int next =
        from == 0 ? (to < 0 ? 0x8001 : 1) : bits + ((from < to) == (from > 0) ? 1 : -1);
    return __builtin_bit_cast(T, static_cast<uint16_t>(next));
  } else {
    return std::nextafter(x, toward);
  }
}
template <typename T>
T Abs(T x) {
  if constexpr (std::is_integral_v<T>) {
    return x < 0 ? -x : x;
  } else {
    return std::fabs(float{x});
  }
}
/// If just one operand is NaN, Max and Min return the other.
template <typename A, typename B>
tw_::Common<A, B> Max(A a, B b) {
  return a != a ? tw_::Common<A, B>(b) : ::max(a, b);
}
template <typename A, typename B>
tw_::Common<A, B> Min(A a, B b) {
  return a != a ? tw_::Common<A, B>(b) : ::min(a, b);
}
template <typename T>
T Fma(T a, T b, T c) {
  if constexpr (std::is_class_v<T>) {
    return std::fma(double{a}, double{b}, double{c});
  } else if constexpr (std::is_integral_v<T>) {
    return a * b + c;
  } else {
    return std::fma(a, b, c);
  }
}

inline bool IsNan(float x) { return std::isnan(x); }
inline bool IsInf(float x) { return std::isinf(x); }
inline bool IsFinite(float x) { return std::isfinite(x); }
inline int Ilogb(float x) { return std::ilogb(x); }
inline float Ldexp(float x, int exponent) { return std::ldexp(x, exponent); }
inline float ScaLbn(float x, int exponent) { return std::scalbn(x, exponent); }
inline float Frexp(float x, int& exponent) { return std::frexp(x, &exponent); }
inline float RemQuo(float x, float y, int* quotient) { return std::remquo(x, y, quotient); }
inline void Sincos(float x, float& sine, float& cosine) {
  sine = Sin(x);
  cosine = Cos(x);
}
inline void Sincospi(float x, float& sine, float& cosine) {
  sine = Sinpi(x);
  cosine = Cospi(x);
}

template <typename To, typename From, RoundMode mode, SatMode saturation = SatMode::NO_SAT>
To Cast(From value) {
  return tw_::converted<To>(value, tw_::cast_mode(mode), saturation == SatMode::SAT);
}

template <typename T>
int32_t Popc(T x) {
  return __builtin_popcountll(tw_::bits_of(x));
}
template <typename T>
int32_t Clz(T x) {
  return ScalarCountLeadingZero(tw_::bits_of(x)) - 64 + 8 * sizeof(T);
}
template <typename T>
int32_t Ffs(T x) {
  return __builtin_ffsll(tw_::bits_of(x));
}
template <typename T>
T Brev(T x) {
  uint64_t reversed = 0;
  for (size_t bit = 0; bit < 8 * sizeof(T); ++bit)
    reversed = reversed << 1U | (tw_::bits_of(x) >> bit & 1U);
  return static_cast<T>(reversed);
}
template <typename T>
T MulHi(T a, tw_::As<T> b) {
  using Wide = std::conditional_t<std::is_signed_v<T>, __int128_t, __uint128_t>;
  return static_cast<T>(Wide{a} * b >> 8 * sizeof(T));
}
/// Each of the selector's four low nibbles picks one of the eight bytes.
inline uint32_t BytePerm(uint32_t low, uint32_t high, uint32_t selector) {
  uint32_t result = 0;
  for (int i = 0; i < 4; ++i)
    result |= ((uint64_t{high} << 32U | low) >> 8 * (selector >> 4 * i & 7U) & 0xffU) << 8 * i;
  return result;
}
template <typename T>
T UintDiv(T dividend, tw_::As<T> magic, tw_::As<T> shift) {
  return static_cast<T>((__uint128_t{MulHi(dividend, magic)} + dividend) >> shift);
}

}  // namespace AscendC::Simt

namespace AscendC {
inline namespace tilewright_yielding {

/// The two numbers with which UintDiv divides by `divisor`.
template <typename T>
void GetUintDivMagicAndShift(T& magic, T& shift, tw_::As<T> divisor) {
  for (shift = 0; __uint128_t{1} << shift < divisor;) ++shift;
  magic = static_cast<T>((((__uint128_t{1} << shift) - divisor) << 8 * sizeof(T)) / divisor + 1);
}

}  // namespace tilewright_yielding
namespace Simt {
using AscendC::GetUintDivMagicAndShift;
}
}  // namespace AscendC
