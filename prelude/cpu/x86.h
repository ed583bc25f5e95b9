// What AVX2 and AVX-512 share.
#pragma once

#include "portable.h"

namespace tilewright::prelude::isa {

/// The operand that has a rounding instruction use this mode, and raise no exception.
template <Rounding Mode>
inline constexpr int kRoundingControl =
    8 | int{Mode == Rounding::Floor} | 2 * int{Mode == Rounding::Ceil} |
    3 * int{Mode == Rounding::Trunc};

/// Loads a byte into each 32-bit lane, in one instruction. From the portable version, g++ would
/// load the bytes into a register first, and then widen them in steps.
template <class R, class T>
  requires(sizeof(R) >= 32)
TW_INLINE R load_bytes_as_words(const T* from) {
  const auto& memory = *reinterpret_cast<const char (*)[kLanes<R>]>(from);
  R words;
  if constexpr (kSigned<T>) {
    asm("vpmovsxbd %1, %0" : "=v"(words) : "m"(memory));
  } else {
    asm("vpmovzxbd %1, %0" : "=v"(words) : "m"(memory));
  }
  return words;
}

template <int First, class R>
TW_INLINE void stream_from(f32* to, R x) {
  const Native<f32, 4> piece =
      __builtin_shufflevector(x, x, First, First + 1, First + 2, First + 3);
#ifdef __clang__
  __builtin_nontemporal_store(piece, reinterpret_cast<Native<f32, 4>*>(to + First));
#else
  __builtin_ia32_movntps(to + First, piece);
#endif
  if constexpr (First + 4 < kLanes<R>) stream_from<First + 4>(to, x);
}

// In pieces, because NumPy aligns its arrays to 16 bytes only.
template <class R>
  requires(sizeof(R) >= 32)
TW_INLINE void stream(void* to, R x) {
  stream_from<0>(static_cast<f32*>(to), Native<f32, sizeof(R) / 4>(x));
}

}  // namespace tilewright::prelude::isa
