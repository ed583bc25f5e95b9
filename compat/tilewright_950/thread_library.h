// The C-style functions that the vendor's simt_api/ headers declare.
//
// A newer C library may declare some of the same names, such as sinpif. So TW_FUNCTION makes a
// template with an empty parameter pack, and overload resolution then prefers the library's plain
// function if there is one.
#pragma once

#include <math.h>

#include "kernel_operator.h"

#if __NPU_ARCH__ < 3510
#error "SIMT code needs the chip 950"
#endif

#define TW_FUNCTION(Result, name, parameters, ...) \
  template <typename... None>                      \
  Result name(TW_LIST parameters, None...) {       \
    using namespace AscendC::Simt;                 \
    return __VA_ARGS__;                            \
  }

TW_FUNCTION(float, rsqrtf, (float x), Rsqrt(x))
TW_FUNCTION(float, sinpif, (float x), Sinpi(x))
TW_FUNCTION(float, cospif, (float x), Cospi(x))
TW_FUNCTION(float, erfinvf, (float x), Erfinv(x))
TW_FUNCTION(float, normcdff, (float x), Normcdf(x))
TW_FUNCTION(float, erfcxf, (float x),
            x < 25 ? std::exp(double{x} * x) * std::erfc(double{x})
                   : M_2_SQRTPI / 2 / (x + 0.5 / (x + 1.0 / x)))
TW_FUNCTION(float, rcbrtf, (float x), 1 / std::cbrt(double{x}))
TW_FUNCTION(float, rhypotf, (float x, float y), 1 / std::hypot(double{x}, y))
TW_FUNCTION(float, norm3df, (float x, float y, float z), std::hypot(std::hypot(double{x}, y), z))
TW_FUNCTION(float, fdividef, (float x, float y), x / y)
TW_FUNCTION(float, __fdividef, (float x, float y), x / y)
TW_FUNCTION(float, __saturatef, (float x), std::fmin(std::fmax(x, 0.0F), 1.0F))

TW_FUNCTION(uint32_t, umin, (uint32_t a, uint32_t b), ::min(a, b))
TW_FUNCTION(uint32_t, umax, (uint32_t a, uint32_t b), ::max(a, b))
TW_FUNCTION(int64_t, llmin, (int64_t a, int64_t b), ::min(a, b))
TW_FUNCTION(int64_t, llmax, (int64_t a, int64_t b), ::max(a, b))
TW_FUNCTION(uint64_t, ullmin, (uint64_t a, uint64_t b), ::min(a, b))
TW_FUNCTION(uint64_t, ullmax, (uint64_t a, uint64_t b), ::max(a, b))
#define TW_BITS(name, Name)        \
  template <typename T>            \
  auto __##name(T x) {             \
    return AscendC::Simt::Name(x); \
  }                                \
  inline auto __##name##ll(uint64_t x) { return AscendC::Simt::Name(x); }
TW_BITS(popc, Popc)
TW_BITS(clz, Clz)
TW_BITS(ffs, Ffs)
TW_BITS(brev, Brev)
#undef TW_BITS
TW_FUNCTION(uint32_t, __byte_perm, (uint32_t a, uint32_t b, uint32_t selector),
            BytePerm(a, b, selector))
TW_FUNCTION(int32_t, __mulhi, (int32_t a, int32_t b), MulHi(a, b))
TW_FUNCTION(uint32_t, __umulhi, (uint32_t a, uint32_t b), MulHi(a, b))
TW_FUNCTION(int64_t, __mul64hi, (int64_t a, int64_t b), MulHi(a, b))
TW_FUNCTION(uint64_t, __umul64hi, (uint64_t a, uint64_t b), MulHi(a, b))
TW_FUNCTION(int32_t, __mul24, (int32_t a, int32_t b), (a * 256 >> 8) * (b * 256 >> 8))
TW_FUNCTION(uint32_t, __umul24, (uint32_t a, uint32_t b), (a & 0xffffffU) * (b & 0xffffffU))
TW_FUNCTION(uint32_t, __sad, (int32_t a, int32_t b, uint32_t c), ::max(a, b) - ::min(a, b) + c)
TW_FUNCTION(uint32_t, __usad, (uint32_t a, uint32_t b, uint32_t c), ::max(a, b) - ::min(a, b) + c)

