// How a kernel asks the library for one tile of a matrix product. The code that answers is in
// products/. It does not depend on the kernel, so the library carries it ready built.
#pragma once

#include "../types.h"

namespace tilewright::prelude {

struct DepthAxis {
  i64 extent;
  i64 stride;
};

/// The left operand, which may be read through a window. In a convolution, a row is a pixel, a
/// group is a line of pixels, and the depth axes run over the window and the channels.
struct LeftOperand {
  const void* first;
  i64 row_stride;
  i64 rows_in_group;
  i64 group_stride;
  const DepthAxis* depth;  ///< Outermost first.
  int depth_rank;
};

/// The right operand. If it is packed, it lies in panels of `Multiplier::panel_columns` columns.
/// The strides then give an element's address only if its column is the first of a panel, and its
/// depth is a multiple of `Multiplier::depth_group`.
struct RightOperand {
  const void* first;
  i64 column_stride;
  i64 depth_stride;
  bool is_packed;
};

/// The innermost loops write whole register tiles, even at the edges. So `ProductTile::sums` needs
/// this many spare rows after the last, and its pitch must be a whole number of panels. The
/// exception is an unpacked product of at most `kFewRows` rows, which needs `kFewRows` rows in all.
inline constexpr int kSpareRows = 31;
inline constexpr int kFewRows = 4;

/// Asks for `sums = left @ right`, where `sums` is row-major, with its rows `pitch` elements apart.
struct ProductTile {
  void* sums;
  i64 pitch;
  i64 rows;
  i64 columns;
  i64 depth;
  LeftOperand left;
  RightOperand right;
};

/// One way to multiply one dtype: an innermost tile, and the layout that it wants.
struct Multiplier {
  const char* name;
  int panel_columns;
  int depth_group;  ///< The depth of a packed operand is padded to a multiple of this.
  /// Lays some columns out as panels. The panel for column j starts at element `j * column_stride`.
  void (*pack)(void* to, i64 column_stride, const RightOperand& from, i64 columns, i64 depth);
  void (*multiply)(const ProductTile& tile);
};

/// The multipliers that suit one processor.
struct Products {
  Multiplier of_i8;
  Multiplier of_f16;
  Multiplier of_bf16;
  Multiplier of_f32;
  Multiplier of_f64;
};

}  // namespace tilewright::prelude
