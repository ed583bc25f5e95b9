// The cube's arithmetic: products, which use the same code as the CPU target, and the conversion of
// their sums to the dtype of the result.
#pragma once

#include "chip/cube/matrix.h"
#include "tilewright/npu/cube.h"

namespace tilewright::npu {

inline constexpr std::int64_t kSumBytes = 4;

/// The type in which the cube sums products of `operands`, or nothing if it cannot multiply them.
std::optional<Type> sum_type_for(Type operands);
/// Whether two operand types go together. They must be equal, except that the two kinds of FP8 mix.
bool can_multiply(Type left, Type right);

/// An operand of a product. A *line* is a row of the left one, or a column of the right one.
struct Factor {
  Matrix matrix;
  bool has_lines_as_rows;
  Encoding encoding = Encoding::Plain;  ///< If it is not that of the product's type.
};

/// Returns the m by n sums of a product of depth k. A sum is garbage if any element of either of
/// its two lines is.
Matrix multiply(Type type, Factor left, Factor right, std::int64_t m, std::int64_t n,
                std::int64_t k, ShortFloats rounding, int short_fraction_bits);
/// Adds another matrix of sums, or its only row to every row.
void add_to(Matrix& sums, const Matrix& addend, Type type);
/// Converts each element. It is garbage if any of its bytes was.
Matrix converted(const Matrix& matrix, Type from, Type to);
bool has_nan(const Matrix& matrix, Type type);

/// What is done to sums as they leave L0C: an optional ReLU, scaling, and conversion to `type`.
struct Finish {
  Type type;
  bool has_relu = false;
  /// No scale, one for all columns, or one for each. A scale is a 64-bit word that holds a factor,
  /// and for an 8-bit result also an offset.
  std::vector<std::uint64_t> scales = {};
  bool may_shift = false;  ///< Whether a scale can also ask for a shift of the sums.
};
Matrix finished(Matrix sums, Type type, const Finish& how);
/// The factor in a scale word. It is the float in the low 32 bits, cut to 10 bits of fraction.
float factor_in(std::uint64_t scale);

}  // namespace tilewright::npu
