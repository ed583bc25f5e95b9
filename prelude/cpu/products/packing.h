// Copies the operands of a product into the layouts that its innermost tile reads.
//
// A *strip* is a few rows of the left operand, each of them dense. A *panel* is a few columns of
// the right operand. It holds a word for each column, then the next word along the depth for each
// column, and so on. Both are padded with zeros.
#pragma once

#include "../caches.h"
#include "../product.h"
#include "../transpose.h"
#include "instructions.h"

namespace tilewright::prelude::products {

/// Loads elements that are `stride` apart, as the bits of `To`.
template <class To, class From, int N, int Tail>
TW_INLINE Vec<detail::Raw<To>, N> load_as(const From* from, i64 stride, Lanes<N, Tail> lanes) {
  const auto read = [&](const auto* first) __attribute__((always_inline)) {
    return stride == 1 ? load(first, lanes) : gather(first, stride, lanes);
  };
  if constexpr (kSame<To, From>) {
    return read(detail::raw(from));
  } else {
    return convert<To>(read(from));
  }
}

/// Walks the rows of a left operand.
template <class T>
class RowCursor {
 public:
  explicit RowCursor(const LeftOperand& left)
      : left_(left), group_(static_cast<const T*>(left.first)) {}

  /// Whether the next rows are all `row_stride` apart.
  [[nodiscard]] bool has_even_rows(i64 rows) const {
    return row_ + rows <= left_.rows_in_group ||
           left_.group_stride == left_.rows_in_group * left_.row_stride;
  }
  const T* next() {
    if (row_ == left_.rows_in_group) {
      group_ += left_.group_stride;
      row_ = 0;
    }
    return group_ + row_++ * left_.row_stride;
  }

 private:
  const LeftOperand& left_;
  const T* group_;
  i64 row_ = 0;
};

/// Splits the range [first, first + depth) of a left operand's depth into *runs*, along each of
/// which only the innermost depth axis moves. A plain matrix has one run. A convolution has one for
/// each piece of its window that is evenly spaced in memory. Offsets are from the start of a row.
template <int Capacity>
struct Runs {
  Runs(const LeftOperand& left, i64 first, i64 depth)
      : stride(left.depth[left.depth_rank - 1].stride) {
    const i64 whole_run = left.depth[left.depth_rank - 1].extent;
    for (i64 k = first; k < first + depth; k += lengths[count++]) {
      offsets[count] = 0;
      i64 rest = k;
      for (int axis = left.depth_rank - 1; axis >= 0; --axis) {
        offsets[count] += rest % left.depth[axis].extent * left.depth[axis].stride;
        rest /= left.depth[axis].extent;
      }
      lengths[count] = static_cast<int>(min(whole_run - k % whole_run, first + depth - k));
    }
  }

