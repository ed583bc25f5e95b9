#pragma once

#include <vector>

#include "base/polynomial.h"

namespace tilewright::ir {

/// Axes of a reshape's operand and of its result that hold the same elements.
struct AxisGroup {
  std::vector<int> from;
  std::vector<int> to;
};

/// Takes a reshape apart into the smallest such groups. Axes of size 1 are in none. From [6, 4, 5]
/// to [2, 3, 20], the groups are {0} to {0, 1}, and {1, 2} to {2}.
std::vector<AxisGroup> group_axes(const std::vector<Index>& from, const std::vector<Index>& to);

}  // namespace tilewright::ir
