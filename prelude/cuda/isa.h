// One lane's operations on a GPU. Floats go through the intrinsics that are never contracted, and
// integers through unsigned types, which wrap.
#pragma once

#include "../indices.h"

namespace tilewright::prelude::isa {

inline constexpr bool kFusedMultiplyAdd = true;
inline constexpr bool kRounds = true;
inline constexpr bool kScales = false;
inline constexpr bool kEstimatesRoots = false;
/// Whether a whole vector is best accessed by the same code as a tail.
inline constexpr bool kTailsAreFree = true;
#ifdef __CUDA_ARCH__
inline constexpr bool kConvertsHalves = true;
#else
inline constexpr bool kConvertsHalves = false;
#endif
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
inline constexpr bool kRoundsToBf16 = true;
#else
inline constexpr bool kRoundsToBf16 = false;
#endif

template <class T>
using Wrapping = Choose<kBytes<T> == 8, u64, u32>;

// NOLINTBEGIN(*-macro-parentheses)
#define TW_OPERATION(name, op, single, twice)                                          \
  template <class T>                                                                   \
  TW_INLINE T name(T a, T b) {                                                         \
    return static_cast<T>(static_cast<Wrapping<T>>(a) op static_cast<Wrapping<T>>(b)); \
  }                                                                                    \
  TW_INLINE f32 name(f32 a, f32 b) { return single(a, b); }                            \
  TW_INLINE f64 name(f64 a, f64 b) { return twice(a, b); }
TW_OPERATION(add, +, __fadd_rn, __dadd_rn)
TW_OPERATION(subtract, -, __fsub_rn, __dsub_rn)
TW_OPERATION(multiply, *, __fmul_rn, __dmul_rn)
#undef TW_OPERATION
// NOLINTEND(*-macro-parentheses)

template <class T>
TW_INLINE T divide(T a, T b) {
  return static_cast<T>(a / b);
}
TW_INLINE f32 divide(f32 a, f32 b) { return __fdiv_rn(a, b); }

template <class T>
TW_INLINE T negate(T x) {
  return Float<T> ? static_cast<T>(-x) : subtract(T{0}, x);
}

template <class T>
TW_INLINE T mul_add(T a, T b, T c) {
  return add(multiply(a, b), c);
}
TW_INLINE f32 mul_add(f32 a, f32 b, f32 c) { return __fmaf_rn(a, b, c); }
TW_INLINE f64 mul_add(f64 a, f64 b, f64 c) { return __fma_rn(a, b, c); }

TW_INLINE f32 sqrt(f32 x) { return __fsqrt_rn(x); }
TW_INLINE f64 sqrt(f64 x) { return __dsqrt_rn(x); }

template <Rounding Mode, Float T>
TW_INLINE T round(T x) {
  if constexpr (Mode == Rounding::Floor) return ::floor(x);
  if constexpr (Mode == Rounding::Ceil) return ::ceil(x);
  return Mode == Rounding::Trunc ? ::trunc(x) : ::rint(x);
}

#ifdef __CUDA_ARCH__
TW_INLINE f32 from_f16(u16 bits) {
  f32 x;
  asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
  return x;
}
TW_INLINE u16 to_f16(f32 x) {
  u16 bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
  return bits;
}
TW_INLINE u16 to_bf16(f32 x) {
  u16 bits;
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(x));
  return bits;
}
#else
__device__ f32 from_f16(u16 bits);
__device__ u16 to_f16(f32 x);
__device__ u16 to_bf16(f32 x);
#endif

TW_INLINE int leading_zeros(u64 x) { return __clzll(static_cast<long long>(x)); }

/// The value of the thread in this warp whose number differs by these bits.
template <class T>
TW_INLINE T exchange(T x, int bits) {
  using Word = Choose<Float<T>, T, Choose<kBytes<T> == 8, long long, int>>;
  return static_cast<T>(__shfl_xor_sync(~0U, static_cast<Word>(x), bits));
}

/// Keeps the first fault. The record is in the host's memory, which is slow and has no atomics that
/// can be relied on, so one thread at a time goes there, and the others leave it to that one.
TW_INLINE void record(Fault* first, const Fault& fault) {
  static __device__ int busy = 0;
  if (atomicCAS(&busy, 0, 1) != 0) return;
  if (volatile Fault& kept = *first; kept.site == Fault::kNone) {
    kept.negative = fault.negative;
    kept.position = fault.position;
    kept.limit = fault.limit;
    __threadfence_system();
    kept.site = fault.site;
  }
  __threadfence_system();
  atomicCAS(&busy, 1, 0);
}

}  // namespace tilewright::prelude::isa
