#pragma once

#include "portable.h"

namespace tilewright::prelude::isa {

using F32 = Native<f32, 4>;
using F64 = Native<f64, 2>;

#define TW_FLOATS(R, lanes)                                                                       \
  TW_INLINE R mul_add(R a, R b, R c) {                                                            \
    asm("fmla %0." lanes ", %1." lanes ", %2." lanes : "+w"(c) : "w"(a), "w"(b));                 \
    return c;                                                                                     \
  }                                                                                               \
  TW_INLINE R sqrt(R x) {                                                                         \
    asm("fsqrt %0." lanes ", %0." lanes : "+w"(x));                                               \
    return x;                                                                                     \
  }                                                                                               \
  template <Rounding Mode>                                                                        \
  TW_INLINE R round(R x) {                                                                        \
    if constexpr (Mode == Rounding::NearestEven) asm("frintn %0." lanes ", %0." lanes : "+w"(x)); \
    if constexpr (Mode == Rounding::Floor) asm("frintm %0." lanes ", %0." lanes : "+w"(x));       \
    if constexpr (Mode == Rounding::Ceil) asm("frintp %0." lanes ", %0." lanes : "+w"(x));        \
    if constexpr (Mode == Rounding::Trunc) asm("frintz %0." lanes ", %0." lanes : "+w"(x));       \
    return x;                                                                                     \
  }
TW_FLOATS(F32, "4s")
TW_FLOATS(F64, "2d")
#undef TW_FLOATS

TW_INLINE bool any(Native<i32, 4> mask) {
  const auto halves = Native<u64, 2>(mask);
  return (halves[0] | halves[1]) != 0;
}

TW_INLINE F32 from_f16(Native<u16, 4> bits) {
  F32 x;
  asm("fcvtl %0.4s, %1.4h" : "=w"(x) : "w"(bits));
  return x;
}
TW_INLINE Native<u16, 4> to_f16(F32 x) {
  Native<u16, 4> bits;
  asm("fcvtn %0.4h, %1.4s" : "=w"(bits) : "w"(x));
  return bits;
}

}  // namespace tilewright::prelude::isa
