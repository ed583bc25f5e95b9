#include "targets/common/keep.h"

#include <algorithm>

#include "base/check.h"

namespace tilewright::targets {

std::vector<ExprId> goals_of_sweep(const Nest& nest, int sweep) {
  std::vector<ExprId> goals;
  for (const Expr& expr : nest.exprs) {
    if (expr.op == ir::Op::Reduce && expr.stage == sweep + 1) goals.push_back(expr.args[0]);
  }
  for (const Output& output : nest.outputs) {
    if (sweep == nest.stages() && nest.is_per_point(output)) goals.push_back(output.value);
  }
  return goals;
}

std::vector<ExprId> reductions_of_sweep(const Nest& nest, int sweep) {
  std::vector<ExprId> reductions;
  for (ExprId id = 0; id < count(nest.exprs); ++id) {
    if (nest.exprs[id].op == ir::Op::Reduce && nest.exprs[id].stage == sweep + 1)
      reductions.push_back(id);
  }
  return reductions;
}

int count_sweeps(const Nest& nest) {
  return nest.stages() + (goals_of_sweep(nest, nest.stages()).empty() ? 0 : 1);
}

void choose_kept_exprs(const Nest& nest, const std::function<int(ExprId)>& cost,
                       const std::function<bool(ExprId, int sweep)>& try_to_keep) {
  constexpr int kCostOfKeeping = 4;  // A store and a load, and some room for error.
  const auto varies = [&](ExprId id) { return (nest.exprs[id].axes & nest.reduced_axis()) != 0; };
  std::vector<std::optional<int>> first_sweep(nest.exprs.size());
  std::vector<bool> kept(nest.exprs.size());
  for (int sweep = 0; sweep <= nest.stages(); ++sweep) {
    std::vector<int> to_recompute(nest.exprs.size());
    for (ExprId id = 0; id < count(nest.exprs); ++id) {
      if (!varies(id)) continue;
      const auto& args = nest.exprs[id].args;
      int total = cost(id);
      for (const ExprId arg : std::set(args.begin(), args.end())) total += to_recompute[arg];
      to_recompute[id] = kept[id] ? 1 : std::min(total, 1000);
    }
    nest.needed_for(goals_of_sweep(nest, sweep), [&](ExprId id) {
      if (!varies(id) || kept[id]) return true;
      kept[id] =
          first_sweep[id] && to_recompute[id] > kCostOfKeeping && try_to_keep(id, *first_sweep[id]);
      first_sweep[id] = first_sweep[id].value_or(sweep);
      return bool{kept[id]};
    });
  }
}

}  // namespace tilewright::targets
