#include <algorithm>

#include "base/check.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/rewrite.h"

namespace tilewright::passes {

using namespace ir;

namespace {

/// Unpacking takes a shift, a mask, a cast and an offset, with views between them.
constexpr int kMostWidenedSteps = 12;

/// An INT32 that equals a narrower integer, with the least and the greatest that it can be.
struct Widened {
  ValueId value;
  Wide least;
  Wide most;
};

bool is_byte(DType dtype) { return is(dtype, kIntegers) && bytes_of(dtype) == 1; }

/// Returns the byte `value` as INT32. Up to `steps` of the operations that compute it are redone in
/// INT32, so that the cast comes before them. An operation that might wrap as a byte is not redone,
/// since in INT32 it would give another result.
Widened widen(Rewriter& edit, ValueId value, int steps) {
  const Node node = edit.node(value);
  const Type wide{DType::Int32, node.type.dims};
  const Wide lowest = lowest_of(node.type.dtype);
  const Wide highest = highest_of(node.type.dtype);
  if (steps > 0 && (node.op == Op::Arrange || node.op == Op::Reshape || node.op == Op::View)) {
    const auto [operand, least, most] = widen(edit, node.args[0], steps - 1);
    return {edit.add(node.op, wide, {operand}, node.attributes), least, most};
  }
  const auto constant = node.args.size() == 2 ? edit.constant(node.args[1]) : std::nullopt;
  const bool is_step = constant ? is_primitive(node.op)
                                : node.op == Op::Cast && is_byte(edit.type_of(node.args[0]).dtype);
  if (steps > 0 && is_step) {
    const auto [operand, least, most] = widen(edit, node.args[0], steps - 1);
    const Wide number = constant ? constant->integer() : 0;
    std::optional<std::pair<Wide, Wide>> range;
    if (node.op == Op::Cast || node.op == Op::Add) range = {least + number, most + number};
    if (node.op == Op::Sub) range = {least - number, most - number};
    if (node.op == Op::And && number >= 0) range = {0, number};
    if (node.op == Op::ShiftRight && number >= 0 && number < 8)
      range = {least >> number, most >> number};
    if (range && range->first >= lowest && range->second <= highest) {
      if (!constant) return {operand, least, most};
      const ValueId other =
          edit.add(Op::Constant, wide, {}, Scalar::from_integer(DType::Int32, number));
      return {edit.add(node.op, wide, {operand, other}), range->first, range->second};
    }
  }
  return {edit.add(Op::Cast, wide, {value}, Cast{}), lowest, highest};
}

}  // namespace

Program widen_bytes(Program program) {
  return remove_unused(Rewriter::run(
      std::move(program), [](const Node& node, Rewriter& edit) -> std::optional<ValueId> {
        if (node.op != Op::Cast || computed_as(node.type.dtype) != DType::Float32 ||
            !is_byte(edit.type_of(node.args[0]).dtype))
          return std::nullopt;
        return edit.add(Op::Cast, node.type, {widen(edit, node.args[0], kMostWidenedSteps).value},
                        node.attributes);
      }));
}

}  // namespace tilewright::passes