// Defines `name` for half and bfloat16_t, and `pair_name`, which applies it to both members of a
// half2 or a bfloat16x2_t.
#define TW_ON_HALVES(name, pair_name, arity, ...)                                               \
  template <int Fraction, typename T = tilewright::compat::ShortFloat<Fraction>>                \
  T name(TW_PARAMETERS_##arity(tilewright::compat::ShortFloat<Fraction>)) {                     \
    using namespace AscendC::Simt;                                                              \
    return __VA_ARGS__;                                                                         \
  }                                                                                             \
  template <typename T>                                                                         \
  tilewright::compat::TwoOf<T> pair_name(TW_PARAMETERS_##arity(tilewright::compat::TwoOf<T>)) { \
    return {name(TW_MEMBERS_##arity(x)), name(TW_MEMBERS_##arity(y))};                          \
  }
#define TW_PARAMETERS_1(T) T a
#define TW_PARAMETERS_2(T) T a, T b
#define TW_PARAMETERS_3(T) T a, T b, T c
#define TW_MEMBERS_1(member) a.member
#define TW_MEMBERS_2(member) a.member, b.member
#define TW_MEMBERS_3(member) a.member, b.member, c.member
TW_ON_HALVES(hexp, h2exp, 1, Exp(a))
TW_ON_HALVES(hexp2, h2exp2, 1, Exp2(a))
TW_ON_HALVES(hexp10, h2exp10, 1, Exp10(a))
TW_ON_HALVES(hlog, h2log, 1, Log(a))
TW_ON_HALVES(hlog2, h2log2, 1, Log2(a))
TW_ON_HALVES(hlog10, h2log10, 1, Log10(a))
TW_ON_HALVES(hsqrt, h2sqrt, 1, Sqrt(a))
TW_ON_HALVES(hrsqrt, h2rsqrt, 1, Rsqrt(a))
TW_ON_HALVES(hsin, h2sin, 1, Sin(a))
TW_ON_HALVES(hcos, h2cos, 1, Cos(a))
TW_ON_HALVES(htanh, h2tanh, 1, Tanh(a))
TW_ON_HALVES(hfloor, h2floor, 1, Floor(a))
TW_ON_HALVES(hceil, h2ceil, 1, Ceil(a))
TW_ON_HALVES(hrint, h2rint, 1, Rint(a))
TW_ON_HALVES(htrunc, h2trunc, 1, Trunc(a))
TW_ON_HALVES(hrcp, h2rcp, 1, 1.0F / a)
TW_ON_HALVES(__habs, __habsx2, 1, Abs(a))
TW_ON_HALVES(__hneg, __hnegx2, 1, -a)
TW_ON_HALVES(__hadd, __haddx2, 2, a + b)
TW_ON_HALVES(__hsub, __hsubx2, 2, a - b)
TW_ON_HALVES(__hmul, __hmulx2, 2, a* b)
TW_ON_HALVES(__hdiv, __hdivx2, 2, a / b)
TW_ON_HALVES(__hmax, __hmaxx2, 2, Max(a, b))
TW_ON_HALVES(__hmin, __hminx2, 2, Min(a, b))
TW_ON_HALVES(__hfma, __hfmax2, 3, Fma(a, b, c))
#undef TW_MEMBERS_3
#undef TW_MEMBERS_2
#undef TW_MEMBERS_1
#undef TW_PARAMETERS_3
#undef TW_PARAMETERS_2
#undef TW_PARAMETERS_1
#undef TW_ON_HALVES

#define TW_COMPARISON(name, ...)                                \
  TW_FUNCTION(bool, __h##name, (float a, float b), __VA_ARGS__) \
  TW_FUNCTION(bool, __h##name##u, (float a, float b), std::isunordered(a, b) || (__VA_ARGS__))
TW_COMPARISON(eq, a == b)
TW_COMPARISON(ne, a<b || a> b)
TW_COMPARISON(lt, a < b)
TW_COMPARISON(le, a <= b)
TW_COMPARISON(gt, a > b)
TW_COMPARISON(ge, a >= b)
#undef TW_COMPARISON

#define TW_CONVERSION(name, From, To, mode)                                     \
  TW_FUNCTION(To, name, (From x),                                               \
              tilewright::compat::converted<To>(x, tilewright::CastMode::mode)) \
  TW_FUNCTION(To, name##_sat, (From x),                                         \
              tilewright::compat::converted<To>(x, tilewright::CastMode::mode, true))
#define TW_IN_EACH_MODE(name, From, To)     \
  TW_CONVERSION(name##_rn, From, To, Rint)  \
  TW_CONVERSION(name##_rz, From, To, Trunc) \
  TW_CONVERSION(name##_rd, From, To, Floor) \
  TW_CONVERSION(name##_ru, From, To, Ceil) TW_CONVERSION(name##_rna, From, To, Round)
#define TW_BOTH_WAYS(a, A, b, B) \
  TW_IN_EACH_MODE(__##a##2##b, A, B) TW_IN_EACH_MODE(__##b##2##a, B, A)
#define TW_WITH_INTEGERS(a, A)       \
  TW_BOTH_WAYS(a, A, int, int32_t)   \
  TW_BOTH_WAYS(a, A, uint, uint32_t) \
  TW_BOTH_WAYS(a, A, ll, int64_t) TW_BOTH_WAYS(a, A, ull, uint64_t)
TW_WITH_INTEGERS(float, float)
TW_WITH_INTEGERS(half, half)
TW_WITH_INTEGERS(bfloat16, bfloat16_t)
TW_BOTH_WAYS(float, float, half, half)
TW_BOTH_WAYS(float, float, bfloat16, bfloat16_t)
TW_BOTH_WAYS(half, half, bfloat16, bfloat16_t)
TW_CONVERSION(__float2half_ro, float, half, Odd)
#undef TW_WITH_INTEGERS
#undef TW_BOTH_WAYS
#undef TW_IN_EACH_MODE
#undef TW_CONVERSION

TW_FUNCTION(float, __half2float, (half x), x)
TW_FUNCTION(half, __float2half, (float x), x)
TW_FUNCTION(float, __bfloat162float, (bfloat16_t x), x)
TW_FUNCTION(bfloat16_t, __float2bfloat16, (float x), x)
TW_FUNCTION(tilewright::compat::TwoOf<float>, __half22float2, (tilewright::compat::TwoOf<half> x),
            {x.x, x.y})
TW_FUNCTION(tilewright::compat::TwoOf<half>, __floats2half2_rn, (float x, float y), {x, y})
TW_FUNCTION(half, __low2half, (tilewright::compat::TwoOf<half> x), x.x)
TW_FUNCTION(half, __high2half, (tilewright::compat::TwoOf<half> x), x.y)
TW_FUNCTION(int32_t, __float_as_int, (float x), __builtin_bit_cast(int32_t, x))
TW_FUNCTION(uint32_t, __float_as_uint, (float x), __builtin_bit_cast(uint32_t, x))
TW_FUNCTION(float, __int_as_float, (int32_t x), __builtin_bit_cast(float, x))
TW_FUNCTION(float, __uint_as_float, (uint32_t x), __builtin_bit_cast(float, x))
#undef TW_FUNCTION

#define ASCRT_INF_F (std::numeric_limits<float>::infinity())
#define ASCRT_NAN_F (std::numeric_limits<float>::quiet_NaN())
#define ASCRT_MAX_NORMAL_F (std::numeric_limits<float>::max())
#define ASCRT_MIN_DENORM_F (std::numeric_limits<float>::denorm_min())
#define ASCRT_ZERO_F (static_cast<float>(0.0F))
#define ASCRT_NEG_ZERO_F (static_cast<float>(-0.0F))
#define ASCRT_ONE_F (static_cast<float>(1.0F))
#define ASCRT_INF_FP16 (std::numeric_limits<half>::infinity())
#define ASCRT_NAN_FP16 (std::numeric_limits<half>::quiet_NaN())
#define ASCRT_MAX_NORMAL_FP16 (std::numeric_limits<half>::max())
#define ASCRT_MIN_DENORM_FP16 (std::numeric_limits<half>::denorm_min())
#define ASCRT_ZERO_FP16 (static_cast<half>(0.0F))
#define ASCRT_NEG_ZERO_FP16 (static_cast<half>(-0.0F))
#define ASCRT_ONE_FP16 (static_cast<half>(1.0F))
#define ASCRT_INF_BF16 (std::numeric_limits<bfloat16_t>::infinity())
#define ASCRT_NAN_BF16 (std::numeric_limits<bfloat16_t>::quiet_NaN())
#define ASCRT_MAX_NORMAL_BF16 (std::numeric_limits<bfloat16_t>::max())
#define ASCRT_MIN_DENORM_BF16 (std::numeric_limits<bfloat16_t>::denorm_min())
#define ASCRT_ZERO_BF16 (static_cast<bfloat16_t>(0.0F))
#define ASCRT_NEG_ZERO_BF16 (static_cast<bfloat16_t>(-0.0F))
#define ASCRT_ONE_BF16 (static_cast<bfloat16_t>(1.0F))
#define ASCRT_PI_F (static_cast<float>(M_PI))
#define ASCRT_PIO2_F (static_cast<float>(M_PI_2))
#define ASCRT_LN2_F (static_cast<float>(M_LN2))
#define ASCRT_L2E_F (static_cast<float>(M_LOG2E))
#define ASCRT_SQRT_TWO_F (static_cast<float>(M_SQRT2))
