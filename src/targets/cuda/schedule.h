// How a GPU runs a nest: which axis neighbouring threads take, and how many of them share a row.
#pragma once

#include "compiler/plan/plan.h"
#include "targets/common/keep.h"

namespace tilewright::cuda {

using namespace targets;  // And so `plan` too.

struct Schedule {
  enum class Kind : std::uint8_t {
    Map,      ///< A task is one vector, for one thread.
    Rows,     ///< A group of threads shares a row, with their lanes along it.
    Columns,  ///< A group shares as many rows as there are lanes.
    Product,  ///< A task is a tile, for one block.
  };

  /// Its axes are reordered, so that neighbouring threads go along the last outer axis.
  Nest nest;
  Kind kind = Kind::Map;
  int lanes = 1;
  DType mask = DType::Int32;  ///< The lane type of truth values.
  /// For a transpose, the width of a strip in vectors, and otherwise 0. Consecutive threads cover
  /// that width of the last axis, and then move along the axis before it, so that both the reads
  /// and the writes use whole cache lines.
  int strip = 0;
  /// The threads that share a row, before rounding up to a power of two.
  Index threads_per_row = 1;
  /// The vectors that a thread has in registers at once: of a row, or of a product's tile.
  int steps = 1;
  /// The costly expressions that stay in registers between sweeps, and are not recomputed.
  std::set<ExprId> kept;

  [[nodiscard]] const Axis& lane_axis() const {
    return kind == Kind::Rows ? *nest.reduced : nest.outer.back();
  }
  /// The threads that share a row: `threads_per_row`, rounded up to a power of two.
  [[nodiscard]] Index group() const;
  [[nodiscard]] int elements_in_step() const { return kind == Kind::Rows ? lanes : 1; }
  /// Whether registers hold a whole row from one sweep to the next. If not, each sweep reads it.
  [[nodiscard]] Index holds_rows() const;
  /// How many elements one task covers along an outer axis.
  [[nodiscard]] int task_extent(int axis) const;
  /// The number of tasks along each outer axis. An axis in strips has two entries. A task's number
  /// is decoded with these as its radices.
  [[nodiscard]] std::vector<Index> counts(Index Axis::* size = &Axis::extent) const;
  /// The most blocks that the nest has work for.
  [[nodiscard]] Index blocks() const;
  /// Whether a sweep fetches the expression for all its steps at once, ahead of their arithmetic.
  [[nodiscard]] bool fetches_early(ExprId id) const;
};

Schedule schedule_nest(Nest nest);

/// How many blocks some steps have work for, in terms of the dynamic sizes alone.
Index most_blocks(const Plan& plan, const Steps& steps, std::span<const Schedule> schedules);

/// How many iterations of the steps' parallel loops could run at once, in terms of the dynamic
/// sizes alone.
Index most_iterations(const Steps& steps);

/// Describes a plan for people. `schedules` has one entry for each nest.
std::string explain(const Plan& plan, std::span<const Schedule> schedules,
                    std::span<const std::int64_t> sizes);

}  // namespace tilewright::cuda
