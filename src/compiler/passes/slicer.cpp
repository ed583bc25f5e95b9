#include "compiler/passes/slicer.h"

#include "base/check.h"
#include "compiler/passes/boxes.h"

namespace tilewright::passes {

using namespace ir;

namespace {

/// The part of a masked axis that is still computed is rounded outward. It starts at a multiple of
/// `kStartStep`, because a view of a Pack must start at a whole panel. It ends at a multiple of
/// `kEndStep`, which makes whole vectors, and whole depth groups for any float dtype.
constexpr std::int64_t kStartStep = 64;
constexpr std::int64_t kEndStep = 32;

/// The filler that does not affect this reduction's result, so that it can be skipped.
std::optional<Filler> identity_filler(const Node& reduction) {
  const Op combine = reduction.get<Reduce>().combine;
  if (!is(reduction.type.dtype, kFloats)) return std::nullopt;
  if (combine == Op::Add) return Filler::Zero;
  return combine == Op::Maximum ? std::optional(Filler::MinusInfinity) : std::nullopt;
}

}  // namespace

std::optional<Panels> panels_of(const Program& program, ValueId value) {
  const Node* node = &program.nodes[value];
  while (node->op == Op::View || node->op == Op::Arrange) node = &program.nodes[node->args[0]];
  if (node->op == Op::Load) return program.buffers[node->get<Load>().buffer].panels;
  return node->op == Op::Pack ? std::optional(node->get<Panels>()) : std::nullopt;
}

ValueId Slicer::slice(ValueId value, const Box& box) {
  if (box == Box::whole(edit_.type_of(value))) return value;
  if (const auto known = slices_.find({value, box}); known != slices_.end()) return known->second;
  const bool moves = edit_.node(value).op == Op::Constant || moves_(value);
  const std::optional<ValueId> part = moves ? recompute(value, box) : std::nullopt;
  return slices_[{value, box}] = part ? *part : edit_.view(value, box);
}

std::optional<ValueId> Slicer::recompute(ValueId value, const Box& box) {
  Node node = edit_.node(value);
  if (node.op == Op::Matmul) return slice_matmul(value, box);
  if (node.op == Op::Concat) return slice_concat(node, box);
  if (auto* iota = std::get_if<Iota>(&node.attributes)) {
    if (iota->axis != kNoAxis) iota->start = iota->start + box.offsets[iota->axis];
  } else if (node.op == Op::Reduce && node.get<Reduce>().chunk == 0) {
    node.args[0] = slice(
        node.args[0], unmasked(node.args[0], box, node.get<Reduce>().axis, identity_filler(node)));
  } else if (node.op != Op::Constant) {
    const std::optional<Box> source = source_box(edit_.program(), node, box);
    if (!source) return std::nullopt;
    for (ValueId& arg : node.args) arg = slice(arg, *source);
    if (node.op == Op::View) return node.args[0];
    if (node.op == Op::Reshape) return edit_.reshape(node.args[0], box.dims);
  }
  return edit_.add(node.op, {node.type.dtype, box.dims}, node.args, node.attributes);
}

/// Gives nothing unless the box lies within one piece.
std::optional<ValueId> Slicer::slice_concat(const Node& concat, const Box& box) {
  const int axis = concat.get<Concat>().axis;
  Box within = box;
  for (const ValueId piece : concat.args) {
    Index& offset = within.offsets[axis];
    const Index length = edit_.type_of(piece).dims[axis].capacity;
    const Index& extent = box.dims[axis].extent;
    const bool ends_within = provably_at_most(extent, length - offset) ||
                             provably_at_most(extent, length - edit_.upper_bound_of(offset));
    if (provably_at_most(0, offset) && ends_within) return slice(piece, within);
    offset = offset - length;
  }
  return std::nullopt;
}

ValueId Slicer::slice_matmul(ValueId value, const Box& box) {
  const Node matmul = edit_.node(value);
  const int rank = matmul.type.rank();
  const auto zero = is(matmul.type.dtype, kFloats) ? std::optional(Filler::Zero) : std::nullopt;
  const Box left = unmasked(matmul.args[0], box, rank - 1, zero);
  Box right = box;
  right.offsets[rank - 2] = left.offsets[rank - 1];
  right.dims[rank - 2] = left.dims[rank - 1];
  const std::vector args{slice(matmul.args[0], left), right_operands_
                                                          ? right_operands_(value, right)
                                                          : slice(matmul.args[1], right)};
  const std::optional<Panels> panels = panels_of(edit_.program(), args[1]);
  return edit_.add(Op::Matmul, {matmul.type.dtype, box.dims}, args,
                   panels ? Attributes(*panels) : Attributes());
}

Box Slicer::unmasked(ValueId operand, Box box, int axis, std::optional<Filler> filler) {
  box.offsets[axis] = 0;
  box.dims[axis] = edit_.type_of(operand).dims[axis];
  if (!filler) return box;
  const auto [first, last] = find_band(edit_.program(), operand, box, axis, *filler);
  Index& extent = box.dims[axis].extent;
  // At least one element stays, so that a row that is wholly masked still gives its NaN.
  const Index start = first ? max(min(*first, extent - 1), 0) / kStartStep * kStartStep : 0;
  if (last) extent = min(ceil_div(max(*last, start + 1), kEndStep) * kEndStep, extent);
  box.offsets[axis] = start;
  extent = extent - start;
  return box;
}

}  // namespace tilewright::passes
