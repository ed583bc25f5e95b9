// What stays in cache, what is fetched ahead, and what bypasses the caches.
#include <algorithm>

#include "base/check.h"
#include "targets/cpu/costs.h"
#include "targets/cpu/schedule.h"

namespace tilewright::cpu {
namespace {

using ir::Op;

bool can_hold(const Plan& plan, const Schedule& schedule, int index, DType dtype) {
  const Nest& nest = schedule.nest;
  const Output& output = nest.outputs[index];
  return plan.buffers.at(output.buffer).dtype == dtype && nest.is_per_point(output) &&
         slope(output.address, schedule.lane_axis().symbol) == 1 && schedule.only_writes(index);
}

Index bytes_moved(const Nest& nest, const Schedule& schedule) {
  Index bytes;
  for (ExprId id = 0; id < count(nest.exprs); ++id) {
    const Expr& expr = nest.exprs[id];
    if (expr.op == Op::Load && !schedule.packed.contains(id))
      bytes = bytes + nest.volume(expr.axes) * bytes_of(expr.dtype);
  }
  for (const Output& output : nest.outputs) {
    bytes = bytes + nest.volume(axes_in(output.address)) * bytes_of(nest.exprs[output.value].dtype);
  }
  return bytes;
}

Index cycles_of(const Nest& nest, const tiling::Platform& platform, const Schedule& schedule) {
  Index step = Costs(schedule.nest, schedule.lane_axis(), platform).of_step();
  // With few rows, a product waits for memory.
  for (const Product& product : nest.products)
    step = step + product.depth * (estimate(nest.outer.end()[-2]) <= 4 ? 4 : 1);
  return nest.volume(nest.all_axes()) * step / (2 * fewest_lanes(platform)) +
         bytes_moved(nest, schedule) / 32;
}

/// Whether an output may bypass the caches. That gains only if it is written in whole cache lines,
/// which the nest does not also read.
bool may_stream(const Schedule& schedule, int index) {
  const Output& output = schedule.nest.outputs[index];
  const Axis& lanes = schedule.lane_axis();
  const bool in_long_runs =
      slope(output.address, lanes.symbol) == 1 && estimate(lanes) >= 256 &&
      (schedule.traversal == Traversal::AlongRows ||
       (schedule.traversal == Traversal::Map && estimate(schedule.tiles.back()) >= 256));
  return in_long_runs && schedule.only_writes(index);
}

}  // namespace

void keep_costly_exprs(const Plan& plan, const tiling::Platform& platform, Schedule& schedule) {
  const Nest& nest = schedule.nest;
  std::int64_t room = 2 * platform.local_bytes;
  const auto try_to_keep = [&](ExprId id, int sweep) {
    const DType dtype = nest.exprs[id].dtype;
    // A value that is itself an output is best kept there, as it then needs no further store.
    const int own = static_cast<int>(std::ranges::find(nest.outputs, id, &Output::value) -
                                     nest.outputs.begin());
    if (own < count(nest.outputs) && can_hold(plan, schedule, own, dtype)) {
      schedule.kept[id] = {sweep, own};
      return true;
    }
    const std::int64_t bytes = nest.reduced->capacity.constant().value_or(0) *
                               bytes_of(dtype == DType::Bool ? schedule.mask : computed_as(dtype)) *
                               (schedule.traversal == Traversal::AcrossRows ? schedule.lanes : 1);
    if (schedule.traversal != Traversal::Columns && bytes > 0 && bytes <= room) {
      room -= bytes;
      schedule.kept[id] = {sweep, std::nullopt};
    }
    for (int output = 0; output < count(nest.outputs); ++output) {
      if (can_hold(plan, schedule, output, dtype))
        schedule.kept.try_emplace(id, Keeping{sweep, output});
    }
    return schedule.kept.contains(id);
  };
  const Costs costs(nest, schedule.lane_axis(), platform);
  choose_kept_exprs(
      nest,
      [&](ExprId id) {
        const bool is_staged = schedule.staging && schedule.staging->loads.contains(id);
        return is_staged || shuffled_stride(nest.exprs[id], schedule.lane_axis()) != 0
                   ? 1
                   : costs.of_expr(nest.exprs[id]);
      },
      try_to_keep);
}

void plan_memory_traffic(const tiling::Platform& platform, Schedule& schedule) {
  const Nest& nest = schedule.nest;
  schedule.cycles = cycles_of(nest, platform, schedule);
  schedule.most_cycles = cycles_of(nest.at_capacity(), platform, schedule);
  const bool may_be_large =
      !provably_at_most(bytes_moved(nest.at_capacity(), schedule), platform.shared_bytes);
  for (int i = 0; i < count(nest.outputs); ++i) {
    schedule.streams.push_back(may_be_large && nest.products.empty() && may_stream(schedule, i)
                                   ? less(platform.shared_bytes, bytes_moved(nest, schedule))
                                   : 0);
  }
  for (ExprId id = 0; nest.reduced && count_sweeps(nest) == 1 && id < count(nest.exprs); ++id) {
    const Expr& expr = nest.exprs[id];
    if (expr.op == Op::Load && bytes_of(expr.dtype) == 1 && expr.axes == nest.all_axes() &&
        schedule.traversal != Traversal::Columns &&
        slope(expr.address, schedule.lane_axis().symbol) == 1 && schedule.mask != DType::Int8)
      schedule.streamed_bytes.push_back(id);
  }
  if (schedule.traversal != Traversal::AlongRows || count_sweeps(nest) == 1) return;
  // If the stores bypass the caches, prefetch in their sweep, so that reads and writes of memory
  // overlap.
  if (std::ranges::count(schedule.streams, 1) > 0) schedule.prefetching_sweep = nest.stages();
  if (schedule.postponed) schedule.prefetching_sweep = nest.stages() - 1;
  for (ExprId id = 0; id < count(nest.exprs); ++id) {
    const Expr& expr = nest.exprs[id];
    const bool is_row = (expr.axes & nest.outer.back().bit()) != 0 &&
                        slope(expr.address, nest.reduced->symbol) == 1;
    if (expr.op == Op::Load && is_row &&
        estimate(*nest.reduced) * bytes_of(expr.dtype) <= 2 * platform.local_bytes) {
      schedule.prefetched.push_back(id);
    }
  }
}

}  // namespace tilewright::cpu
