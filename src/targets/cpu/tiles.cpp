// How much of a nest one task covers.
#include <algorithm>

#include "base/check.h"
#include "base/integers.h"
#include "targets/cpu/costs.h"
#include "targets/cpu/schedule.h"
#include "tiling/tiling.h"

namespace tilewright::cpu {
namespace {

using ir::Op;

/// Tasks are small, so that any number of threads can share them evenly.
constexpr std::int64_t kTaskElements = 4096;
/// A transposed tile has long runs on the side that the lanes follow, and whole lines on the other.
constexpr std::int64_t kTransposedRun = 256;
constexpr std::int64_t kTransposedLines = 32;
/// The tiles are on the stack.
constexpr std::int64_t kMostStagedBytes = 192 << 10;

/// The outer axis along which an access that is strided for the lanes is dense: a transpose.
std::optional<int> transposed_axis(Nest& nest) {
  for (const Index* address : nest.addresses()) {
    if (std::abs(estimate(slope(*address, nest.outer.back().symbol))) < kMostStreams) continue;
    for (int i = 0; i + 1 < count(nest.outer); ++i) {
      if (slope(*address, nest.outer[i].symbol) == 1) return i;
    }
  }
  return std::nullopt;
}

void stage(const Axis& axis, std::int64_t lines, std::int64_t run, Schedule& schedule) {
  const Nest& nest = schedule.nest;
  Staging staging{axis, lines};
  std::int64_t room = kMostStagedBytes;
  const auto takes = [&](const Index& address, DType dtype) {
    if (lines < 2 || !is_strided(address, schedule.lane_axis()) || slope(address, axis.symbol) != 1)
      return false;
    room -= lines * run * bytes_of(dtype);
    return room >= 0;
  };
  for (ExprId id = 0; id < count(nest.exprs); ++id) {
    const Expr& expr = nest.exprs[id];
    if (expr.op == Op::Load && shuffled_stride(expr, schedule.lane_axis()) == 0 &&
        takes(expr.address, expr.dtype))
      staging.loads.insert(id);
  }
  for (int i = 0; i < count(nest.outputs); ++i) {
    if (takes(nest.outputs[i].address, nest.exprs[nest.outputs[i].value].dtype))
      staging.outputs.insert(i);
  }
  if (!staging.loads.empty() || !staging.outputs.empty()) schedule.staging = staging;
}

std::int64_t lane_tile(std::int64_t row, const tiling::Platform& platform,
                       const Schedule& schedule) {
  const Nest& nest = schedule.nest;
  const std::int64_t step = schedule.lanes * std::max<std::int64_t>(schedule.folded_row, 1);
  std::int64_t tile = tiling::tile_length(kTaskElements, row, step);
  if (!schedule.packed.empty()) {
    std::int64_t bytes = 0;
    for (const auto& [id, _] : schedule.packed) bytes += bytes_of(nest.exprs[id].dtype);
    tile = std::min(tile, tiling::tile_length(platform.local_bytes / 4, bytes, step));
  }
  if (schedule.traversal == Traversal::Columns) {
    std::int64_t bytes = 0;
    for (const Expr& expr : nest.exprs)
      bytes += expr.op == Op::Reduce ? 2 * bytes_of(expr.dtype) : 0;
    // As wide as the running results allow, but narrow enough to leave several tasks.
    const std::int64_t quarter =
        std::max<std::int64_t>(estimate(nest.at_capacity().volume(nest.outer_axes())) / 4, 256);
    tile = std::min(tiling::tile_length(platform.local_bytes / 2, bytes, step),
                    round_up(quarter, step));
  }
  const auto extent = schedule.lane_axis().extent.constant();
  return extent ? tiling::balance(*extent, tile, step) : tile;
}

}  // namespace

void choose_tiles(const Plan& plan, const tiling::Platform& platform, Schedule& schedule) {
  Nest& nest = schedule.nest;
  const int last = count(nest.outer) - 1;
  auto& tiles = schedule.tiles;
  tiles.assign(nest.outer.size(), 1);
  if (!nest.products.empty()) {
    choose_product_tiles(plan, platform, schedule);
    // The epilogue may need a transpose, as for a convolution whose result has its channels first.
    if (tiles[last].constant())
      stage(nest.outer[last - 1], *tiles[last - 1].constant(), *tiles[last].constant(), schedule);
    return;
  }
  const Index row = nest.reduced ? nest.reduced->capacity : 1;
  const auto as_many_as_fit = [](const Index& elements) {
    return max(kTaskElements / max(elements, 1), 1);
  };
  if (schedule.traversal == Traversal::AlongRows) {
    tiles[last] = as_many_as_fit(row);
    return;
  }
  std::int64_t tile = lane_tile(std::max<std::int64_t>(estimate(row), 1), platform, schedule);
  if (const auto axis = schedule.traversal == Traversal::Map && schedule.folded_row == 0
                            ? transposed_axis(nest)
                            : std::nullopt) {
    std::rotate(nest.outer.begin() + *axis, nest.outer.begin() + *axis + 1, nest.outer.end() - 1);
    tiles[last] = tiling::balance(estimate(nest.outer[last]), kTransposedRun, schedule.lanes);
    tiles[last - 1] = kTransposedLines;
    return stage(nest.outer[last - 1], kTransposedLines, estimate(tiles[last]), schedule);
  }
  if (schedule.traversal == Traversal::AcrossRows && nest.reduced->extent.constant()) {
    const std::int64_t length = *nest.reduced->extent.constant();
    const std::int64_t run =
        tiling::tile_length(kTaskElements / 4, std::max<std::int64_t>(length, 1), schedule.lanes);
    if (length <= kLongestStagedRow) stage(*nest.reduced, length, run, schedule);
    if (schedule.staging) tile = run;
  }
  tiles[last] = tile;
  if (last > 0 && schedule.traversal != Traversal::Columns) {
    tiles[last - 1] = as_many_as_fit(min(nest.outer[last].capacity, tile) * row);
  }
}

}  // namespace tilewright::cpu
