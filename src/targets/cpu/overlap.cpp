// Overlaps one row's divisions with the next row's other arithmetic. The divider can work while the
// other units do, but only if both kinds of instruction are in the same loop.
#include <algorithm>

#include "base/check.h"
#include "targets/cpu/schedule.h"

namespace tilewright::cpu {
namespace {

using ir::Op;

struct Sweep {
  std::vector<ExprId> computed;
  std::vector<ExprId> read;  ///< Kept by an earlier sweep, or the same all along the row.
};

Sweep exprs_of_sweep(const Schedule& schedule, int sweep) {
  const Nest& nest = schedule.nest;
  Sweep exprs;
  nest.needed_for(goals_of_sweep(nest, sweep), [&](ExprId id) {
    const auto kept = schedule.kept.find(id);
    const bool is_read = (nest.exprs[id].axes & nest.reduced_axis()) == 0 ||
                         (kept != schedule.kept.end() && kept->second.sweep < sweep);
    (is_read ? exprs.read : exprs.computed).push_back(id);
    return is_read;
  });
  return exprs;
}

}  // namespace

void overlap_divisions(Schedule& schedule) {
  const Nest& nest = schedule.nest;
  if (nest.unchunked_extent || nest.volume(nest.outer_axes()) == 1) return;
  const int host = nest.stages() - 1;
  int other_work = 0;
  for (const ExprId id : exprs_of_sweep(schedule, host).computed)
    other_work += info(nest.exprs[id].op).cost;
  const Sweep last = exprs_of_sweep(schedule, nest.stages());
  const auto divides = [&](ExprId id) { return nest.exprs[id].op == Op::Div; };
  if (other_work < 2 * info(Op::Div).cost || std::ranges::none_of(last.computed, divides)) return;

  std::vector<ExprId> waiting;
  for (const ExprId id : last.read) {
    const auto kept = schedule.kept.find(id);
    if (kept == schedule.kept.end()) {
      if (nest.exprs[id].op != Op::Constant) waiting.push_back(id);
    } else if (!kept->second.output && kept->second.sweep < host) {
      return;  // The next row would have overwritten it.
    }
  }
  schedule.postponed = waiting;
}

}  // namespace tilewright::cpu
