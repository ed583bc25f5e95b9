// Library calls and windows work on memory, so lowering them is only a matter of finding it.
#include <algorithm>

#include "base/check.h"
#include "compiler/plan/lower.h"

namespace tilewright::plan {

using namespace ir;

namespace {

/// For an access that has kProbe in one coordinate: gives that coordinate's stride, and sets it to
/// 0.
Index take_stride(Access& access) {
  Index stride = slope(access.address, kProbe);
  access.address = substitute(access.address, kProbe, 0);
  return stride;
}

int axis_of(const Node& node) {
  if (node.op == Op::Scan) return node.get<Reduce>().axis;
  return node.op == Op::Sort ? node.get<Sort>().axis : node.get<Indexed>().axis;
}

/// Scans and sorts run along their own axis. The others take the last one that needs a loop.
int line_axis_of(const Node& node) {
  if (node.op == Op::Scan || node.op == Op::Sort) return axis_of(node);
  int axis = node.type.rank() - 1;
  while (axis > 0 && node.type.dims[axis].extent == 1) --axis;
  return axis;
}

/// A Pack runs once for each matrix and each run of `kPackedColumns` columns, along the depth.
LibraryCall lower_pack(const Fusion& fusion, const Effect& effect, Locator& locator) {
  const Node& node = fusion.program.nodes[effect.store.value];
  LibraryCall pack;
  pack.node = node;
  Element at;
  for (int id = 0; id < node.type.rank(); ++id) {
    const auto& [capacity, extent] = node.type.dims[id];
    const Axis own{{Symbol::Kind::Axis, id}, extent, capacity};
    if (id == node.type.rank() - 1) {
      pack.outer.push_back(
          {own.symbol, ceil_div(extent, kPackedColumns), ceil_div(capacity, kPackedColumns)});
      pack.limit = extent;
      at.position.push_back(own.position() * kPackedColumns + index_of(kProbe));
    } else {
      (id == node.type.rank() - 2 ? pack.line : pack.outer.emplace_back()) = own;
      at.position.push_back(own.position());
    }
  }
  pack.to = {effect.store.buffer, fusion.storage_of(effect.store.buffer).address_of(at.position)};
  take_stride(pack.to);
  pack.from = locator.find(node.args[0], at).access;
  pack.indexed_stride = take_stride(pack.from);
  return pack;
}

LibraryCall lower_exchange(const Fusion& fusion, const Effect& effect, Locator& locator) {
  LibraryCall exchange;
  exchange.node = fusion.program.nodes[effect.store.value];
  const auto& [capacity, extent] = fusion.program.nodes[exchange.node.args[0]].type.dims[0];
  exchange.line = {{Symbol::Kind::Axis, 0}, extent, capacity};
  exchange.to = {effect.store.buffer, 0};
  Element at;
  at.position = {exchange.line.position()};
  exchange.from = locator.find(exchange.node.args[0], at).access;
  return exchange;
}

}  // namespace

std::optional<LibraryCall> lower_library_call(const Fusion& fusion, const Effect& effect,
                                              Locator& locator) {
  const Node& node = fusion.program.nodes[effect.store.value];
  if (node.op == Op::Pack) return lower_pack(fusion, effect, locator);
  if (node.op == Op::Exchange) return lower_exchange(fusion, effect, locator);
  const int axis = axis_of(node);
  LibraryCall library_call;
  library_call.node = node;
  Element at;
  for (int id = 0; id < node.type.rank(); ++id) {
    const Axis own{
        {Symbol::Kind::Axis, id}, node.type.dims[id].extent, node.type.dims[id].capacity};
    at.position.push_back(own.position());
    if (id == line_axis_of(node)) {
      library_call.line = own;
    } else if (own.extent == 1) {
      at.position.back() = 0;
    } else {
      library_call.outer.push_back(own);
      library_call.ordered |= node.op == Op::Scatter && id == axis;
    }
  }
  Element indexed = at;
  indexed.position[axis] = index_of(kProbe);

  const Storage target = fusion.storage_of(effect.store.buffer);
  library_call.to = {
      effect.store.buffer,
      target.address_of(
          (node.op == Op::Scatter ? indexed : at).shifted(effect.store.offsets).position)};
  library_call.from = locator.find(node.args[0], node.op == Op::Gather ? indexed : at).access;
  library_call.limit = node.op == Op::Scatter
                           ? target.shape[axis]
                           : fusion.program.nodes[node.args[0]].type.dims[axis].extent;
  if (node.args.size() == 2) {
    library_call.positions = locator.find(node.args[1], at).access;
    library_call.indexed_stride =
        take_stride(node.op == Op::Scatter ? library_call.to : library_call.from);
  }
  const auto is_overwritten = [&](const Access& read) {
    return fusion.layout.may_alias(read.buffer, library_call.to.buffer);
  };
  if (is_overwritten(library_call.from) ||
      (library_call.positions && is_overwritten(*library_call.positions)))
    return std::nullopt;
  return library_call;
}

Window lower_window(const Fusion& fusion, const Effect& effect, Locator& locator) {
  const Node& node = fusion.program.nodes[effect.store.value];
  const std::vector<Index>& offsets = node.get<View>().offsets;
  const std::vector<Index> available = fusion.program.nodes[node.args[0]].type.extents();
  const Storage own = fusion.storage_of(effect.store.buffer);

  Element at;
  for (int id = 0; id < node.type.rank(); ++id)
    at.position.push_back(index_of({Symbol::Kind::Axis, id}) + offsets[id]);
  Window window{effect.store.buffer, locator.find(node.args[0], at).access, {}, 1};
  bool can_point = fusion.timeline.next_write(window.source.buffer, effect.time) == kNever;
  for (int id = 0; id < node.type.rank(); ++id) {
    const Index stride = slope(window.source.address, {Symbol::Kind::Axis, id});
    window.source.address = substitute(window.source.address, {Symbol::Kind::Axis, id}, 0);
    const Index& extent = node.type.dims[id].extent;
    window.axes.push_back({extent, -offsets[id], available[id] - offsets[id], stride});
    window.points_at_source =
        min(window.points_at_source,
            (1 - less(offsets[id], 0)) * (1 - less(available[id] - offsets[id], extent)));
    can_point &= own.shape[id] == 1 || own.strides[id] == stride || is_pitch(own.strides[id]);
  }
  if (!can_point) window.points_at_source = 0;
  return window;
}

}  // namespace tilewright::plan
