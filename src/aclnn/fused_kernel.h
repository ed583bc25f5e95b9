// The built-in operators. Consecutive ones are compiled together, as one Tilewright kernel.
#pragma once

#include <set>
#include <span>

#include "opdev/common_types.h"
#include "tilewright/kernel.h"

namespace tilewright::ops {

struct BuiltInStep {
  enum class Kind : std::uint8_t {
    Copy,  ///< Converts to any dtype, and reshapes to any shape with as many elements.
    Add,
    Mul,
    Pow,
    // These compute in the dtype of their last input, which is a scalar.
    Adds,
    Axpy,
  };

  Kind kind;
  std::vector<View> inputs;
  View output;
};

/// Throws Failure unless the step's dtypes and shapes suit it.
void check_step(const BuiltInStep& step);

class FusedKernel {
 public:
  /// The `transient` storages are intermediate results that need no memory, because these steps
  /// alone write and read them, and always whole.
  FusedKernel(std::span<const BuiltInStep> steps, const std::set<const Storage*>& transient);

  /// Checks the addresses and builds the code, but writes to no tensor.
  void prepare() const;
  void run() const;

 private:
  [[nodiscard]] std::vector<TensorRef> tensors() const;

  std::vector<View> arguments_;
  std::optional<Kernel> kernel_;
};

}  // namespace tilewright::ops
