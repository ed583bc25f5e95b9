// The element types that C++ lacks.
#pragma once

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
