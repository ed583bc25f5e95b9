// Chooses the instruction set, and says what it can do.
#pragma once

#include "../indices.h"

#if defined(__AVX512BW__) && defined(__AVX512DQ__) && defined(__AVX512VL__) && \
    !defined(TW_VECTOR_BYTES)
#define TW_AVX512
#include "avx512.h"
#elif defined(__AVX2__) && defined(__FMA__) && defined(__F16C__) && !defined(TW_VECTOR_BYTES)
#define TW_AVX2
#include "avx2.h"
#elif defined(__aarch64__) && !defined(TW_VECTOR_BYTES)
#define TW_NEON
#include "neon.h"
#else
#include "portable.h"
#endif

namespace tilewright::prelude {
namespace isa {

enum class Set : u8 { Portable, Neon, Avx2, Avx512 };
#ifdef TW_AVX512
inline constexpr Set kSet = Set::Avx512;
#elif defined(TW_AVX2)
inline constexpr Set kSet = Set::Avx2;
#elif defined(TW_NEON)
inline constexpr Set kSet = Set::Neon;
#else
inline constexpr Set kSet = Set::Portable;
#endif

inline constexpr bool kFusedMultiplyAdd = kSet != Set::Portable;
inline constexpr bool kConvertsHalves = kSet != Set::Portable;
/// Whether an instruction rounds f32 to bf16. x86 has one, but it flushes subnormals to zero.
inline constexpr bool kRoundsToBf16 = false;
inline constexpr bool kRounds = kSet != Set::Portable;
template <class T>
inline constexpr bool kMaskedLoads = kSet == Set::Avx512 || (kSet == Set::Avx2 && kBytes<T> >= 4);
inline constexpr bool kMaskedStores = kSet == Set::Avx512;
inline constexpr bool kScales = kSet == Set::Avx512;
inline constexpr bool kEstimatesRoots = kSet == Set::Avx512;
inline constexpr bool kTailsAreFree = false;

TW_INLINE int leading_zeros(u64 x) { return __builtin_clzll(x); }

/// Keeps the first fault that any thread meets.
TW_INLINE void record(Fault* first, const Fault& fault) {
  if (__sync_bool_compare_and_swap(&first->site, Fault::kNone, fault.site)) *first = fault;
}

/// Intel's processors slow all later SSE code unless this follows AVX code. g++ -O1 omits it.
TW_INLINE void finish_vector_work() {
#ifdef __AVX__
  __builtin_ia32_vzeroupper();
#endif
}

/// Makes this thread's streamed stores visible to the others.
TW_INLINE void finish_streaming() {
#ifdef __SSE__
  __builtin_ia32_sfence();
#endif
}

}  // namespace isa

// The portable code takes any width, which the tests make use of.
#ifdef TW_VECTOR_BYTES
inline constexpr int kVectorBytes = TW_VECTOR_BYTES;
#else
inline constexpr int kVectorBytes = isa::kSet == isa::Set::Avx512 ? 64
                                    : isa::kSet == isa::Set::Avx2 ? 32
                                                                  : 16;
#endif

}  // namespace tilewright::prelude
