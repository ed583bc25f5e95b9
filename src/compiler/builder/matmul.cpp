#include "compiler/builder/layout.h"
#include "tilewright/ops.h"

namespace tilewright {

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
