// The tiles of a nest with matrix products, to suit prelude/cpu/products.
#include <algorithm>
#include <bit>

#include "base/check.h"
#include "base/integers.h"
#include "prelude/cpu/product.h"
#include "targets/cpu/schedule.h"
#include "tiling/tiling.h"

namespace tilewright::cpu {
namespace {

using tiling::kMostRows;
using tiling::kRowStep;

constexpr std::int64_t kUsualColumns = 128;
/// A packed operand with no more columns than this is not cut along them.
constexpr std::int64_t kWidestTile = 192;
/// How many elements of a right operand stay in L2, and how many sums in L1.
constexpr std::int64_t kCachedElements = 64 << 10;
constexpr std::int64_t kCachedSums = 4 << 10;
/// With few rows B is not packed, and long runs of it keep the prefetcher going.
constexpr std::int64_t kStreamedColumns = 2048;
constexpr std::int64_t kEnoughTasks = 4;
/// With at least this many tasks, threads finish at nearly the same time, even if the tasks do not
/// divide evenly among them.
constexpr std::int64_t kAmpleTasks = 12;

/// Whether the threads already have the iterations of a loop to share.
bool is_in_parallel_loop(const Plan& plan, const Nest& nest) {
  bool found = plan.buffers.at(nest.outputs[0].buffer).private_to.has_value();
  walk(plan.steps, [&](const Step& step) {
    const auto* loop = std::get_if<Loop>(&step.kind);
    found |= loop != nullptr && loop->parallel && mentions(nest.outputs[0].address, loop->counter);
  });
  return found;
}

/// Evens out the tiles of a static axis.
std::int64_t fit(const Axis& axis, std::int64_t tile, std::int64_t alignment) {
  return axis.capacity.constant() ? tiling::balance(*axis.capacity.constant(), tile, alignment)
                                  : tile;
}

/// Looks for a second axis of rows, such as the lines of an image, and puts it just before the
/// first.
bool gather_row_axes(Nest& nest) {
  for (auto axis = nest.outer.rbegin() + 2; axis != nest.outer.rend(); ++axis) {
    if (!nest.shares_right_operands(*axis)) continue;
    std::rotate(nest.outer.rbegin() + 2, axis, axis + 1);
    return true;
  }
  return false;
}

}  // namespace

void choose_product_tiles(const Plan& plan, const tiling::Platform& platform, Schedule& schedule) {
  const bool has_groups = gather_row_axes(schedule.nest);
  const Nest& nest = schedule.nest;
  const std::vector<Axis>& outer = nest.outer;
  const Axis& rows = outer.end()[-2];
  const Index groups = has_groups ? outer.end()[-3].capacity : 1;
  const std::int64_t step = std::max(schedule.lanes, platform.vector_bytes);
  const std::int64_t columns = std::max<std::int64_t>(estimate(outer.back()), 1);
  std::int64_t batches = 1;
  for (const Axis& axis : std::span(outer).first(outer.size() - (has_groups ? 3 : 2)))
    batches *= std::max<std::int64_t>(estimate(axis), 1);

  const bool is_packed =
      std::ranges::any_of(nest.products, [](const Product& one) { return one.right.is_packed; });
  const std::int64_t all_rows = std::max<std::int64_t>(estimate(rows) * estimate(groups), 1);
  if (is_in_parallel_loop(plan, nest)) batches = kAmpleTasks;
  std::int64_t widest = is_packed && columns <= kWidestTile ? kWidestTile : kUsualColumns;
  // With few rows, only the columns can make tasks, so narrow the tiles until there are enough. The
  // left operand stays in cache, so reading it again for each tile costs little. If it has two axes
  // of rows, though, each tile may have to copy it, and then one task for each core will do.
  const std::int64_t ample = has_groups ? platform.cores : kAmpleTasks;
  while (is_packed && all_rows <= kMostRows && widest > (all_rows <= 6 * kRowStep ? step : 64) &&
         batches * divide_up(columns, widest) < ample)
    widest = std::max(static_cast<std::int64_t>(std::bit_floor<std::uint64_t>(widest - 1)), step);
  const std::int64_t width = fit(outer.back(), widest, step);
  const std::int64_t tasks = batches * divide_up(columns, width);
  // Each tile reads its columns of the right operand from end to end. If those stay in cache
  // anyway, a short tile costs nothing more, and its sums stay in L1 for the epilogue.
  const bool stays_in_cache =
      is_packed && estimate(nest.products[0].depth_capacity) * columns <= kCachedElements;
  const std::int64_t most_rows =
      stays_in_cache ? std::max(round_up(kCachedSums / width, kRowStep), 4 * kRowStep)
                     : std::clamp(tiling::tile_length(all_rows * tasks + kEnoughTasks * kRowStep,
                                                      kEnoughTasks, kRowStep),
                                  6 * kRowStep, kMostRows);
  // A line of pixels that is only a little too long is better left whole.
  const bool is_nearly_short =
      has_groups && estimate(rows.capacity) <= std::min(most_rows * 3 / 2, kMostRows);
  const std::int64_t height =
      fit(rows,
          is_nearly_short ? round_up(std::max(estimate(rows.capacity), most_rows), kRowStep)
                          : most_rows,
          kRowStep);
  schedule.tiles.end()[-2] = height;
  std::int64_t tile_rows = height;
  if (has_groups) {
    const auto length = rows.capacity.constant();
    const Index fitting = max(most_rows / max(rows.capacity, 1), 1);
    schedule.tiles.end()[-3] = length ? fit(outer.end()[-3], *fitting.constant(), 1) : fitting;
    tile_rows = std::max(height, most_rows);
    schedule.groups_rows = schedule.tiles.end()[-3] != 1;
  }
  schedule.tiles.back() = width;
  schedule.product_tile_size = (tile_rows + prelude::kSpareRows) * width;
  if (is_packed) return;

  // The rest is for a call with so few rows that prelude/cpu/products/few_rows.h multiplies them.
  // If the right operand's rows are contiguous, wide tiles give long runs of memory to read. If its
  // columns are, a narrower tile is as good, and gives more tasks.
  const bool lies_along_depth = std::ranges::all_of(
      nest.products, [](const Product& one) { return one.right.depth[0].stride == 1; });
  const std::int64_t streams =
      round_up(batches * divide_up(columns, lies_along_depth ? kUsualColumns : kStreamedColumns),
               platform.cores);
  const std::int64_t streamed =
      std::clamp(round_up(divide_up(columns * batches, streams), step),
                 lies_along_depth ? step : std::min(2 * kUsualColumns, round_up(columns, step)),
                 round_up(columns, step));
  const bool can_stream = std::ranges::all_of(nest.products, [&](const Product& one) {
    return one.right.depth[0].stride == 1 ||
           slope(one.right.access.address, outer.back().symbol) == 1;
  });
  const Index few = can_stream ? less(rows.capacity * groups, prelude::kFewRows + 1) : 0;
  schedule.tiles.back() = width + few * (streamed - width);
  if (few != 0)
    schedule.product_tile_size = std::max(schedule.product_tile_size, prelude::kFewRows * streamed);
}

}  // namespace tilewright::cpu
