#pragma once

#include "x86.h"

namespace tilewright::prelude::isa {

using F32 = Native<f32, 8>;
using F64 = Native<f64, 4>;
using I32 = Native<i32, 8>;

#if __has_builtin(__builtin_ia32_vfmaddps256)
TW_INLINE F32 mul_add(F32 a, F32 b, F32 c) { return __builtin_ia32_vfmaddps256(a, b, c); }
TW_INLINE F64 mul_add(F64 a, F64 b, F64 c) { return __builtin_ia32_vfmaddpd256(a, b, c); }
#else
TW_INLINE F32 mul_add(F32 a, F32 b, F32 c) { return __builtin_elementwise_fma(a, b, c); }
TW_INLINE F64 mul_add(F64 a, F64 b, F64 c) { return __builtin_elementwise_fma(a, b, c); }
#endif
TW_INLINE F32 lesser(F32 a, F32 b) { return __builtin_ia32_minps256(a, b); }
TW_INLINE F64 lesser(F64 a, F64 b) { return __builtin_ia32_minpd256(a, b); }
TW_INLINE F32 greater(F32 a, F32 b) { return __builtin_ia32_maxps256(a, b); }
TW_INLINE F64 greater(F64 a, F64 b) { return __builtin_ia32_maxpd256(a, b); }
#if __has_builtin(__builtin_ia32_sqrtps256)
TW_INLINE F32 sqrt(F32 x) { return __builtin_ia32_sqrtps256(x); }
TW_INLINE F64 sqrt(F64 x) { return __builtin_ia32_sqrtpd256(x); }
#endif
TW_INLINE I32 small_product(I32 a, I32 b) {
  return __builtin_ia32_pmaddwd256(Native<i16, 16>(a), Native<i16, 16>(b & 0xffff));
}
TW_INLINE bool any(I32 mask) { return __builtin_ia32_movmskps256(F32(mask)) != 0; }
TW_INLINE bool any(Native<i64, 4> mask) { return __builtin_ia32_movmskpd256(F64(mask)) != 0; }

template <Rounding Mode, class R>
TW_INLINE R round(R x) {
  if constexpr (kSame<R, F32>) {
    return __builtin_ia32_roundps256(x, kRoundingControl<Mode>);
  } else {
    return __builtin_ia32_roundpd256(x, kRoundingControl<Mode>);
  }
}

TW_INLINE F32 from_f16(Native<u16, 8> bits) {
#if __has_builtin(__builtin_ia32_vcvtph2ps256)
  return __builtin_ia32_vcvtph2ps256(Native<i16, 8>(bits));
#else
  return __builtin_convertvector(Native<_Float16, 8>(bits), F32);
#endif
}
TW_INLINE Native<u16, 8> to_f16(F32 x) { return Native<u16, 8>(__builtin_ia32_vcvtps2ph256(x, 0)); }

/// Reads the first `lanes` lanes (of 4 or 8 bytes each), and zeroes the others.
template <class R>
TW_INLINE R load_first(const void* from, int lanes) {
  const I32 wanted = I32{0, 1, 2, 3, 4, 5, 6, 7} < lanes * (8 / kLanes<R>);
  return R(__builtin_ia32_maskloadps256(static_cast<const F32*>(from), wanted));
}

#ifndef __clang__
// g++ widens in two 128-bit halves unless it is told the instruction.
#define TW_WIDEN(From, Operand, builtin)                                                  \
  template <class To>                                                                     \
  TW_INLINE auto widen(Native<From, 16 / sizeof(From)> x) {                               \
    return Native<To, 16 / sizeof(From)>(builtin(Native<Operand, 16 / sizeof(From)>(x))); \
  }
TW_WIDEN(i8, char, __builtin_ia32_pmovsxbw256)
TW_WIDEN(u8, char, __builtin_ia32_pmovzxbw256)
TW_WIDEN(i16, i16, __builtin_ia32_pmovsxwd256)
TW_WIDEN(u16, i16, __builtin_ia32_pmovzxwd256)
TW_WIDEN(u32, i32, __builtin_ia32_pmovzxdq256)
TW_WIDEN(f32, f32, __builtin_ia32_cvtps2pd256)
#undef TW_WIDEN
template <class To>
TW_INLINE auto widen(Native<i32, 4> x) {
  if constexpr (Float<To>) {
    return __builtin_ia32_cvtdq2pd256(x);
  } else {
    return Native<To, 4>(__builtin_ia32_pmovsxdq256(x));
  }
}
#endif

}  // namespace tilewright::prelude::isa
