// Between the sweeps of a row, cheap terms are computed again and costly ones are kept.
#include <algorithm>

#include "base/check.h"
#include "schedule/cpu_schedule.h"

namespace tilewright::schedule {
namespace {

/// A store and a load, and some room for error.
constexpr int kCostOfKeeping = 4;

class Keeper {
 public:
  Keeper(const Plan& plan, const tiling::Platform& platform, CpuSchedule& schedule)
      : plan_(plan),
        schedule_(schedule),
        nest_(schedule.nest),
        scratch_left_(2 * platform.local_bytes),
        first_sweep_(nest_.terms.size(), kUnseen) {}

  void run() {
    for (int sweep = 0; sweep <= nest_.stages(); ++sweep) {
      std::vector<bool> needed(nest_.terms.size());
      for (const TermId goal : goals_of_sweep(nest_, sweep)) needed[goal] = true;
      const std::vector<int> costs = costs_to_recompute();
      for (TermId id = count(nest_.terms) - 1; id >= 0; --id) {
        if (!needed[id] || !varies(id) || schedule_.kept.contains(id)) continue;
        if (first_sweep_[id] == kUnseen) {
          first_sweep_[id] = sweep;
        } else if (costs[id] > kCostOfKeeping && try_to_keep(id)) {
          continue;
        }
        for (const TermId arg : nest_.terms[id].args) needed[arg] = true;
      }
    }
  }

 private:
  static constexpr int kUnseen = -1;

  [[nodiscard]] bool varies(TermId id) const {
    return (nest_.terms[id].axes & nest_.reduced_axis()) != 0;
  }

  [[nodiscard]] std::vector<int> costs_to_recompute() const {
    std::vector<int> costs(nest_.terms.size());
    for (TermId id = 0; id < count(costs); ++id) {
      if (!varies(id)) continue;
      const auto& args = nest_.terms[id].args;
      int cost = cost_of(nest_.terms[id], schedule_.lane_axis());
      for (const TermId arg : std::set(args.begin(), args.end())) cost += costs[arg];
      costs[id] = schedule_.kept.contains(id) ? 1 : std::min(cost, 1000);
    }
    return costs;
  }

  bool try_to_keep(TermId id) {
    const Term& term = nest_.terms[id];
    if (const auto length = nest_.reduced->capacity.constant();
        length && schedule_.traversal != Traversal::Columns) {
      const DType held = term.dtype == DType::Bool ? schedule_.mask : computed_as(term.dtype);
      const std::int64_t bytes =
          *length * bytes_of(held) *
          (schedule_.traversal == Traversal::AcrossRows ? schedule_.lanes : 1);
      if (bytes > 0 && bytes <= scratch_left_) {
        scratch_left_ -= bytes;
        schedule_.kept[id] = {first_sweep_[id], std::nullopt};
        return true;
      }
    }
    for (int output = 0; output < count(nest_.outputs); ++output) {
      if (!can_hold(output, term)) continue;
      schedule_.kept[id] = {first_sweep_[id], output};
      return true;
    }
    return false;
  }

  [[nodiscard]] bool can_hold(int index, const Term& term) const {
    const Output& output = nest_.outputs[index];
    return plan_.buffers.at(output.buffer).dtype == term.dtype &&
           mentions(output.address, nest_.reduced->symbol) &&
           slope(output.address, schedule_.lane_axis().symbol) == 1 && schedule_.only_writes(index);
  }

  const Plan& plan_;
  CpuSchedule& schedule_;
  const Nest& nest_;
  std::int64_t scratch_left_;
  std::vector<int> first_sweep_;
};

}  // namespace

std::vector<TermId> goals_of_sweep(const Nest& nest, int sweep) {
  std::vector<TermId> goals;
  for (const Term& term : nest.terms) {
    if (term.op == ir::Op::Reduce && term.stage == sweep + 1) goals.push_back(term.args[0]);
  }
  for (const Output& output : nest.outputs) {
    if (sweep == nest.stages() && (axes_in(output.address) & nest.reduced_axis()) != 0)
      goals.push_back(output.value);
  }
  return goals;
}

void choose_kept_terms(const Plan& plan, const tiling::Platform& platform, CpuSchedule& schedule) {
  if (schedule.nest.reduced) Keeper(plan, platform, schedule).run();
}

}  // namespace tilewright::schedule
