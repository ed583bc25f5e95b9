#include "compiler/plan/fusion.h"

#include <algorithm>

#include "base/check.h"
#include "compiler/ir/reshapes.h"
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

/// The strides of a dense tensor whose axes lie in `order`, outermost first.
std::vector<Index> strides_in_order(const std::vector<Index>& shape,
                                    const std::vector<int>& order) {
  std::vector<Index> strides(shape.size());
  Index dense = 1;
  for (int i = count(order) - 1; i >= 0; --i) {
    strides[order[i]] = dense;
    dense = dense * shape[order[i]];
  }
  return strides;
}

/// Pads the storage to whole panels, and sets its strides. No strides describe every element of a
/// panel, but these give the right address wherever a view of panels may start.
void lay_out_in_panels(Storage& storage, const Panels& panels) {
  Index& depth = storage.shape.end()[-2];
  Index& columns = storage.shape.back();
  depth = ceil_div(depth, panels.depth_group) * panels.depth_group;
  columns = ceil_div(columns, panels.columns) * panels.columns;
  storage.strides = row_major_strides(storage.shape);
  storage.strides.end()[-2] = panels.columns;
  storage.strides.back() = depth;
}

/// Splits an address that mentions kProbe into its value at depth 0 and its stride along the depth.
Product::Factor along_probe(const Access& access, const Index& depth) {
  return {{access.buffer, substitute(access.address, kProbe, 0)},
          {{depth, slope(access.address, kProbe)}}};
}

}  // namespace

BufferId Fusion::temporary_of(ValueId value) const { return count(program.buffers) + value; }

Storage Fusion::storage_of(BufferId buffer) const {
  if (buffer >= count(program.buffers)) {
    const ValueId value = buffer - count(program.buffers);
    const Node& node = program.nodes[value];
    const std::vector<Index> shape = node.type.capacities();
    Storage storage{text("{}{}", node.op == Op::Window ? "window" : "temporary", value),
                    node.type.dtype,
                    shape,
                    row_major_strides(shape),
                    std::nullopt,
                    timeline.innermost_parallel(timeline[value].loops)};
    if (node.op == Op::Pack) lay_out_in_panels(storage, node.get<Panels>());
    // A reshape may address the elements by their place in row-major order.
    if (node.op == Op::Pack || timeline[value].reshaped || timeline[value].dense) return storage;
    if (node.op == Op::Window) {
      storage.strides = window_strides(program, value);
    } else if (addressing == Addressing::Free) {
      storage.strides = strides_in_order(shape, orders[value]);
    }
    return storage;
  }
  const Buffer& declared = program.buffers[buffer];
  Storage storage{declared.name,
                  declared.dtype,
                  declared.shape,
                  buffer < program.argument_count() ? layout.strides[buffer]
                                                    : row_major_strides(declared.shape),
                  declared.base,
                  timeline.innermost_parallel(declared.loops)};
  storage.kept = declared.kept;
  if (declared.panels) lay_out_in_panels(storage, *declared.panels);
  return storage;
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
  const Timeline::Copy* copy = fusion_.timeline.copy_of(value, now_);
  if (copy != nullptr && !at.flat && (stale || facts.cost >= kWorthKeeping)) {
    Element stored = at;
    for (int axis = 0; copy->transpose != nullptr && axis < count(at.position); ++axis)
      stored.position[axis] = at.position[copy->transpose->sources[axis]];
    return Found{access(copy->store->buffer, stored.shifted(copy->store->offsets)), now_};
  }
  // For a broadcast, go on to its operand, which takes a smaller temporary.
  if ((stale && op != Op::Arrange && op != Op::Strided) || facts.deep || op == Op::Window ||
      is_library_call(op))
    return materialise(value, at);
  return std::nullopt;
}

Locator::Found Locator::find(ValueId value, const Element& at) {
  if (const auto kept = find_kept(value, at)) return *kept;
  const Node& node = fusion_.program.nodes[value];
  if (node.op == Op::Load) return loaded(value, at);
  return is_layout(node.op) ? find(node.args[0], source_of(node, at)) : materialise(value, at);
}

Product::Factor Locator::find_factor(ValueId value, const Element& at, const Index& depth,
                                     bool may_split_depth) {
  const Node& node = fusion_.program.nodes[value];
  if (!may_split_depth || !is_layout(node.op) || find_kept(value, at))
    return along_probe(find(value, at).access, depth);
  if (node.op == Op::Reshape && !at.flat) {
    if (auto factor = find_through_merge(node, at, depth)) return std::move(*factor);
  }
  return find_factor(node.args[0], source_of(node, at), depth, true);
}

/// Where a reshape has merged several axes into the depth, each of them becomes a depth axis.
std::optional<Product::Factor> Locator::find_through_merge(const Node& reshape, const Element& at,
                                                           const Index& depth) {
  const std::vector<Index> from = fusion_.program.nodes[reshape.args[0]].type.capacities();
  const std::vector<Index> to = reshape.type.capacities();
  Element source{std::vector<Index>(from.size())};
  std::vector<int> merged;
  for (const AxisGroup& group : group_axes(from, to)) {
    if (group.from.size() == 1) {
      Index& position = source.position[group.from[0]];
      for (const int axis : group.to) position = position * to[axis] + at.position[axis];
    } else if (group.to.size() == 1 && at.position[group.to[0]] == index_of(kProbe) &&
               to[group.to[0]] == depth) {
      merged = group.from;
    } else {
      return std::nullopt;
    }
  }
  if (merged.empty()) return std::nullopt;
  Product::Factor whole;
  for (const int axis : merged) {
    Element probed = source;
    probed.position[axis] = index_of(kProbe);
    const Product::Factor part = find_factor(reshape.args[0], probed, from[axis], true);
    whole.access = part.access;
    for (const auto& [extent, stride] : part.depth) {
      if (!whole.depth.empty() && whole.depth.back().stride == extent * stride) {
        whole.depth.back() = {whole.depth.back().extent * extent, stride};
      } else {
        whole.depth.push_back({extent, stride});
      }
    }
  }
  return whole;
}

Product::Factor Locator::find_packed(ValueId value, const Element& at, const Index& depth) {
  const Node& node = fusion_.program.nodes[value];
  if (is_layout(node.op)) return find_packed(node.args[0], source_of(node, at), depth);
  Product::Factor factor =
      along_probe((node.op == Op::Load ? loaded(value, at) : materialise(value, at)).access, depth);
  factor.is_packed = true;
  return factor;
}

Element Locator::source_of(const Node& layout, const Element& at) const {
  if (layout.op == Op::Strided) {
    const auto& [sources, steps, offsets] = layout.get<Strided>();
    Element source{offsets};
    for (size_t axis = 0; axis < sources.size(); ++axis)
      source.position[sources[axis]] =
          source.position[sources[axis]] + at.position[axis] * steps[axis];
    return source;
  }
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
