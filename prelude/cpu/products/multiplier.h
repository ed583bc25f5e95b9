// The loops around an innermost tile. A block of the right operand stays in L2 as panels, while
// each strip of the left operand stays in L1 and is multiplied by them all.
#pragma once

#include "amx_tile.h"
#include "few_rows.h"

namespace tilewright::prelude::products {

/// The most that a block of the right operand has, along the depth and across it.
inline constexpr int kBlockWords = 320;
inline constexpr int kBlockColumns = 128;
/// The shortest run of the left operand (see `Runs`) at whose ends it pays to end the blocks.
inline constexpr int kLeastRun = 128;
/// Up to this many rows, widening a panel's elements at each load costs less than a wider copy.
inline constexpr int kMostRowsForNarrowPanels = 24;

constexpr i64 round_up(i64 size, i64 step) { return (size + step - 1) / step * step; }

/// Multiplies one tile of a product, a block of the right operand at a time. `I` is the innermost
/// tile: a RegisterTile or an AmxTile.
template <class I>
class BlockedProduct {
 public:
  explicit BlockedProduct(const ProductTile& tile) : tile_(tile), right_(factor_of(tile.right)) {}

  static Factor<typename I::Element> factor_of(const RightOperand& right) {
    return {static_cast<const T*>(right.first), right.column_stride, right.depth_stride};
  }

  void run() {
    // In a convolution, the left operand's depth is several separate runs of memory. A block that
    // stays within one run can read it in place, so if the runs are long, no block crosses one.
    const i64 run = tile_.left.depth[tile_.left.depth_rank - 1].extent;
    const i64 span = kSame<T, Sum> && run >= kLeastRun ? run : tile_.depth;
    // Blocks of equal depth, so that none is too short to repay its loads and stores of the sums.
    const i64 blocks = max((span + kBlockDepth - 1) / kBlockDepth, 1);
    const i64 step = round_up((span + blocks - 1) / blocks, 16 * I::kGroup);
    const bool is_in_place = is_read_in_place();
    const i64 width = is_in_place ? tile_.columns : kBlockColumns;
    I::begin();
    for (column_ = 0; column_ < tile_.columns; column_ += width) {
      columns_ = min(tile_.columns - column_, width);
      first_ = 0;
      do {
        depth_ = span == 0 ? 0 : min(span - first_ % span, step);
        if (is_in_place) {
          multiply_strips(right_.at(0, first_), right_.line_stride,
                          right_.depth_stride * I::kGroup);
        } else {
          copy_and_multiply();
        }
        first_ += depth_;
      } while (first_ < tile_.depth);
    }
    I::end();
  }

 private:
  using T = typename I::Element;
  using Operand = typename I::Operand;
  using Sum = typename I::Sum;
  static constexpr bool kWidens = !kSame<T, Operand>;
  static constexpr int kBlockDepth = kBlockWords * I::kGroup;
  static constexpr int kStripPitch = kBlockDepth + kStripSlack / kBytes<Operand>;

  /// Whether the innermost tile can read the right operand where it lies, with no copy.
  [[nodiscard]] bool is_read_in_place() const {
    if (tile_.right.is_packed) return !kWidens || tile_.rows <= kMostRowsForNarrowPanels;
    // A narrow matrix of whole, aligned registers is as good as a panel.
    const auto first = reinterpret_cast<u64>(right_.first);
    return kSame<T, Sum> && right_.line_stride == 1 && right_.depth_stride == tile_.columns &&
           tile_.columns <= kBlockColumns &&
           (first | tile_.columns * sizeof(T)) % kVectorBytes == 0;
  }

  /// Packs the current block of the right operand, or widens it if it is packed, and multiplies.
  [[gnu::noinline]] void copy_and_multiply() {
    alignas(64) Operand panels[kBlockDepth * kBlockColumns];
    const i64 padded_depth = round_up(depth_, I::kDepthPadding);
    if (!tile_.right.is_packed) {
      pack_panels<I>(panels, padded_depth,
                     {right_.at(column_, first_), right_.line_stride, right_.depth_stride},
                     columns_, depth_);
    } else if constexpr (kWidens) {
      constexpr int kStep = I::kPanelColumns * I::kGroup;
      for (i64 j = 0; j < columns_; j += I::kPanelColumns) {
        const T* const from = right_.at(column_ + j, first_);
        Operand* const to = panels + j * padded_depth;
        for (i64 i = 0; i < padded_depth * I::kPanelColumns; i += kStep)
          load_as<Operand>(from + i, 1, Lanes<kStep>{}).store(to + i);
      }
    }
    multiply_strips(panels, padded_depth, I::kPanelColumns * I::kGroup);
  }

