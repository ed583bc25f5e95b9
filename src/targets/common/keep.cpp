#include "targets/common/keep.h"

#include <algorithm>

#include "base/check.h"

namespace tilewright::targets {

std::vector<TermId> goals_of_sweep(const Nest& nest, int sweep) {
  std::vector<TermId> goals;
  for (const Term& term : nest.terms) {
    if (term.op == ir::Op::Reduce && term.stage == sweep + 1) goals.push_back(term.args[0]);
  }
  for (const Output& output : nest.outputs) {
    if (sweep == nest.stages() && nest.is_per_point(output)) goals.push_back(output.value);
  }
  return goals;
}

std::vector<TermId> reductions_of_sweep(const Nest& nest, int sweep) {
  std::vector<TermId> reductions;
  for (TermId id = 0; id < count(nest.terms); ++id) {
    if (nest.terms[id].op == ir::Op::Reduce && nest.terms[id].stage == sweep + 1)
      reductions.push_back(id);
  }
  return reductions;
}

int count_sweeps(const Nest& nest) {
  return nest.stages() + (goals_of_sweep(nest, nest.stages()).empty() ? 0 : 1);
}

void choose_kept_terms(const Nest& nest, const std::function<int(TermId)>& cost,
                       const std::function<bool(TermId, int sweep)>& try_to_keep) {
  constexpr int kCostOfKeeping = 4;  // A store and a load, and some room for error.
  const auto varies = [&](TermId id) { return (nest.terms[id].axes & nest.reduced_axis()) != 0; };
  std::vector<std::optional<int>> first_sweep(nest.terms.size());
  std::vector<bool> kept(nest.terms.size());
  for (int sweep = 0; sweep <= nest.stages(); ++sweep) {
    std::vector<int> to_recompute(nest.terms.size());
    for (TermId id = 0; id < count(nest.terms); ++id) {
      if (!varies(id)) continue;
      const auto& args = nest.terms[id].args;
      int total = cost(id);
      for (const TermId arg : std::set(args.begin(), args.end())) total += to_recompute[arg];
      to_recompute[id] = kept[id] ? 1 : std::min(total, 1000);
    }
    nest.needed_for(goals_of_sweep(nest, sweep), [&](TermId id) {
      if (!varies(id) || kept[id]) return true;
      kept[id] =
          first_sweep[id] && to_recompute[id] > kCostOfKeeping && try_to_keep(id, *first_sweep[id]);
      first_sweep[id] = first_sweep[id].value_or(sweep);
      return bool{kept[id]};
    });
  }
}

}  // namespace tilewright::targets
