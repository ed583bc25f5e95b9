// Finds the axes that were merged to make the depth of an operand, and takes it apart again.
//
// Weights of 4 bits are written as stack([bytes & 15, bytes >> 4], -1), reshaped to [columns,
// depth]. Along that depth, neither the bytes nor their groups' scales have a stride. Along the
// axes [groups, bytes, 2], they all do, and each position on the last is a plain expression.
#pragma once

#include "compiler/passes/rewrite.h"

namespace tilewright::passes {

struct DepthFactor {
  std::int64_t size = 1;
  bool is_unrolled = false;  ///< Whether each position along it is to be a product of its own.
};

/// The factors of a static axis, outermost first. There are none if it has no parts worth knowing.
std::vector<DepthFactor> find_factors(const ir::Program& program, ir::ValueId value, int axis);

/// The value with that axis split. The split is moved down to the reshapes that it undoes.
ir::ValueId split_axis(Rewriter& edit, ir::ValueId value, int axis,
                       const std::vector<std::int64_t>& sizes);

}  // namespace tilewright::passes
