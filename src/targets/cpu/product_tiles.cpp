// The tiles of a nest with matrix products, to suit prelude/cpu/matmul.h.
#include <algorithm>

#include "base/check.h"
#include "base/integers.h"
#include "targets/cpu/schedule.h"
#include "tiling/tiling.h"

namespace tilewright::cpu {
namespace {

using tiling::kMostRows;
using tiling::kRowStep;

constexpr std::int64_t kFewRows = 4;
constexpr std::int64_t kPackedColumns = 128;
/// With few rows B is not packed, and long runs of it keep the prefetcher going.
constexpr std::int64_t kStreamedColumns = 2048;
constexpr std::int64_t kEnoughTasks = 4;

/// Whether the threads already have the iterations of a loop to share.
bool is_in_parallel_loop(const Plan& plan, const Nest& nest) {
  bool found = plan.buffers.at(nest.outputs[0].buffer).private_to.has_value();
  walk(plan.steps, [&](const Step& step) {
    const auto* loop = std::get_if<Loop>(&step.kind);
    found |= loop != nullptr && loop->parallel && mentions(nest.outputs[0].address, loop->counter);
  });
  return found;
}

}  // namespace

void choose_product_tiles(const Plan& plan, const tiling::Platform& platform, Schedule& schedule) {
  const std::vector<Axis>& outer = schedule.nest.outer;
  const Axis& rows = outer.end()[-2];
  const std::int64_t step = std::max(schedule.lanes, platform.vector_bytes);
  const std::int64_t columns = std::max<std::int64_t>(estimate(outer.back()), 1);
  std::int64_t batches = 1;
  for (const Axis& axis : std::span(outer).first(outer.size() - 2))
    batches *= std::max<std::int64_t>(estimate(axis), 1);
  const auto fit = [](const Axis& axis, std::int64_t tile, std::int64_t alignment) {
    return axis.capacity.constant() ? tiling::balance(*axis.capacity.constant(), tile, alignment)
                                    : tile;
  };

  const std::int64_t share =
      tiling::tile_length(columns * batches + platform.cores * step - 1, platform.cores, step);
  const std::int64_t streamed =
      fit(outer.back(), std::clamp(share, 2 * kPackedColumns, kStreamedColumns), step);
  const std::int64_t packed = fit(outer.back(), kPackedColumns, step);
  const std::int64_t tasks = (is_in_parallel_loop(plan, schedule.nest) ? kEnoughTasks : batches) *
                             divide_up(columns, packed);
  const std::int64_t height =
      fit(rows,
          std::clamp(tiling::tile_length(estimate(rows) * tasks + kEnoughTasks * kRowStep,
                                         kEnoughTasks, kRowStep),
                     6 * kRowStep, kMostRows),
          kRowStep);

  const Index few = less(rows.capacity, kFewRows + 1);
  schedule.tiles.end()[-2] = height;
  schedule.tiles.back() = packed + few * (streamed - packed);
  schedule.product_tile_size = std::max(kRowStep * streamed, height * packed);
}

}  // namespace tilewright::cpu
