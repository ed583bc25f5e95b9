// How a CPU runs a nest. Three things are chosen: the axis along which the lanes of a vector lie,
// how the nest is cut into tasks for the threads, and what is saved so as not to be computed twice.
//
// In a nest with a reduction, a *row* is the elements that are reduced to one result. A *sweep* is
// one loop over a row. A softmax has three: for the maximum, for the sum, and to store the result.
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

/// When each lane takes a short row of its own, a vector needs one element from each of several
/// rows. So such a load is first copied into a small buffer in which those elements are adjacent.
struct Packing {
  Index row_stride;     ///< In the tensor, between one row and the next.
  Index column_stride;  ///< Between the elements of a row.
};

/// A costly expression that several sweeps need, such as a softmax's exponentials. The first of
/// those sweeps saves it for the others.
struct Keeping {
  int sweep = 0;
  /// The output whose memory holds it until the result is stored. With none, it has a scratch row.
  std::optional<int> output;
};

/// Loads and stores whose elements are far apart along the lanes, but adjacent along another axis,
/// as in a transpose. Each goes through a small buffer, where it is transposed.
struct Staging {
  Axis axis;               ///< The one along which they are adjacent.
  std::int64_t lines = 0;  ///< The most that a task covers along that axis.
  std::set<ExprId> loads{};
  std::set<int> outputs{};
};

struct Schedule {
  Nest nest;  ///< With its axes in the order of the loops.
  Traversal traversal = Traversal::Map;
  int lanes = 0;
  /// Where only the call knows how long a row is, the nest may have a second, narrower version.
  int lanes_for_short_rows = 0;
  DType mask = DType::Int32;  ///< The integer type that holds a truth value in each lane.
  /// For each outer axis, how much of it a task covers. Along the lanes, it is whole vectors.
  std::vector<Index> tiles;
  /// Rows that are shorter than a vector may be treated as one long row. If so, this is the length
  /// of each short row.
  std::int64_t folded_row = 0;
  std::map<ExprId, Packing> packed;
  std::optional<Staging> staging;
  std::map<ExprId, Keeping> kept;
  /// Divisions are slow, but run beside other arithmetic. So a row's last sweep, which divides, may
  /// be put off until the next row's last sweep but one, and share that loop. If so, this lists the
  /// expressions that must be remembered from the earlier row, such as its sum.
  std::optional<std::vector<ExprId>> postponed;
  /// For each output, whether its stores should bypass the caches.
  std::vector<Index> streams;
  /// The loads whose next row is fetched from memory while this row is worked on in the cache.
  std::vector<ExprId> prefetched;
  int prefetching_sweep = 1;  ///< The sweep that does that.
  /// Loads of bytes that are prefetched a fixed distance ahead. A loop that widens bytes has many
  /// instructions for each cache line, so the processor alone does not look far enough ahead.
  std::vector<ExprId> streamed_bytes;
  Index cycles;       ///< A guess at the nest's work, which decides how many threads share it.
  Index most_cycles;  ///< The same, with every axis at its capacity.
  /// The elements in the buffer for a tile of a product.
  std::int64_t product_tile_size = 0;
  /// Whether such a tile's rows run over two axes, which are the last before its columns.
  bool groups_rows = false;

  [[nodiscard]] const Axis& lane_axis() const {
    return traversal == Traversal::AlongRows ? *nest.reduced : nest.outer.back();
  }
  [[nodiscard]] Index tasks() const;
  /// Whether nothing in the nest reads the output, as an input or as a kept expression.
  [[nodiscard]] bool only_writes(int output) const;
  /// Whether an early sweep keeps the output's value in the output itself, so that the last sweep
  /// need not store it.
  [[nodiscard]] bool is_kept_in_place(int output) const;
};

Schedule schedule_nest(const Plan& plan, Nest nest, const tiling::Platform& platform);

/// A guess at the work of some steps, in terms of the dynamic sizes alone.
Index most_cycles(const Plan& plan, const Steps& steps, std::span<const Schedule> schedules);

// The steps of `schedule_nest`. Each needs what those before it have settled.
void choose_lanes(const tiling::Platform& platform, Schedule& schedule);
void choose_tiles(const Plan& plan, const tiling::Platform& platform, Schedule& schedule);
void choose_product_tiles(const Plan& plan, const tiling::Platform& platform, Schedule& schedule);
/// Chooses the expressions to keep between sweeps. Each goes in a scratch row if there is room, or
/// else in an output that is not yet written.
void keep_costly_exprs(const Plan& plan, const tiling::Platform& platform, Schedule& schedule);
/// Sets `postponed`, where that gains.
void overlap_divisions(Schedule& schedule);
void plan_memory_traffic(const tiling::Platform& platform, Schedule& schedule);

/// Describes a plan for people. `schedules` has one entry for each nest.
std::string explain(const Plan& plan, std::span<const Schedule> schedules,
                    const tiling::Platform& platform, std::span<const std::int64_t> sizes);

}  // namespace tilewright::cpu
