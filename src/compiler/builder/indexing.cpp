#include "compiler/builder/layout.h"
#include "tilewright/ops.h"

namespace tilewright {

std::vector<ir::Dim> indexed_dims(std::string_view operation, const Value& x, int axis,
                                  const Value& positions) {
  Draft& draft = Draft::of(x);
  const ir::Type type = draft.type_of(x);
  ir::Type result = draft.type_of(positions);
  if (!is(result.dtype, kIntegers) || result.rank() != type.rank()) {
    draft.fail(operation, "the index must be integers of the rank of {}, but it is {}",
               draft.describe(x), draft.describe(positions));
  }
  for (int i = 0; i < type.rank(); ++i) {
    if (i == axis) continue;
    ir::Dim& dim = result.dims[i];
    draft.require(1 - less(type.dims[i].capacity, dim.capacity),
                  text("{}: the index {} is larger than {} on axis {}", operation,
                       draft.describe(positions), draft.describe(x), i),
                  {dim.capacity, type.dims[i].capacity});
    dim.extent = min(dim.extent, type.dims[i].extent);
  }
  return result.dims;
}

Value positions_in(const Value& x, int axis) {
  Draft& draft = Draft::of(x);
  return draft.add(ir::Op::Iota, {DType::Int64, draft.type_of(x).dims}, {},
                   ir::Iota{0, checked_axis("positions_in", x, axis)});
}

Value gather(const Value& x, int axis, const Value& positions, std::string_view name) {
  axis = checked_axis(name, x, axis);
  return Draft::of(x).add(ir::Op::Gather, {x.dtype(), indexed_dims(name, x, axis, positions)},
                          std::array{x, positions}, ir::Indexed{axis, std::string(name)});
}

}  // namespace tilewright
