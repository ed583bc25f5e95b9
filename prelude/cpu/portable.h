// One register's operations for any processor. An instruction set adds overloads where the
// compilers would not find its instruction themselves.
#pragma once

#include "../types.h"

namespace tilewright::prelude {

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

/// Loads a byte into each 32-bit lane.
template <class R, class T>
TW_INLINE R load_bytes_as_words(const T* from) {
  using Half = Choose<kSigned<T>, i16, u16>;
  const auto bytes = *reinterpret_cast<const typename NativeOf<T, kLanes<R>>::Unaligned*>(from);
  return __builtin_convertvector(__builtin_convertvector(bytes, Native<Half, kLanes<R>>), R);
}

/// Stores to an address that is a multiple of 16, past the caches where that is possible.
template <class R>
TW_INLINE void stream(void* to, R x) {
  __builtin_memcpy(to, &x, sizeof x);
}

// Declared for every target, and called only where a constant in isa.h says that they exist.
template <Rounding Mode, class R>
R round(R x);
template <class R>
Native<f32, kLanes<R>> from_f16(R bits);
template <class R>
Native<u16, kLanes<R>> to_f16(R x);
template <class R>
R load_first(const void* from, int lanes);
template <class R>
void store_first(void* to, R x, int lanes);
template <class R>
R scale(R x, R exponent);
template <class R>
R estimate_rsqrt(R x);

}  // namespace isa
}  // namespace tilewright::prelude
