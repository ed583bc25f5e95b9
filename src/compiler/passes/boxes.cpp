#include "compiler/passes/boxes.h"

#include <algorithm>

#include "base/check.h"
#include "compiler/ir/reshapes.h"

namespace tilewright::passes {

using namespace ir;

namespace {

constexpr std::int64_t kUsualDynamicSize = 512;

/// Sets the axes `group.from` of `source` to the elements that the axes `group.to` of `box` cover.
/// Returns false unless those elements are one contiguous run in row-major order, and that run is a
/// box in the operand too. Such a box has single positions, then one range, then whole axes.
bool map_group(const AxisGroup& group, const Type& from, const Type& to, const Box& box,
               Box& source) {
  if (group.from.empty() || group.to.empty()) return false;
  const auto is_whole = [&](int axis) {
    return box.offsets[axis] == 0 && box.dims[axis] == to.dims[axis];
  };
  if (std::ranges::all_of(group.to, is_whole)) return true;
  Index start;
  Dim run = Dim::full(1);
  for (const int axis : group.to) {
    if (run != Dim::full(1) && !is_whole(axis)) return false;
    start = start * to.dims[axis].capacity + box.offsets[axis];
    run = {run.capacity * box.dims[axis].capacity, run.extent * box.dims[axis].extent};
  }
  for (int i = count(group.from) - 1; i > 0; --i) {
    const int axis = group.from[i];
    const Index& size = from.dims[axis].capacity;
    if (run == Dim::full(1)) {
      source.offsets[axis] = start % size;
      source.dims[axis] = run;
    } else if (start % size == 0 && run.capacity % size == 0 && run.extent % size == 0) {
      run = {run.capacity / size, run.extent / size};
    } else {
      return false;
    }
    start = start / size;
  }
  source.offsets[group.from[0]] = start;
  source.dims[group.from[0]] = run;
  return true;
}

}  // namespace

std::optional<Box> source_box(const Program& program, const Node& node, const Box& box) {
  if (is_elementwise(node.op)) return box;
  if (node.op == Op::View) {
    Box source = box;
    std::ranges::transform(box.offsets, node.get<View>().offsets, source.offsets.begin(),
                           std::plus());
    return source;
  }
  if (node.op != Op::Arrange && node.op != Op::Reshape) return std::nullopt;
  const Type& operand = program.nodes[node.args[0]].type;
  Box source = Box::whole(operand);
  if (node.op == Op::Reshape) {
    for (const AxisGroup& group : group_axes(operand.capacities(), node.type.capacities())) {
      if (!map_group(group, operand, node.type, box, source)) return std::nullopt;
    }
    return source;
  }
  for (int axis = 0; axis < node.type.rank(); ++axis) {
    if (const int from = node.get<Arrange>().sources[axis]; from != kNoAxis) {
      source.offsets[from] = box.offsets[axis];
      source.dims[from] = box.dims[axis];
    }
  }
  return source;
}

std::optional<int> source_axis(const Program& program, const Node& node, int axis) {
  if (is_elementwise(node.op) || node.op == Op::View) return axis;
  if (node.op == Op::Arrange) return node.get<Arrange>().sources[axis];
  if (node.op != Op::Reshape) return std::nullopt;
  for (const auto& [from, to] :
       group_axes(program.nodes[node.args[0]].type.capacities(), node.type.capacities())) {
    if (to == std::vector{axis} && from.size() == 1) return from[0];
  }
  return std::nullopt;
}

void take_step(Box& box, int axis, const Index& counter, const Index& size) {
  const auto [capacity, extent] = box.dims[axis];
  if (provably_at_most(capacity, size)) return;
  box.offsets[axis] = box.offsets[axis] + counter * size;
  box.dims[axis] = {size == 1 ? 1 : min(capacity, size),
                    extent % size == 0 ? size : min(extent - counter * size, size)};
}

std::int64_t guess(const Index& size) {
  return evaluate(size, [](Symbol) { return kUsualDynamicSize; });
}

double guess_elements(const Type& type) {
  return magnitude(product(type.capacities()), [](Symbol) { return double{kUsualDynamicSize}; });
}

}  // namespace tilewright::passes
