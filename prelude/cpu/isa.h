// Everything that depends on the instruction set, one register at a time. Each function has a
// portable form, and AVX2 overloads where the compilers would not find the instruction themselves.
#pragma once

#include "../types.h"

#ifndef TW_VECTOR_BYTES
#ifdef __AVX2__
#define TW_VECTOR_BYTES 32
#else
#define TW_VECTOR_BYTES 16
#endif
#endif

#if TW_VECTOR_BYTES == 32 && defined(__AVX2__) && defined(__FMA__) && defined(__F16C__)
#define TW_AVX2
#endif

namespace tilewright::prelude {

inline constexpr int kVectorBytes = TW_VECTOR_BYTES;

template <int... I>
struct Sequence {};
#ifdef __clang__
template <class T, T... I>
using SequenceOf = Sequence<I...>;
template <int N>
using UpTo = __make_integer_seq<SequenceOf, int, N>;
#else
template <int N>
using UpTo = Sequence<__integer_pack(N)...>;
#endif

template <class T, int N>
struct NativeOf {
  using Type [[gnu::vector_size(N * sizeof(T))]] = T;
  using Unaligned [[gnu::vector_size(N * sizeof(T)), gnu::aligned(1), gnu::may_alias]] = T;
};
template <class T, int N>
using Native = typename NativeOf<T, N>::Type;

namespace isa {

#ifdef TW_AVX2
inline constexpr bool kAvx2 = true;
#else
inline constexpr bool kAvx2 = false;
#endif
inline constexpr bool kFusedMultiplyAdd = kAvx2;
inline constexpr bool kConvertsHalves = kAvx2;
inline constexpr bool kMaskedLoads = kAvx2;
inline constexpr bool kRounds = kAvx2;
inline constexpr bool kTailsAreFree = false;

template <class R>
inline constexpr int kLanes = sizeof(R) / sizeof(R{}[0]);

template <class R>
TW_INLINE R mul_add(R a, R b, R c) {
  return a * b + c;
}

/// `lesser` and `greater` give `b` when the two are equal or either is NaN.
template <class R>
TW_INLINE R lesser(R a, R b) {
  return a < b ? a : b;
}
template <class R>
TW_INLINE R greater(R a, R b) {
  return a > b ? a : b;
}

template <class R>
TW_INLINE R sqrt(R x) {
  for (int i = 0; i < kLanes<R>; ++i) x[i] = static_cast<decltype(+x[i])>(__builtin_sqrt(x[i]));
  return x;
}

template <class R>
TW_INLINE bool any(R mask) {
  bool found = false;
  for (int i = 0; i < kLanes<R>; ++i) found |= mask[i] != 0;
  return found;
}

/// The products of 32-bit lanes that hold 8-bit numbers.
template <class R>
TW_INLINE R small_product(R a, R b) {
  return a * b;
}

/// Converts each lane to a type twice as wide.
template <class To, class R>
TW_INLINE auto widen(R x) {
  return __builtin_convertvector(x, Native<To, kLanes<R>>);
}

/// Stores to an address that is a multiple of 16, past the caches where that is possible.
template <class R>
TW_INLINE void stream(void* to, R x) {
  __builtin_memcpy(to, &x, sizeof x);
}

// Declared for every target, and called only where the constant above says that they exist.
template <Rounding Mode, class R>
R round(R x);
template <class R>
Native<f32, kLanes<R>> from_f16(R bits);
template <class R>
Native<u16, kLanes<R>> to_f16(R x);
template <class R>
R load_first(const void* from, int lanes);

#ifdef TW_AVX2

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
  constexpr int kQuiet = 8;
  constexpr int kControl = kQuiet | int{Mode == Rounding::Floor} | 2 * int{Mode == Rounding::Ceil} |
                           3 * int{Mode == Rounding::Trunc};
  if constexpr (kSame<R, F32>) {
    return __builtin_ia32_roundps256(x, kControl);
  } else {
    return __builtin_ia32_roundpd256(x, kControl);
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

TW_INLINE void stream_half(f32* to, Native<f32, 4> x) {
#ifdef __clang__
  __builtin_nontemporal_store(x, reinterpret_cast<Native<f32, 4>*>(to));
#else
  __builtin_ia32_movntps(to, x);
#endif
}

// In halves, because NumPy aligns its arrays to 16 bytes only.
template <class R>
  requires(sizeof(R) == 32)
TW_INLINE void stream(void* to, R x) {
  stream_half(static_cast<f32*>(to), __builtin_shufflevector(F32(x), F32(x), 0, 1, 2, 3));
  stream_half(static_cast<f32*>(to) + 4, __builtin_shufflevector(F32(x), F32(x), 4, 5, 6, 7));
}

#endif

TW_INLINE int leading_zeros(u64 x) { return __builtin_clzll(x); }

/// Atomically. False if the word was not `expected`.
TW_INLINE bool replace(int* word, int expected, int value) {
  return __atomic_compare_exchange_n(word, &expected, value, false, __ATOMIC_RELAXED,
                                     __ATOMIC_RELAXED);
}
/// Whoever sees this store sees the thread's earlier ones.
TW_INLINE void publish(int* word, int value) { __atomic_store_n(word, value, __ATOMIC_RELEASE); }

/// Intel's processors slow all later SSE code unless this follows AVX code. g++ -O1 omits it.
TW_INLINE void finish_vector_work() {
#ifdef __AVX__
  __builtin_ia32_vzeroupper();
#endif
}

/// Makes this thread's streamed stores visible to the others.
TW_INLINE void finish_streaming() {
#ifdef TW_AVX2
  __builtin_ia32_sfence();
#endif
}

}  // namespace isa
}  // namespace tilewright::prelude
