// Finds the axes that a reshape merged into the depth of a product's operand, and splits the depth
// into them again.
//
// For example, weights of 4 bits are written as stack([bytes & 15, bytes >> 4], -1), reshaped to
// [columns, depth]. Along that depth, neither the bytes nor the scales of their groups advance by a
// fixed stride. Once the depth is split into [groups, bytes, 2], they all do, and each of the two
// positions on the last axis is a plain expression.
#pragma once

#include "compiler/passes/rewrite.h"

namespace tilewright::passes {

/// One of the axes that the depth splits into. Their sizes multiply to give the depth.
struct DepthFactor {
  std::int64_t size = 1;
  bool is_unrolled = false;  ///< Whether each position along it is to be a product of its own.
};

/// The factors of a static axis, outermost first. The list is empty if a split would not help.
std::vector<DepthFactor> find_factors(const ir::Program& program, ir::ValueId value, int axis);

/// Returns the value with `axis` split into axes of these sizes. The split is pushed through the
/// operations behind the value, until it cancels the reshapes that merged those axes.
ir::ValueId split_axis(Rewriter& edit, ir::ValueId value, int axis,
                       const std::vector<std::int64_t>& sizes);

}  // namespace tilewright::passes
