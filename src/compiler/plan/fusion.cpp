#include "compiler/plan/fusion.h"

#include <algorithm>

#include "base/check.h"
#include "tilewright/tensor_ref.h"

namespace tilewright::plan {
namespace {

using namespace ir;

/// The position in `from` of an element of `to`, if `to` only splits the axes of `from`.
std::optional<std::vector<Index>> undo_split(const std::vector<Index>& from,
                                             const std::vector<Index>& to,
                                             const std::vector<Index>& position) {
  std::vector<Index> source;
  size_t next = 0;
  for (const Index& size : from) {
    Index covered = 1;
    Index& index = source.emplace_back();
    for (; covered != size && next < to.size(); ++next) {
      covered = covered * to[next];
      index = index * to[next] + position[next];
    }
    if (covered != size) return std::nullopt;
  }
  return source;
}

/// At run time a window points either into its source or at a padded copy, so its strides are
/// symbols. An axis keeps a constant stride if a dense source and the copy agree on it.
std::vector<Index> window_strides(const Program& program, ValueId value) {
  const Node& window = program.nodes[value];
  const std::vector<Index> shape = window.type.capacities();
  std::vector<Index> strides = row_major_strides(shape);
  const std::vector<Index> source =
      row_major_strides(program.nodes[window.args[0]].type.capacities());
  for (int axis = 0; axis < count(shape); ++axis) {
    if (shape[axis] != 1 && strides[axis] != source[axis])
      strides[axis] = index_of({Symbol::Kind::Pitch, value * kMaxRank + axis});
  }
  return strides;
}

}  // namespace

BufferId Fusion::temporary_of(ValueId value) const { return count(program.buffers) + value; }

Storage Fusion::storage_of(BufferId buffer) const {
  if (buffer >= count(program.buffers)) {
    const ValueId value = buffer - count(program.buffers);
    const Node& node = program.nodes[value];
    const std::vector<Index> shape = node.type.capacities();
    const bool is_window = node.op == Op::Window;
    return {text("{}{}", is_window ? "window" : "temporary", value),
            node.type.dtype,
            shape,
            is_window && !timeline[value].reshaped ? window_strides(program, value)
                                                   : row_major_strides(shape),
            std::nullopt,
            timeline.innermost_parallel(timeline[value].loops)};
  }
  const Buffer& declared = program.buffers[buffer];
  return {declared.name,
          declared.dtype,
          declared.shape,
          buffer < program.argument_count() ? layout.strides[buffer]
                                            : row_major_strides(declared.shape),
          declared.base,
          timeline.innermost_parallel(declared.loops)};
}

AxisSet Element::axes() const {
  AxisSet found = 0;
  for (const Index& index : position) found |= axes_in(index);
  return found;
}

Element Element::shifted(const std::vector<Index>& offsets) const {
  Element result = *this;
  std::ranges::transform(position, offsets, result.position.begin(), std::plus());
  return result;
}

Access Locator::access(BufferId buffer, const Element& at) const {
  return {buffer, at.flat ? at.position[0] : fusion_.storage_of(buffer).address_of(at.position)};
}

Locator::Found Locator::materialise(ValueId value, const Element& at) {
  if (!fusion_.materialised.contains(value)) to_materialise.insert(value);
  return {access(fusion_.temporary_of(value), at), kNever};
}

Locator::Found Locator::loaded(ValueId load, const Element& at) const {
  return {access(fusion_.program.nodes[load].get<Load>().buffer, at),
          fusion_.timeline[load].defined};
}

std::optional<Locator::Found> Locator::find_kept(ValueId value, const Element& at) {
  const Timeline::Facts& facts = fusion_.timeline[value];
  const Op op = fusion_.program.nodes[value].op;
  if (fusion_.materialised.contains(value) || (at.flat && !facts.dense))
    return materialise(value, at);
  // A value is stale if a store has overwritten its inputs since it was defined. If that store
  // came before the definition, it is an operand that is stale, and we meet that later.
  const bool stale = facts.defined < facts.expires && facts.expires < now_;
  const Store* copy = fusion_.timeline.copy_of(value, now_);
  if (copy != nullptr && !at.flat && (stale || facts.cost >= kWorthKeeping)) {
    return Found{access(copy->buffer, at.shifted(copy->offsets)), now_};
  }
  // For a broadcast, go on to its operand, which takes a smaller temporary.
  if ((stale && op != Op::Arrange) || facts.deep || op == Op::Window || is_library_call(op))
    return materialise(value, at);
  return std::nullopt;
}

Locator::Found Locator::find(ValueId value, const Element& at) {
  if (const auto kept = find_kept(value, at)) return *kept;
  const Node& node = fusion_.program.nodes[value];
  if (node.op == Op::Load) return loaded(value, at);
  return is_layout(node.op) ? find(node.args[0], source_of(node, at)) : materialise(value, at);
}

Element Locator::source_of(const Node& layout, const Element& at) const {
  if (layout.op == Op::View) return at.shifted(layout.get<View>().offsets);
  const Type& operand = fusion_.program.nodes[layout.args[0]].type;
  if (layout.op == Op::Arrange) {
    Element source{std::vector<Index>(operand.rank())};
    const auto& sources = layout.get<Arrange>().sources;
    for (size_t axis = 0; axis < sources.size(); ++axis) {
      if (sources[axis] != kNoAxis) source.position[sources[axis]] = at.position[axis];
    }
    return source;
  }
  if (at.flat) return at;
  const std::vector<Index> shape = layout.type.capacities();
  if (auto position = undo_split(operand.capacities(), shape, at.position)) return {*position};
  return {{dot(at.position, row_major_strides(shape))}, true};
}

}  // namespace tilewright::plan
