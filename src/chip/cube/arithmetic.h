// The cube's products, by the same code as the CPU's, and their conversion on the way out.
#pragma once

#include "chip/cube/matrix.h"
#include "tilewright/npu/cube.h"

namespace tilewright::npu {

inline constexpr std::int64_t kSumBytes = 4;

/// Null for a type that the cube cannot multiply.
std::optional<Type> sum_type_for(Type operands);
/// The two must be of one type, except that either may be of either kind of FP8.
bool can_multiply(Type left, Type right);

/// An operand of a product. A *line* is a row of the left one, or a column of the right one.
struct Factor {
  Matrix matrix;
  bool has_lines_as_rows;
  Encoding encoding = Encoding::Plain;  ///< If it is not that of the product's type.
};

/// The m by n sums over a depth of k. One is garbage if any element of its two lines is.
Matrix multiply(Type type, Factor left, Factor right, std::int64_t m, std::int64_t n,
                std::int64_t k, ShortFloats rounding, int short_fraction_bits);
/// Adds another matrix of sums, or its only row to every row.
void add_to(Matrix& sums, const Matrix& addend, Type type);
/// Converts each element. It is garbage if any of its bytes was.
Matrix converted(const Matrix& matrix, Type from, Type to);
bool has_nan(const Matrix& matrix, Type type);

struct Finish {
  Type type;
  bool has_relu = false;
  /// None, one for all, or one for each column. Each holds a factor, and for bytes an offset.
  std::vector<std::uint64_t> scales = {};
  bool may_shift = false;  ///< Whether a scale can also ask for a shift of the sums.
};
Matrix finished(Matrix sums, Type type, const Finish& how);
float factor_in(std::uint64_t scale);

}  // namespace tilewright::npu
