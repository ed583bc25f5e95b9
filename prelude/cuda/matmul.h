// One tile of a matrix product, staged through shared memory and summed in the threads' registers.
#pragma once

#include "../factor.h"
#include "team.h"

namespace tilewright::prelude {
namespace detail {

/// In shared memory, each step of the depth holds one element of every line. This is the distance
/// between steps. It is padded, so that writes along the depth fall in different banks.
template <int Lines>
inline constexpr int kStagedPitch = Lines + kProductLanes;

/// One thread's share of a block of an operand, held in registers on its way to shared memory. The
/// block has `Depth` steps of `Lines` lines: rows of the left operand, or columns of the right.
template <int Lines, int Depth, class T>
struct Staged {
  static constexpr int kCount = (Lines * Depth + kBlockThreads - 1) / kBlockThreads;
  struct Place {
    int line;
    int step;
  };

  Factor<T> from;
  i64 lines;
  i64 depth;
  T held[kCount];

  /// Neighbouring threads take neighbouring elements.
  TW_INLINE Place place_of(int i) const {
    const int place = (i * kBlockThreads + thread_in_block()) % (Lines * Depth);
    return from.depth_stride == 1 ? Place{place / Depth, place % Depth}
                                  : Place{place % Lines, place / Lines};
  }

  /// Issues all the loads. Nothing here uses what they give, so none waits for another.
  TW_INLINE void fetch(i64 first) {
    TW_UNROLL for (int i = 0; i < kCount; ++i) {
      const auto [line, step] = place_of(i);
      held[i] = line < lines && first + step < depth ? *from.at(line, first + step) : T{};
    }
  }

  TW_INLINE void widen_into(SumOf<T>* shared) const {
    TW_UNROLL for (int i = 0; i < kCount; ++i) {
      const auto [line, step] = place_of(i);
      if (i * kBlockThreads + thread_in_block() < Lines * Depth)
        shared[step * kStagedPitch<Lines> + line] = convert<SumOf<T>>(load_one<1>(held + i))[0];
    }
  }
};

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

  detail::Staged<kRows, kDepth, T> next_left{a, rows, depth, {}};
  detail::Staged<kColumns, kDepth, T> next_right{b, columns, depth, {}};
  next_left.fetch(0);
  next_right.fetch(0);
  TW_UNROLL for (V& sum : sums) sum = 0;
  for (i64 first = 0; first < depth; first += kDepth) {
    S* const left = claim_shared<S>();
    S* const right = left + kLeftPitch * kDepth;
    next_left.widen_into(left);
    next_right.widen_into(right);
    __syncthreads();
    // The next stretch of the depth is in flight while this one is multiplied.
    next_left.fetch(first + kDepth);
    next_right.fetch(first + kDepth);
    TW_UNROLL for (int k = 0; k < kDepth; ++k) {
      const auto column = Vec<S, Rows>::load(left + k * kLeftPitch + row_in_tile<Rows>());
      const V row = V::load(right + k * kRightPitch + column_in_tile());
      TW_UNROLL for (int i = 0; i < Rows; ++i) sums[i] = mul_add(V(column[i]), row, sums[i]);
    }
  }
}

}  // namespace tilewright::prelude
