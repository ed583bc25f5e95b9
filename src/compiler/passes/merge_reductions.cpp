#include <algorithm>
#include <map>
#include <set>

#include "compiler/ir/reshapes.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/rewrite.h"

namespace tilewright::passes {

using namespace ir;

namespace {

/// Merges two neighbouring axes of a value into one, by rebuilding the operations behind it down to
/// the loads. A plain Reshape would be simpler, but if any broadcast went into the value, it would
/// force the value into memory.
class AxisMerger {
 public:
  AxisMerger(Rewriter& edit, const Layout& layout) : edit_(edit), layout_(layout) {}

  /// Merges `axis` with the next. Gives nothing if some operand does not step through them as one.
  std::optional<ValueId> merge(ValueId value, int axis) {
    constexpr size_t kMostValues = 64;
    const auto [entry, is_new] = merged_.try_emplace({value, axis});
    if (is_new && merged_.size() <= kMostValues) entry->second = rebuild(value, axis);
    return entry->second;
  }

 private:
  std::optional<ValueId> rebuild(ValueId value, int axis) {
    Node node = edit_.node(value);
    if (node.type.extents() != node.type.capacities()) return std::nullopt;
    std::vector<Dim>& dims = node.type.dims;
    dims[axis] = Dim::full(dims[axis].capacity * dims[axis + 1].capacity);
    dims.erase(dims.begin() + axis + 1);
    if (node.op == Op::Load)
      return is_row_major(value) ? std::optional(edit_.reshape(value, dims)) : std::nullopt;
    if (node.op == Op::Reshape) {
      const auto groups =
          group_axes(edit_.type_of(node.args[0]).capacities(), node.type.capacities());
      const bool only_splits = std::ranges::all_of(
          groups, [](const AxisGroup& group) { return group.from.size() == 1; });
      return only_splits || is_row_major(node.args[0])
                 ? std::optional(edit_.reshape(node.args[0], dims))
                 : std::nullopt;
    }
    if (node.op == Op::Arrange) {
      std::vector<int>& sources = std::get<Arrange>(node.attributes).sources;
      const int inner = sources[axis];
      if (sources[axis + 1] != (inner == kNoAxis ? kNoAxis : inner + 1)) return std::nullopt;
      sources.erase(sources.begin() + axis + 1);
      if (inner == kNoAxis) return edit_.add(node.op, node.type, node.args, node.attributes);
      for (int& source : sources) source -= source > inner ? 1 : 0;
      axis = inner;
    } else if (!is_elementwise(node.op) && node.op != Op::Constant) {
      return std::nullopt;
    }
    for (ValueId& arg : node.args) {
      const std::optional<ValueId> merged = merge(arg, axis);
      if (!merged) return std::nullopt;
      arg = *merged;
    }
    return edit_.add(node.op, node.type, node.args, node.attributes);
  }

  [[nodiscard]] bool is_row_major(ValueId value) const {
    const Node node = edit_.node(value);
    if (node.op != Op::Load) return false;
    const BufferId buffer = node.get<Load>().buffer;
    return buffer >= edit_.program().argument_count() ||
           layout_.strides[buffer] == row_major_strides(node.type.capacities());
  }

  Rewriter& edit_;
  const Layout& layout_;
  std::map<std::pair<ValueId, int>, std::optional<ValueId>> merged_;
};

}  // namespace

Program merge_reductions(Program program, const Layout& layout) {
  const std::vector<int> uses = count_uses(program);
  const auto is_used_once = [&](ValueId value) {
    return value >= std::ssize(uses) || uses[value] == 1;
  };
  // `uses` does not cover the values that the rule adds. These are the added values that replace
  // one with several uses, and so must not be merged into a further reduction.
  std::set<ValueId> shared;
  const auto rule = [&](const Node& outer, Rewriter& edit) -> std::optional<ValueId> {
    if (outer.op != Op::Reduce) return std::nullopt;
    int axis = outer.get<Reduce>().axis;
    ValueId below = outer.args[0];
    // Only the dropping and adding of reduced axes may lie between the two.
    for (; axis != kNoAxis && is_used_once(below) && !shared.contains(below) &&
           edit.node(below).op == Op::Arrange;
         below = edit.node(below).args[0]) {
      const Node arrange = edit.node(below);
      std::vector<int> sources = arrange.get<Arrange>().sources;
      axis = sources[axis];
      std::erase(sources, kNoAxis);
      if (!std::ranges::is_sorted(sources) ||
          product(arrange.type.capacities()) != product(edit.type_of(arrange.args[0]).capacities()))
        return std::nullopt;
    }
    const Node inner = edit.node(below);
    if (axis == kNoAxis || inner.op != Op::Reduce || !is_used_once(below) ||
        shared.contains(below) || outer.type.extents() != outer.type.capacities())
      return std::nullopt;
    const auto& [combine, inner_axis, _] = inner.get<Reduce>();
    if (combine != outer.get<Reduce>().combine || std::abs(axis - inner_axis) != 1)
      return std::nullopt;
    axis = std::min(axis, inner_axis);
    const std::optional<ValueId> operand = AxisMerger(edit, layout).merge(inner.args[0], axis);
    if (!operand) return std::nullopt;
    Type type = edit.type_of(*operand);
    type.dims[axis] = Dim::full(1);
    const ValueId result = edit.reshape(
        edit.add(Op::Reduce, type, {*operand}, Reduce{combine, axis, 0}), outer.type.dims);
    if (uses[edit.current()] != 1) shared.insert(result);
    return result;
  };
  return remove_unused(Rewriter::run(std::move(program), rule));
}

}  // namespace tilewright::passes
