// Transposes in registers, a square at a time.
#pragma once

#include "../indices.h"
#include "../memory.h"

namespace tilewright::prelude {
namespace detail {

template <int Distance, class R, int... L>
TW_INLINE void swap_blocks(R& a, R& b, Sequence<L...>) {
  constexpr int kWidth = sizeof...(L);
  const R low =
      __builtin_shufflevector(a, b, ((L & Distance) != 0 ? kWidth + (L ^ Distance) : L)...);
  b = __builtin_shufflevector(a, b, ((L & Distance) != 0 ? kWidth + L : L ^ Distance)...);
  a = low;
}

/// Transposes a square by swapping blocks of each size across the diagonal. Any order of sizes
/// works. Start with the largest if only the first rows of the result are used, and with the
/// smallest (`Growing`) if only the first rows of the source matter: the compiler can then drop the
/// most shuffles.
template <int Distance, bool Growing = false, class V, int... I>
TW_INLINE void transpose(V* rows, Sequence<I...> each) {
  if constexpr (Distance > 0) {
    if constexpr (Growing) transpose<Distance / 2, Growing>(rows, each);
    (((I & Distance) == 0 ? swap_blocks<Distance>(rows[I].r[0], rows[I | Distance].r[0], each)
                          : void()),
     ...);
    if constexpr (!Growing) transpose<Distance / 2>(rows, each);
  }
}

template <int Lines, int Length, class T, int... I>
TW_INLINE void transpose_block(T* to, i64 to_stride, const T* from, i64 from_stride,
                               Sequence<I...> each) {
  constexpr int kWidth = sizeof...(I);
  using V = Vec<T, kWidth>;
  using Wide = Unsigned<(kBytes<T> < 4 ? 4 : kBytes<T>)>;
  const auto read = [&](const T* line) __attribute__((always_inline)) {
    return convert<Wide>(Length == kWidth ? V::load(line) : V::load_first(line, Length));
  };
  const auto write = [&](T* line, const V& x) __attribute__((always_inline)) {
    Lines == kWidth ? x.store(line) : x.store_first(line, Lines);
  };
  Vec<Wide, kWidth> rows[] = {(I < Lines ? read(from + I * from_stride) : 0)...};
  transpose<kWidth / 2, (Lines < kWidth)>(rows, each);
  ((I < Length ? write(to + I * to_stride, convert<T>(rows[I])) : void()), ...);
}

template <int Lines, int Length, class T>
[[gnu::noinline]] void transpose_bits(T* to, i64 to_stride, const T* from, i64 from_stride,
                                      i64 lines, i64 length) {
  constexpr int kWidth = kBytes<T> == 8 ? kFewestLanes / 2 : kFewestLanes;
  constexpr int kLastLines = Lines % kWidth == 0 ? kWidth : Lines % kWidth;
  constexpr int kLastLength = Length % kWidth == 0 ? kWidth : Length % kWidth;
  constexpr bool kHasSquares =
      (Lines > kWidth || Length > kWidth) && kLastLines + kLastLength < 2 * kWidth;
  for (i64 i = 0; i < lines; i += kWidth) {
    for (i64 j = 0; j < length; j += kWidth) {
      const i64 height = min(lines - i, kWidth);
      const i64 width = min(length - j, kWidth);
      T* const target = to + j * to_stride + i;
      const T* const source = from + i * from_stride + j;
      if (height == kLastLines && width == kLastLength) {
        transpose_block<kLastLines, kLastLength>(target, to_stride, source, from_stride,
                                                 UpTo<kWidth>{});
        continue;
      }
      if constexpr (kHasSquares) {
        if (height == kWidth && width == kWidth) {
          transpose_block<kWidth, kWidth>(target, to_stride, source, from_stride, UpTo<kWidth>{});
          continue;
        }
      }
      for (i64 line = 0; line < height; ++line) {
        for (i64 k = 0; k < width; ++k)
          target[k * to_stride + line] = source[line * from_stride + k];
      }
    }
  }
}

}  // namespace detail

/// Element j of line i of `from` becomes element i of line j of `to`. One of `Lines` and `Length`
/// may say what that argument always is.
template <int Lines, int Length, class T>
TW_INLINE void transpose(T* to, i64 to_stride, const T* from, i64 from_stride, i64 lines,
                         i64 length) {
  using Bits = Unsigned<kBytes<T>>;
  detail::transpose_bits<Lines, Length>(reinterpret_cast<Bits*>(to), to_stride,
                                        reinterpret_cast<const Bits*>(from), from_stride, lines,
                                        length);
}

}  // namespace tilewright::prelude
