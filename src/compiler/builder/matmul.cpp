#include <bit>

#include "compiler/builder/layout.h"
#include "tilewright/ops.h"

namespace tilewright {
namespace {

/// An FP32's sign, its exponent and the first ten bits of its fraction.
constexpr std::uint32_t kTopTenBits = 0xFFFFE000;

Value masked(const Value& bits, std::uint32_t mask) {
  return elementwise("bitwise_and", {bits, mask});
}

/// Rounds an FP32 operand to ten bits of fraction, as the chip can before it multiplies.
Value shortened(const Value& x, CastMode mode) {
  if (mode == CastMode::None || x.dtype() != DType::Float32) return x;
  if (mode != CastMode::Rint && mode != CastMode::Round)
    Draft::of(x).fail("matmul", "the operands can be rounded only to nearest");
  const Value bits = reinterpret(Draft::as_copy(x), DType::UInt32);
  const Operand tie = mode == CastMode::Rint
                          ? Operand(masked(elementwise("bitwise_right_shift", {bits, 13}), 1))
                          : Operand(1);
  const Value is_nan = elementwise("isnan", {x});
  return where(is_nan, x, reinterpret(masked(bits + 0xFFF + tie, kTopTenBits), DType::Float32));
}

Value prepared(const Value& x, bool is_transposed, CastMode rounding) {
  const Value rounded = shortened(x, rounding);
  return is_transposed && x.rank() > 1 ? transpose(rounded, -1, -2) : rounded;
}

Value epilogue(Value product, const MatmulOptions& options) {
  if (options.bias) product = product + cast(*options.bias, product.dtype());
  const DType wide = product.dtype() == DType::Float64 ? DType::Float64 : DType::Float32;
  if (options.column_scales) {
    if (!is(options.column_scales->dtype(), kIntegers)) {
      Draft::of(product).fail(
          "matmul",
          "the columns' scales must be integers that hold the bits of an FP32, but they are {}",
          Draft::of(product).describe(*options.column_scales));
    }
    const Value bits = masked(cast(*options.column_scales, DType::UInt32), kTopTenBits);
    product = cast(product, wide);
    product = product * cast(reinterpret(bits, DType::Float32), wide);
  } else if (options.scale) {
    product = cast(product, wide) *
              std::bit_cast<float>(std::bit_cast<std::uint32_t>(*options.scale) & kTopTenBits);
  }
  return options.relu ? elementwise("relu", {product}) : product;
}

}  // namespace

Value matmul(const Value& a, const Value& b, DType dtype, const MatmulOptions& options) {
  const Value left = prepared(a, options.transpose_a, options.rounding);
  const Value right = prepared(b, options.transpose_b, options.rounding);
  return to_nearest(epilogue(matmul(left, right), options), dtype);
}

Value matmul(const Value& a, const Value& b) {
  Draft& draft = Draft::of(a);
  const std::string what =
      text("matmul: cannot multiply {} by {}", draft.describe(a), draft.describe(b));
  const auto refuse = [&](std::string_view why) {
    return UserError(draft.location(), text("{}: {}", what, why));
  };
  const DType dtype = a.dtype();
  const int rank = a.rank();
  if (draft.type_of(b).dtype != dtype || !(is(dtype, kFloats) || dtype == DType::Int8))
    throw refuse("they must have one dtype, a float or INT8");
  if (rank < 2 || b.rank() != rank) throw refuse("they must have one rank, of at least 2");

  Shape left = a.shape();
  Shape right = b.shape();
  const std::string depths = text("the left has {} columns, and the right {} rows",
                                  draft.describe(left[rank - 1]), draft.describe(right[rank - 2]));
  if (!draft.unify(left[rank - 1], right[rank - 2], what)) throw refuse(depths);
  for (int axis = 0; axis < rank - 2; ++axis) {
    if (left[axis] == 1) left[axis] = right[axis];
    if (right[axis] == 1) right[axis] = left[axis];
    if (!draft.unify(left[axis], right[axis], what))
      throw refuse("their leading axes do not broadcast");
  }

  std::array operands{expand(a, left), expand(b, right)};
  std::vector<ir::Dim> rows = draft.type_of(operands[0]).dims;
  std::vector<ir::Dim> columns = draft.type_of(operands[1]).dims;
  rows[rank - 1].extent = columns[rank - 2].extent =
      min(rows[rank - 1].extent, columns[rank - 2].extent);
  operands = {crop(operands[0], rows, Shape(rank)), crop(operands[1], columns, Shape(rank))};

  ir::Type result{dtype == DType::Int8 ? DType::Int32 : computed_as(dtype), rows};
  for (int axis = 0; axis < rank - 2; ++axis)
    result.dims[axis].extent = min(rows[axis].extent, columns[axis].extent);
  result.dims.back() = columns.back();
  return draft.add(ir::Op::Matmul, result, operands);
}

}  // namespace tilewright
