// A product A @ B in which A has only a few rows. Its speed is set by reading B from memory, so
// packing B would not pay: it is read just once, where it lies.
#pragma once

#include "../../reduce.h"
#include "packing.h"

namespace tilewright::prelude::products {

/// How much of the depth of A is copied and multiplied at a time.
inline constexpr int kFewRowsDepth = 4096;
inline constexpr int kBytesAhead = 512;
template <class S>
inline constexpr int kFewRowsPitch = kFewRowsDepth + kStripSlack / kBytes<S>;

template <class V>
TW_INLINE V add_product(const V& a, const V& b, const V& sum) {
  if constexpr (Floats<V>) {
    return mul_add(a, b, sum);
  } else {
    return sum + small_product(a, b);
  }
}

/// Adds some rows of B, each times an element of each row of A, to a register tile.
template <class S, class T, int N, int Tail, int... Row>
TW_INLINE void add_scaled_rows(S* c, i64 pitch, bool is_first, const S* a, const T* b, i64 b_pitch,
                               Lanes<N, Tail> lanes, i64 depth, Sequence<Row...>) {
  using V = Vec<S, N>;
  V sums[] = {(is_first ? V(0) : V::load(c + Row * pitch))...};
#pragma GCC unroll 2
  for (i64 k = 0; k < depth; ++k) {
    const V row = load_as<S>(b + k * b_pitch, 1, lanes);
    ((sums[Row] = add_product(V(a[Row * kFewRowsPitch<S> + k]), row, sums[Row])), ...);
  }
  (sums[Row].store(c + Row * pitch), ...);
}

/// Adds the dot products of some rows of A and `Columns` columns of B, which are `spacing` apart.
/// Sum I is for row I / Columns. Columns past the last repeat it, into the tile's padding.
template <int Columns, class S, class T, int... I>
TW_INLINE void add_dot_products(S* c, i64 pitch, bool is_first, const S* a, Factor<T> b,
                                i64 columns, i64 spacing, i64 depth, Sequence<I...>) {
  using V = Vec<S, kFewestLanes>;
  V sums[] = {(void(I), V(0))...};
  const T* const lines[] = {b.at(min(I % Columns * spacing, columns - 1), 0)...};
  // A tail is masked on both sides. What lies past the end of a row may be a NaN, which a zero
  // would not cancel.
  const auto step = [&](i64 k, auto lanes) __attribute__((always_inline)) {
    ((sums[I] = add_product(load_as<S>(a + I / Columns * kFewRowsPitch<S> + k, 1, lanes),
                            load_as<S>(lines[I % Columns] + k, 1, lanes), sums[I])),
     ...);
  };
  constexpr int kLine = max(64 / kBytes<T>, kFewestLanes);
  i64 k = 0;
  for (; k + kLine <= depth; k += kLine) {
#pragma GCC unroll 4
    for (int column = 0; column < Columns; ++column)
      prefetch<1>(lines[column], k + kBytesAhead / kBytes<T>);
#pragma GCC unroll 8
    for (int part = 0; part < kLine; part += kFewestLanes) step(k + part, Lanes<kFewestLanes>{});
  }
  for (; k + kFewestLanes <= depth; k += kFewestLanes) step(k, Lanes<kFewestLanes>{});
  if (k < depth) step(k, Lanes<kFewestLanes, kAnyTail>{depth - k});
  const auto finish = [&](S& total, const V& sum) __attribute__((always_inline)) {
    total = (is_first ? 0 : total) + sum.template fold<Add>();
  };
  (finish(c[I / Columns * pitch + I % Columns * spacing], sums[I]), ...);
}

/// Multiplies a tile of at most `Rows` rows. One of B's strides must be 1. If its columns are
/// contiguous, each sum is a dot product. Otherwise its rows are scaled and added up.
template <int Rows, class T>
[[gnu::noinline]] void multiply_few_rows(const ProductTile& tile) {
  using S = SumOf<T>;
  constexpr int kRegisters = Rows <= 2 || kVectorBytes == 64 ? 4 : 2;
  auto* const c = static_cast<S*>(tile.sums);
  const Factor<T> b{static_cast<const T*>(tile.right.first), tile.right.column_stride,
                    tile.right.depth_stride};
  const i64 columns = tile.columns;
  const i64 pitch = tile.pitch;
  alignas(64) S strip[Rows * kFewRowsPitch<S>];
  for (i64 k = 0; k == 0 || k < tile.depth; k += kFewRowsDepth) {
    const i64 block = min(tile.depth - k, kFewRowsDepth);
    const Runs<kFewRowsDepth> runs(tile.left, k, block);
    RowCursor<T> cursor(tile.left);
    const T* row = nullptr;
    for (int i = 0; i < Rows; ++i) {
      if (i < tile.rows) row = cursor.next();
      pack_row(strip + i * kFewRowsPitch<S>, row, runs);
    }
    if (b.line_stride != 1) {
      // Neighbouring columns would make one stream through memory, which is read in a jumbled
      // order. Columns that are far apart make several plain streams, and a core reads those much
      // faster.
      const i64 spacing = (columns + kRegisters - 1) / kRegisters;
      for (i64 j = 0; j < spacing; ++j) {
        add_dot_products<kRegisters, S, T>(c + j, pitch, k == 0, strip,
                                           {b.at(j, k), b.line_stride, 1}, columns - j, spacing,
                                           block, UpTo<Rows * kRegisters>{});
      }
      continue;
    }
    // A few rows of B at a time, from end to end, so that the prefetcher can follow them.
    constexpr int kLanes = kRegisters * kRegisterLanes<S>;
    constexpr int kStreams = 16;
    for (i64 d = 0; d == 0 || d < block; d += kStreams) {
      for (i64 j = 0; j < columns; j += kLanes) {
        const auto add = [&](auto lanes) __attribute__((always_inline)) {
          add_scaled_rows(c + j, pitch, k + d == 0, strip + d, b.at(j, k + d), b.depth_stride,
                          lanes, min(block - d, kStreams), UpTo<Rows>{});
        };
        j + kLanes <= columns ? add(Lanes<kLanes>{}) : add(Lanes<kLanes, kAnyTail>{columns - j});
      }
    }
  }
}

}  // namespace tilewright::prelude::products
