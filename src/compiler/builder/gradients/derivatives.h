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

/// What the gradient of a step's result adds to that of one float operand, or nothing for zero.
/// Gradients of the 16-bit floats are FP32. What is returned may be valid in less than the operand.
std::optional<Value> pull_back(const Step& step, int operand, const Value& gradient);

/// The gradients from before a store, given that of its whole buffer after it.
struct BeforeStore {
  Value of_value;
  std::optional<Value> of_buffer;
};
BeforeStore pull_back_store(const ir::Type& stored, const Shape& offsets, const Value& gradient);
BeforeStore pull_back_scatter(const Step& scatter, const Value& gradient);

}  // namespace tilewright::gradients
