// g++ and clang++ name most of these builtins differently, and change the names between versions,
// so many are written as assembly.
#pragma once

#include "x86.h"

namespace tilewright::prelude::isa {

using F32 = Native<f32, 16>;
using F64 = Native<f64, 8>;
using I32 = Native<i32, 16>;

#define TW_UNARY(To, name, From, instruction)           \
  TW_INLINE To name(From x) {                           \
    To result;                                          \
    asm(instruction " %1, %0" : "=v"(result) : "v"(x)); \
    return result;                                      \
  }
#define TW_BINARY(R, name, instruction)                             \
  TW_INLINE R name(R a, R b) {                                      \
    R result;                                                       \
    asm(instruction " %2, %1, %0" : "=v"(result) : "v"(a), "v"(b)); \
    return result;                                                  \
  }

inline constexpr int kCurrentRounding = 4;
TW_INLINE F32 mul_add(F32 a, F32 b, F32 c) {
  return __builtin_ia32_vfmaddps512_mask(a, b, c, 0xffff, kCurrentRounding);
}
TW_INLINE F64 mul_add(F64 a, F64 b, F64 c) {
  return __builtin_ia32_vfmaddpd512_mask(a, b, c, 0xff, kCurrentRounding);
}

TW_BINARY(F32, lesser, "vminps")
TW_BINARY(F64, lesser, "vminpd")
TW_BINARY(F32, greater, "vmaxps")
TW_BINARY(F64, greater, "vmaxpd")
TW_BINARY(F32, scale, "vscalefps")
TW_BINARY(F64, scale, "vscalefpd")
TW_BINARY(I32, products_of_pairs, "vpmaddwd")
TW_UNARY(F32, sqrt, F32, "vsqrtps")
TW_UNARY(F64, sqrt, F64, "vsqrtpd")
TW_UNARY(F32, estimate_rsqrt, F32, "vrsqrt14ps")

using Halves = Native<u16, 16>;
TW_UNARY(F32, from_f16, Halves, "vcvtph2ps")
TW_UNARY(Halves, to_f16, F32, "vcvtps2ph $0,")

TW_INLINE I32 small_product(I32 a, I32 b) { return products_of_pairs(a, b & 0xffff); }
TW_INLINE bool any(I32 mask) { return __builtin_ia32_cvtd2mask512(mask) != 0; }
TW_INLINE bool any(Native<i64, 8> mask) { return any(I32(mask)); }

template <Rounding Mode, class R>
TW_INLINE R round(R x) {
  if constexpr (kSame<R, F32>) {
    asm("vrndscaleps %2, %1, %0" : "=v"(x) : "v"(x), "n"(kRoundingControl<Mode>));
  } else {
    asm("vrndscalepd %2, %1, %0" : "=v"(x) : "v"(x), "n"(kRoundingControl<Mode>));
  }
  return x;
}

/// A bit for each of the first `lanes` lanes of R, or for each of their bytes if they are narrow.
template <class R>
TW_INLINE u64 mask_of(int lanes) {
  constexpr int kLaneBytes = sizeof(R) / kLanes<R>;
  const int bits = lanes * (kLaneBytes < 4 ? kLaneBytes : kLaneBytes / 4);
  return __builtin_ia32_bzhi_di(~0ULL, bits < 0 ? 0 : bits);
}

/// Reads the first `lanes` lanes, and zeroes the others.
template <class R>
TW_INLINE R load_first(const void* from, int lanes) {
  const auto& memory = *static_cast<const char (*)[sizeof(R)]>(from);
  R x;
  if constexpr (sizeof x[0] < 4) {
    asm("vmovdqu8 %1, %0%{%2%}%{z%}" : "=v"(x) : "m"(memory), "Yk"(mask_of<R>(lanes)));
  } else {
    asm("vmovups %1, %0%{%2%}%{z%}"
        : "=v"(x)
        : "m"(memory), "Yk"(static_cast<u16>(mask_of<R>(lanes))));
  }
  return x;
}

template <class R>
TW_INLINE void store_first(void* to, R x, int lanes) {
  auto& memory = *static_cast<char (*)[sizeof(R)]>(to);
  if constexpr (sizeof x[0] < 4) {
    asm("vmovdqu8 %1, %0%{%2%}" : "+m"(memory) : "v"(x), "Yk"(mask_of<R>(lanes)));
  } else {
    asm("vmovups %1, %0%{%2%}" : "+m"(memory) : "v"(x), "Yk"(static_cast<u16>(mask_of<R>(lanes))));
  }
}

#ifndef __clang__
// g++ widens in two halves unless it is told the instruction.
#define TW_WIDEN(From, instruction)                         \
  template <class To>                                       \
    requires(Float<To> == Float<From>)                      \
  TW_INLINE auto widen(Native<From, 32 / sizeof(From)> x) { \
    Native<To, 32 / sizeof(From)> result;                   \
    asm(instruction " %1, %0" : "=v"(result) : "v"(x));     \
    return result;                                          \
  }
TW_WIDEN(i8, "vpmovsxbw")
TW_WIDEN(u8, "vpmovzxbw")
TW_WIDEN(i16, "vpmovsxwd")
TW_WIDEN(u16, "vpmovzxwd")
TW_WIDEN(i32, "vpmovsxdq")
TW_WIDEN(u32, "vpmovzxdq")
TW_WIDEN(f32, "vcvtps2pd")
#undef TW_WIDEN
#endif

#undef TW_UNARY
#undef TW_BINARY

}  // namespace tilewright::prelude::isa
