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

  Nest nest;  ///< With the axis that neighbouring threads take last.
  Kind kind = Kind::Map;
  int lanes = 1;
  DType mask = DType::Int32;  ///< The lane type of truth values.
  /// If not 0, a transpose: threads cover this many vectors, then turn to the axis before the last.
  int strip = 0;
  Index sharers = 1;  ///< The threads that share a row, before rounding up to a power of two.
  /// The vectors that a thread has in registers at once: of a row, or of a product's tile.
  int steps = 1;
  /// The costly expressions that are held with a row.
  std::set<ExprId> kept;

  [[nodiscard]] const Axis& lane_axis() const {
    return kind == Kind::Rows ? *nest.reduced : nest.outer.back();
  }
  [[nodiscard]] Index group() const;
  [[nodiscard]] int elements_in_step() const { return kind == Kind::Rows ? lanes : 1; }
  /// Whether registers hold a whole row from one sweep to the next. If not, each sweep reads it.
  [[nodiscard]] Index holds_rows() const;
  /// How far one thread, or for a product one block, reaches along an outer axis.
  [[nodiscard]] int reach(int axis) const;
  /// The radices of a task's number: one for each outer axis, but two for one that is in strips.
  [[nodiscard]] std::vector<Index> counts(Index Axis::* size = &Axis::extent) const;
  /// How many blocks it has work for, at most.
  [[nodiscard]] Index blocks() const;
  /// Whether a sweep fetches the expression for all its steps at once, ahead of their arithmetic.
  [[nodiscard]] bool fetches_early(ExprId id) const;
};

Schedule schedule_nest(Nest nest);

/// A library call, with as little in each line as its order allows, since a thread takes a line.
LibraryCall with_short_lines(LibraryCall library_call);

/// How many blocks some steps have work for, in terms of the dynamic sizes alone.
Index most_blocks(const Plan& plan, const Steps& steps, std::span<const Schedule> schedules);

/// How many iterations of their parallel loops could run at once, likewise.
Index most_iterations(const Steps& steps);

/// Describes a plan for people. `schedules` has one entry for each nest.
std::string explain(const Plan& plan, std::span<const Schedule> schedules,
                    std::span<const std::int64_t> sizes);

}  // namespace tilewright::cuda
