// Between the sweeps of a row, cheap expressions are computed again and costly ones are kept.
#pragma once

#include <functional>

#include "compiler/plan/nest.h"

namespace tilewright::targets {

using namespace plan;

/// The expressions that a sweep must compute: the operands of its reductions or, in the last sweep,
/// the values that are stored at each point.
std::vector<ExprId> goals_of_sweep(const Nest& nest, int sweep);
/// The reductions that the sweep feeds.
std::vector<ExprId> reductions_of_sweep(const Nest& nest, int sweep);
int count_sweeps(const Nest& nest);

/// Offers `try_to_keep` each expression that is worth keeping, with the sweep that first computes
/// it. `cost` is that of one expression, given its operands.
void choose_kept_exprs(const Nest& nest, const std::function<int(ExprId)>& cost,
                       const std::function<bool(ExprId, int sweep)>& try_to_keep);

}  // namespace tilewright::targets
