// Between the sweeps of a row, cheap terms are computed again and costly ones are kept.
#pragma once

#include <functional>

#include "compiler/plan/nest.h"

namespace tilewright::targets {

using namespace plan;

/// The terms that a sweep along the reduced axis is for: the operands of its reductions, or, for
/// the one after the last of those, the values that are stored at each point.
std::vector<TermId> goals_of_sweep(const Nest& nest, int sweep);
/// The reductions that the sweep feeds.
std::vector<TermId> reductions_of_sweep(const Nest& nest, int sweep);
int count_sweeps(const Nest& nest);

/// Offers `try_to_keep` each term that is worth keeping, with the sweep that first computes it.
/// `cost` is that of one term, given its operands.
void choose_kept_terms(const Nest& nest, const std::function<int(TermId)>& cost,
                       const std::function<bool(TermId, int sweep)>& try_to_keep);

}  // namespace tilewright::targets
