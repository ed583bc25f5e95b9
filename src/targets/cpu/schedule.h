// How a CPU runs a nest: which axis the vector lanes take, what a task is, and what stays in cache.
#pragma once

#include "compiler/plan/plan.h"
#include "targets/common/keep.h"
#include "tiling/platform.h"

namespace tilewright::cpu {

using namespace targets;  // And so `plan` too.

enum class Traversal : std::uint8_t {
  /// Lanes run along the last outer axis, and nothing is reduced.
  Map,
  /// Lanes run along a row, and are combined at its end.
  AlongRows,
  /// Each lane takes a row of its own, with its running result in a register. For short rows.
  AcrossRows,
  /// As AcrossRows, but a wide tile of rows advances together, so that memory is read in long runs.
  Columns,
};

/// A load that is copied into a dense tile, because the lanes run across the ends of short rows.
struct Packing {
  Index row_stride;
  Index column_stride;
};

/// A term that one sweep saves for later ones, in a scratch row or in an output not yet written.
struct Keeping {
  int sweep = 0;
  std::optional<int> output;
};

/// Accesses that are strided along the lanes but dense along another axis. Each goes through a
/// buffer in which it is transposed.
struct Staging {
  Axis axis;
  std::int64_t lines = 0;  ///< The most that a task covers along that axis.
  std::set<TermId> loads{};
  std::set<int> outputs{};
};

struct Schedule {
  Nest nest;  ///< With its axes in the order of the loops.
  Traversal traversal = Traversal::Map;
  int lanes = 0;
  DType mask = DType::Int32;  ///< The lane type of truth values.
  /// For each outer axis, how much of it a task covers. Along the lanes, it is whole vectors.
  std::vector<Index> tiles;
  /// The length of the rows that were laid end to end along the lanes, or 0.
  std::int64_t folded_row = 0;
  std::map<TermId, Packing> packed;
  std::optional<Staging> staging;
  std::map<TermId, Keeping> kept;
  /// Set if the last sweep of a row runs within the next row's sweep before it, so that its
  /// divisions overlap other arithmetic. It has the row's own terms that must wait for that.
  std::optional<std::vector<TermId>> postponed;
  /// For each output, whether its stores should bypass the caches.
  std::vector<Index> streams;
  /// Loads whose next row is worth fetching while this one is finished from cache.
  std::vector<TermId> prefetched;
  int prefetching_sweep = 1;
  Index cycles;
  Index most_cycles;  ///< With every axis at its capacity.
  /// The elements in the buffer for a tile of a product.
  std::int64_t product_tile_size = 0;

  [[nodiscard]] const Axis& lane_axis() const {
    return traversal == Traversal::AlongRows ? *nest.reduced : nest.outer.back();
  }
  [[nodiscard]] Index tasks() const;
  /// Whether nothing in the nest reads the output, as an input or as a kept term.
  [[nodiscard]] bool only_writes(int output) const;
};

Schedule schedule_nest(const Plan& plan, Nest nest, const tiling::Platform& platform);

/// A guess at the work of some steps, in terms of the dynamic sizes alone.
Index most_cycles(const Plan& plan, const Steps& steps, std::span<const Schedule> schedules);

// The steps of `schedule_nest`. Each needs what those before it have settled.
void choose_lanes(const tiling::Platform& platform, Schedule& schedule);
void choose_tiles(const Plan& plan, const tiling::Platform& platform, Schedule& schedule);
void choose_product_tiles(const Plan& plan, const tiling::Platform& platform, Schedule& schedule);
/// In a scratch row if there is room, else in an output that is not yet written.
void keep_costly_terms(const Plan& plan, const tiling::Platform& platform, Schedule& schedule);
/// Sets `postponed`, where that gains.
void overlap_divisions(Schedule& schedule);
void plan_memory_traffic(const tiling::Platform& platform, Schedule& schedule);

/// Describes a plan for people. `schedules` has one entry for each nest.
std::string explain(const Plan& plan, std::span<const Schedule> schedules,
                    const tiling::Platform& platform, std::span<const std::int64_t> sizes);

}  // namespace tilewright::cpu
