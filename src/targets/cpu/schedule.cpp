#include "targets/cpu/schedule.h"

#include <algorithm>

#include "base/check.h"

namespace tilewright::cpu {

bool Schedule::only_writes(int output) const {
  return !nest.loads(nest.outputs[output].buffer) &&
         std::ranges::none_of(kept,
                              [&](const auto& entry) { return entry.second.output == output; });
}

bool Schedule::is_kept_in_place(int output) const {
  const auto keeping = kept.find(nest.outputs[output].value);
  return keeping != kept.end() && keeping->second.output == output;
}

Index Schedule::tasks() const {
  Index tasks = 1;
  for (size_t i = 0; i < tiles.size(); ++i)
    tasks = tasks * ceil_div(nest.outer[i].extent, tiles[i]);
  return tasks;
}

Index most_cycles(const Plan& plan, const Steps& steps, std::span<const Schedule> schedules) {
  constexpr int kStepCycles = 30;
  const auto trips_of = [](const Loop& loop) {
    // A trip count that is read from a tensor is unknown here. It is usually a sequence's length,
    // so assume a long one.
    Index trips = loop.trips;
    for (const Symbol symbol : symbols_in(trips)) {
      if (symbol.kind != Symbol::Kind::Size)
        trips = substitute(trips, symbol, symbol.kind == Symbol::Kind::Read ? 1024 : 0);
    }
    return max(trips, 1);
  };
  const Overloaded cycles{
      [&](const Run& run) { return schedules[run.nest].most_cycles; },
      [&](const Invoke& invoke) {
        return plan.library_calls[invoke.library_call].cycles(&Axis::capacity);
      },
      [&](const Loop& loop) { return trips_of(loop) * most_cycles(plan, loop.body, schedules); },
      [&](const Branch& branch) {
        return max(most_cycles(plan, branch.then, schedules),
                   most_cycles(plan, branch.otherwise, schedules));
      },
      [](const auto&) { return Index(); },
  };
  Index total;
  for (const Step& step : steps) total = total + std::visit(cycles, step.kind) + kStepCycles;
  return total;
}

Schedule schedule_nest(const Plan& plan, Nest nest, const tiling::Platform& platform) {
  Schedule schedule;
  schedule.nest = std::move(nest);
  prepare_axes(schedule.nest);
  choose_lanes(platform, schedule);
  choose_tiles(plan, platform, schedule);
  if (schedule.nest.reduced) keep_costly_exprs(plan, platform, schedule);
  if (schedule.traversal == Traversal::AlongRows) overlap_divisions(schedule);
  plan_memory_traffic(platform, schedule);
  return schedule;
}

}  // namespace tilewright::cpu
