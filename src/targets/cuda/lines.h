// How a GPU runs a library call: a thread for each line, or a whole team on a few long ones.
#pragma once

#include "base/text.h"
#include "compiler/plan/plan.h"

namespace tilewright::cuda {

struct LineSchedule {
  explicit LineSchedule(plan::LibraryCall library_call);

  /// The call, cut into as many lines as possible, so that most threads have work.
  plan::LibraryCall call;
  // The rest depend only on the dynamic sizes.
  Index is_shared;  ///< 1 if the team shares the lines, and otherwise 0.
  Index threads;    ///< The most that have work.
  Index scratch_bytes;
};

/// Opens a loop in which each thread of a team takes points of a box.
void open_points(const std::vector<plan::Axis>& axes, const std::string& team, Writer& out);

/// Writes a library call. `scratch` is an expression for the address of `schedule.scratch_bytes`
/// bytes that it may use, and a fault is reported with `site`.
void write_lines(const plan::Plan& plan, const LineSchedule& schedule, const std::string& team,
                 const std::string& scratch, const std::string& site, Writer& out);

}  // namespace tilewright::cuda
