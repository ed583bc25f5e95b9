// Reverse-mode differentiation, from one program to another.
#pragma once

#include "base/visibility.h"
#include "compiler/ir/program.h"
#include "tilewright/builder.h"

namespace tilewright {

/// The positions, among the program's arguments, of the outputs that can have a gradient. Those are
/// the results and the inputs that it writes, as far as they are floats.
TW_FOR_BINDINGS std::vector<int> differentiable_outputs(const ir::Program& program);

/// A program that takes the same inputs, as they were before the call, and then the gradient of
/// each differentiable output. Its results are the gradients of the `wanted` inputs. It writes no
/// input, and computes again whatever it needs of the forward pass, so nothing else is saved.
///
/// Throws UserError for a run-time loop, and for anything else that has no derivative.
TW_FOR_BINDINGS Program gradient_of(const ir::Program& program, const std::vector<int>& wanted);

}  // namespace tilewright
