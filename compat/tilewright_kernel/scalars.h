// The element types that C++ lacks.
#pragma once

#include "tilewright/npu/instructions.h"
#include "tilewright_kernel/short_float.h"

using half = tilewright::compat::ShortFloat<10>;
using bfloat16_t = tilewright::compat::ShortFloat<7>;
using float16_t = half;
using float32_t = float;

/// A 4-bit integer. Tensors pack two in each byte.
struct int4b_t {
  int4b_t() = default;
  constexpr int4b_t(int value) : storage(static_cast<std::int8_t>(value & 15)) {}
  constexpr operator int() const { return ((storage & 15) ^ 8) - 8; }
  std::int8_t storage;
};

namespace tilewright::compat {

/// One of the 950's 8-bit floats, or two of its 4-bit ones. Scalar code sees the first of those.
template <npu::Encoding kind>
struct NarrowFloat {
  static constexpr npu::Type kType{DType::UInt8, kind < npu::Encoding::E2M1 ? 8 : 4, kind};

  NarrowFloat() = default;
  NarrowFloat(float value) {
    const npu::Operand given{
        {}, {DType::Float32, 32}, 0, 0, true, __builtin_bit_cast(std::uint32_t, value)};
    npu::cast_scalar(&storage, kType, given,
                     kind == npu::Encoding::HiFloat8 ? CastMode::Round : CastMode::Rint,
                     Overflow::Wrap);
  }
  explicit operator float() const {
    float value = 0;
    npu::cast_scalar(&value, {DType::Float32, 32}, {{}, kType, 0, 0, true, storage},
                     CastMode::None);
    return value;
  }

  std::uint8_t storage;
};

}  // namespace tilewright::compat

inline namespace tilewright_yielding {
using fp8_e4m3fn_t = tilewright::compat::NarrowFloat<tilewright::npu::Encoding::E4M3>;
using fp8_e5m2_t = tilewright::compat::NarrowFloat<tilewright::npu::Encoding::E5M2>;
using fp8_e8m0_t = tilewright::compat::NarrowFloat<tilewright::npu::Encoding::E8M0>;
using hifloat8_t = tilewright::compat::NarrowFloat<tilewright::npu::Encoding::HiFloat8>;
using fp4x2_e2m1_t = tilewright::compat::NarrowFloat<tilewright::npu::Encoding::E2M1>;
using fp4x2_e1m2_t = tilewright::compat::NarrowFloat<tilewright::npu::Encoding::E1M2>;
using float8_e4m3_t = fp8_e4m3fn_t;
using float8_e5m2_t = fp8_e5m2_t;
using float4_e2m1x2_t = fp4x2_e2m1_t;
using float4_e1m2x2_t = fp4x2_e1m2_t;
using int4x2_t = int4b_t;
}  // namespace tilewright_yielding

struct complex32 {
  half real;
  half imag;
};
struct complex64 {
  float real;
  float imag;
};

namespace AscendC {
using ::bfloat16_t;
using ::complex32;
using ::complex64;
using ::half;
using ::int4b_t;
}  // namespace AscendC
