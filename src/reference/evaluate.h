#pragma once

#include <span>

#include "ir/program.h"
#include "tilewright/tensor_ref.h"

namespace tilewright::reference {

/// Runs a program one statement at a time, keeping every value whole. It is the judge of the
/// back ends, so it is as plain as it can be. The arguments must suit the program, and `sizes`
/// holds the value of each Size symbol.
void evaluate(const ir::Program& program, std::span<const TensorRef> arguments,
              std::span<const std::int64_t> sizes);

}  // namespace tilewright::reference
