// The derivative of each operation.
#pragma once

#include "compiler/builder/draft.h"

namespace tilewright::gradients {

/// One operation of the forward pass.
struct Step {
  ir::Node node;
  std::vector<Value> operands;
  Value result;
  std::vector<bool> varies;  ///< For each operand, whether it depends on a wanted input.
};

/// The chain rule for one step. Given the gradient of the step's result, returns what that
/// contributes to the gradient of one float operand, or nothing if the contribution is zero.
/// Gradients of the 16-bit floats are FP32. The valid box of the contribution may be smaller than
/// the operand's.
std::optional<Value> pull_back(const Step& step, int operand, const Value& gradient);

/// A store splits the gradient of its buffer in two. One part goes to the value that was stored,
/// and the rest to the buffer's earlier contents. `of_buffer` is empty if none of those survived.
struct BeforeStore {
  Value of_value;
  std::optional<Value> of_buffer;
};
/// Splits `gradient`, which is that of the whole buffer after a plain store or a scatter.
BeforeStore pull_back_store(const ir::Type& stored, const Shape& offsets, const Value& gradient);
BeforeStore pull_back_scatter(const Step& scatter, const Value& gradient);

}  // namespace tilewright::gradients
