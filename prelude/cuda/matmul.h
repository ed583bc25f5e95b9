// One tile of a matrix product, staged through shared memory and summed in the threads' registers.
#pragma once

#include "../factor.h"
#include "team.h"

namespace tilewright::prelude {
namespace detail {

/// Padded, so that writes along the depth fall in different banks.
template <int Lines>
inline constexpr int kStagedPitch = Lines + kProductLanes;

/// Widens `Depth` steps of `Lines` lines into shared memory, step by step, padded with zeros.
template <int Lines, int Depth, class T>
TW_INLINE void stage(SumOf<T>* to, Factor<T> from, i64 lines, i64 first, i64 depth) {
  TW_UNROLL for (int pass = 0; pass < Lines * Depth; pass += kBlockThreads) {
    const int place = pass + thread_in_block();
    if (place >= Lines * Depth) break;
    // Neighbouring threads read neighbouring elements.
    const int line = from.depth_stride == 1 ? place / Depth : place % Lines;
    const int k = from.depth_stride == 1 ? place % Depth : place / Lines;
    const bool present = line < lines && first + k < depth;
    to[k * kStagedPitch<Lines> + line] =
        present ? convert<SumOf<T>>(load_one<1>(from.at(line, first + k)))[0] : 0;
  }
}

}  // namespace detail

/// This thread's first row and column in a tile.
template <int Rows>
TW_INLINE int row_in_tile() {
  return thread_in_block() / kProductThreads * Rows;
}
TW_INLINE int column_in_tile() { return thread_in_block() % kProductThreads * kProductLanes; }

/// `rows` and `columns` are what is left of the product from the tile's corner. Every thread of the
/// block must call it.
template <int Rows, class T>
TW_INLINE void multiply(Vec<SumOf<T>, kProductLanes> (&sums)[Rows], Factor<T> a, Factor<T> b,
                        i64 rows, i64 columns, i64 depth) {
  using S = SumOf<T>;
  using V = Vec<S, kProductLanes>;
  constexpr int kRows = kBlockThreads / kProductThreads * Rows;
  constexpr int kColumns = kProductThreads * kProductLanes;
  constexpr int kDepth = (Rows == 1 ? 128 : 64) / kBytes<S>;
  constexpr int kLeftPitch = detail::kStagedPitch<kRows>;
  constexpr int kRightPitch = detail::kStagedPitch<kColumns>;
  static_assert((kLeftPitch + kRightPitch) * kDepth * kBytes<S> <= kBlockThreads * kMostValueBytes);

  TW_UNROLL for (V& sum : sums) sum = 0;
  for (i64 first = 0; first < depth; first += kDepth) {
    S* const left = claim_shared<S>();
    S* const right = left + kLeftPitch * kDepth;
    detail::stage<kRows, kDepth>(left, a, rows, first, depth);
    detail::stage<kColumns, kDepth>(right, b, columns, first, depth);
    __syncthreads();
    TW_UNROLL for (int k = 0; k < kDepth; ++k) {
      const auto column = Vec<S, Rows>::load(left + k * kLeftPitch + row_in_tile<Rows>());
      const V row = V::load(right + k * kRightPitch + column_in_tile());
      TW_UNROLL for (int i = 0; i < Rows; ++i) sums[i] = mul_add(V(column[i]), row, sums[i]);
    }
  }
}

}  // namespace tilewright::prelude