  i64 stride;
  int count = 0;
  i64 offsets[Capacity];
  int lengths[Capacity];
};

/// Each row of a strip has room for this many bytes after its last element.
inline constexpr int kStripSlack = 128;

/// Copies the runs of one row, and pads them with at least 64 bytes of zeros.
template <class To, class T, int Capacity>
[[gnu::noinline]] void pack_row(To* to, const T* row, const Runs<Capacity>& runs) {
  constexpr int kLanes = kRegisterLanes<To>;
  const i64 stride = runs.stride;
  for (int run = 0; run < runs.count; ++run) {
    const T* const from = row + runs.offsets[run];
    const int length = runs.lengths[run];
    int k = 0;
    for (; stride == 1 && k + 2 * kLanes <= length; k += 2 * kLanes)
      load_as<To>(from + k, 1, Lanes<2 * kLanes>{}).store(to + k);
    // The last register of a long enough run starts early, which is quicker than masking it.
    for (; stride == 1 && length >= kLanes && k < length; k += kLanes) {
      const int first = min(k, length - kLanes);
      load_as<To>(from + first, 1, Lanes<kLanes>{}).store(to + first);
    }
    for (; k < length; k += kLanes)
      load_as<To>(from + k * stride, stride, Lanes<kLanes, kAnyTail>{length - k}).store(to + k);
    to += length;
  }
  Vec<u8, 64>(0).store(to);
}

/// Packs the words of columns that each lie along the depth, by transposing a square of them.
template <class I, class To, class Finish, int... Column>
TW_INLINE void pack_square(To* to, const typename I::Element* from, i64 column_stride,
                           const Finish& finish, Sequence<Column...> each) {
  constexpr int kWidth = sizeof...(Column);
  using Word = Unsigned<I::kGroup * kBytes<To>>;
  const auto words_of = [&](int column) __attribute__((always_inline)) {
    const auto elements =
        load_as<To>(from + column * column_stride, 1, Lanes<kWidth * I::kGroup>{});
    return convert<Unsigned<kBytes<typename I::Sum>>>(
        Vec<Word, kWidth>{{}, Native<Word, kWidth>(elements.r[0])});
  };
  decltype(words_of(0)) words[] = {words_of(Column)...};
  detail::transpose<kWidth / 2>(words, each);
  (finish(convert<Word>(words[Column])).store(to + Column * I::kPanelColumns * I::kGroup), ...);
}

/// One word from each of a register's worth of columns. Only `depth` elements of each exist.
template <class I, class To, int N, int Tail>
TW_INLINE auto words_across(Factor<typename I::Element> from, i64 depth, Lanes<N, Tail> lanes) {
  using Word = Unsigned<I::kGroup * kBytes<To>>;
  Vec<Word, N> words = 0;
#pragma GCC unroll 4
  for (int k = 0; k < I::kGroup; ++k) {
    if (k > 0 && k >= depth) break;
    const auto elements = load_as<To>(from.at(0, k), from.line_stride, lanes);
    words = words | convert<Word>(elements.bits()) << static_cast<Word>(8 * kBytes<To> * k);
  }
  return words;
}

/// Lays `columns` out as panels for the instruction `I`, whose elements are `To`.
template <class I, class To>
[[gnu::noinline]] void pack_panels(To* to, i64 to_column_stride, Factor<typename I::Element> from,
                                   i64 columns, i64 depth) {
  constexpr int kWidth = kRegisterLanes<typename I::Sum>;
  constexpr int kGroup = I::kGroup;
  constexpr int kPanel = I::kPanelColumns;
  using Words = Vec<Unsigned<kGroup * kBytes<To>>, kWidth>;
  const auto finish = [](const Words& words) __attribute__((always_inline)) {
    if constexpr (I::kOffsetsRight) return words ^ 0x80808080U;
    return words;
  };
  const auto place = [&](i64 column, i64 k) __attribute__((always_inline)) {
    return to + column / kPanel * kPanel * to_column_stride + column % kPanel * kGroup + k * kPanel;
  };

  // The depth before `squared` is done in squares, for the columns before `whole_columns`.
  const i64 whole_columns = columns / kWidth * kWidth;
  const bool lies_along_depth = from.depth_stride == 1 && from.line_stride != 1;
  const i64 squared = lies_along_depth ? depth / (kWidth * kGroup) * (kWidth * kGroup) : 0;
  for (i64 j = 0; j < whole_columns; j += kWidth) {
    for (i64 k = 0; k < squared; k += kWidth * kGroup)
      pack_square<I>(place(j, k), from.at(j, k), from.line_stride, finish, UpTo<kWidth>{});
  }
  const i64 padded_columns = (columns + kPanel - 1) / kPanel * kPanel;
  for (i64 k = 0; k < depth || k % I::kDepthPadding != 0; k += kGroup) {
    i64 j = k < squared ? whole_columns : 0;
    if (from.line_stride == 1 && k + kGroup <= depth) {
      for (int row = 0; row < kGroup; ++row)
        prefetch<128>(from.first, (k + row + 8) * from.depth_stride);
      for (; j + kPanel <= columns; j += kPanel) {
        To* const panel = place(j, k);
#pragma GCC unroll 4
        for (int part = 0; part < kPanel; part += kWidth) {
          finish(words_across<I, To>({from.at(j + part, k), 1, from.depth_stride}, kGroup,
                                     Lanes<kWidth>{}))
              .store(panel + part * kGroup);
        }
      }
    }
    for (; j < padded_columns; j += kWidth) {
      Words words = 0;
      if (j < columns && k < depth) {
        words = words_across<I, To>({from.at(j, k), from.line_stride, from.depth_stride}, depth - k,
                                    Lanes<kWidth, kAnyTail>{columns - j});
      }
      finish(words).store(place(j, k));
    }
  }
}

}  // namespace tilewright::prelude::products