  template <class Right>
  void multiply_strips(const Right* panels, i64 column_stride, i64 step) {
    StripProduct<I, Right> job{.pitch = tile_.pitch,
                               .is_first = first_ == 0,
                               .panels = panels,
                               .column_stride = column_stride,
                               .step = step,
                               .columns = columns_,
                               .words = round_up(depth_, I::kDepthPadding) / I::kGroup,
                               .ahead = reinterpret_cast<u64>(panels)};
    if (tile_.right.is_packed) prefetch_next_block(job);
    alignas(64) Operand strip[I::kStripRows * kStripPitch];
    const Runs<kBlockDepth> runs(tile_.left, first_, depth_);
    RowCursor<T> cursor(tile_.left);
    for (i64 row = 0; row < tile_.rows; row += job.rows) {
      job.sums = static_cast<Sum*>(tile_.sums) + row * tile_.pitch + column_;
      job.rows = min(tile_.rows - row, I::kStripRows);
      // Two rows have too few sums to keep the multipliers busy, so end with 4 and 4, not 6 and 2.
      if (I::kStripRows == 6 && (tile_.rows - row + 1) / 2 == 4) job.rows = 4;
      find_strip(job, strip, cursor, runs);
      I::multiply(job);
      if constexpr (I::kOffsetsRight) remove_offset(job);
      job.ahead += job.ahead_step * (job.words / 2);
    }
  }

  /// Has each strip prefetch its share of the block that follows: the next along the depth, or
  /// else the first of the next columns, which this thread will probably take next.
  template <class Job>
  void prefetch_next_block(Job& job) const {
    const bool is_last = first_ + depth_ == tile_.depth;
    const i64 next = is_last
                         ? (column_ + columns_) * right_.line_stride
                         : column_ * right_.line_stride + (first_ + depth_) * right_.depth_stride;
    const i64 strips = (tile_.rows + I::kStripRows - 1) / I::kStripRows;
    job.ahead = reinterpret_cast<u64>(right_.first) + next * kBytes<T>;
    job.ahead_stride = right_.line_stride * kBytes<T>;
    job.ahead_step = min((2 * I::kPanelColumns * I::kGroup * kBytes<T> + strips - 1) / strips, 64);
  }

  /// Points the job at the next rows where they lie, if it can, and otherwise at a copy in `strip`.
  template <class Job>
  void find_strip(Job& job, Operand* strip, RowCursor<T>& cursor,
                  const Runs<kBlockDepth>& runs) const {
    const bool is_one_box =
        runs.count == 1 && job.rows % I::kRowStep == 0 && cursor.has_even_rows(job.rows);
    const T* rows[I::kStripRows];
    for (int i = 0; i < I::kStripRows; ++i) rows[i] = i < job.rows ? cursor.next() : rows[i - 1];
    job.strip = strip;
    job.strip_pitch = kStripPitch;
    if constexpr (kSame<T, Sum>) {
      if (is_one_box && runs.stride == 1) {
        job.strip = rows[0] + runs.offsets[0];
        job.strip_pitch = tile_.left.row_stride;
        return;
      }
      if (is_one_box && tile_.left.row_stride == 1 && job.rows == I::kStripRows) {
        return transpose<0, I::kStripRows>(strip, kStripPitch, rows[0] + runs.offsets[0],
                                           runs.stride, depth_, job.rows);
      }
    }
    for (int i = 0; i < round_up(job.rows, I::kRowStep); ++i)
      pack_row(strip + i * kStripPitch, rows[i], runs);
  }

  /// The panels hold b + 128, so each sum is too large by 128 times the sum of its row of the
  /// strip.
  template <class Job>
  static void remove_offset(const Job& job) {
    using V = Vec<i32, kFewestLanes>;
    const V offsets = static_cast<i32>(0x80808080U);
    for (i64 row = 0; row < job.rows; ++row) {
      V excess = 0;
      for (i64 word = 0; word < job.words; word += kFewestLanes) {
        const V left = V::load(job.strip + row * job.strip_pitch + word * I::kGroup);
        excess.r[0] = I::add(excess.r[0], left.r[0], offsets.r[0]);
      }
      const V total = excess.fold<Add>();
      i32* const sums = job.sums + row * job.pitch;
      for (i64 j = 0; j < job.columns; j += kFewestLanes)
        (V::load(sums + j) - total).store(sums + j);
    }
  }

  const ProductTile& tile_;
  Factor<T> right_;
  // The block that is being multiplied.
  i64 column_ = 0;
  i64 columns_ = 0;
  i64 first_ = 0;
  i64 depth_ = 0;
};

template <class I>
void multiply(const ProductTile& tile) {
  using T = typename I::Element;
  const RightOperand& right = tile.right;
  if (right.is_packed || tile.rows > kFewRows ||
      (right.column_stride != 1 && right.depth_stride != 1)) {
    BlockedProduct<I>(tile).run();
  } else if (tile.rows == 1) {
    multiply_few_rows<1, T>(tile);
  } else {
    multiply_few_rows<kFewRows, T>(tile);
  }
  isa::finish_vector_work();
}

template <class I>
void pack(void* to, i64 column_stride, const RightOperand& from, i64 columns, i64 depth) {
  pack_panels<I>(static_cast<typename I::Element*>(to), column_stride,
                 BlockedProduct<I>::factor_of(from), columns, depth);
  isa::finish_vector_work();
}

template <class I>
inline constexpr Multiplier kMultiplierOf{I::kName, I::kPanelColumns, I::kDepthPadding, pack<I>,
                                          multiply<I>};

template <class Instruction>
inline constexpr Multiplier kVectorMultiplier = kMultiplierOf<RegisterTile<Instruction>>;

}  // namespace tilewright::prelude::products
