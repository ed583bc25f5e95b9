// The driver: it takes a program through every stage, and keeps the builds.
#pragma once

#include "base/growing_list.h"
#include "base/visibility.h"
#include "targets/cpu/launch.h"
#include "targets/cuda/launch.h"
#include "tilewright/kernel.h"

namespace tilewright {

class TW_FOR_BINDINGS Dispatcher {
 public:
  using Build = cpu::Build;

  explicit Dispatcher(std::shared_ptr<const ir::Program> program);

  static Dispatcher& of(const Kernel& kernel) { return *kernel.dispatcher_; }

  /// How long the latest build in this process took, from the passes to the loaded code.
  static double latest_build_seconds();

  /// Checks the arguments against the program, and classes them. The result belongs to this thread,
  /// and lasts until its next `bind`.
  [[nodiscard]] const targets::Call& bind(Kernel::Arguments arguments) const;
  /// Like `bind`, but also refuses misaligned arguments. Only the CPU's compiled code accepts
  /// those.
  [[nodiscard]] const targets::Call& bind_aligned(Kernel::Arguments arguments) const;
  /// See `targets::describe_result`.
  [[nodiscard]] TensorRef describe_result(Kernel::Arguments inputs, int result) const;
  /// Null if no call of this class has been built.
  [[nodiscard]] const Build* find(const targets::Call& call) const;
  const Build& find_or_build(const targets::Call& call);
  /// The store of kept buffers for a call with these arguments. If the constant arguments have the
  /// same addresses and layouts as in the latest call, that call's store is reused. Otherwise a new
  /// one replaces it. This serves callers who can identify a tensor only by its address.
  std::shared_ptr<runtime::ConstantStore> store_for(Kernel::Arguments arguments);
  void forget_constants() { latest_constants_.store({}); }
  /// Makes the call with the reference evaluator.
  void evaluate(Kernel::Arguments arguments, const targets::Call& call) const;

  GrowingList<cuda::Build>& cuda_builds() { return cuda_builds_; }

  [[nodiscard]] bool has_constants() const { return uses_.has_constants; }
  [[nodiscard]] bool is_constant(size_t argument) const {
    return program_->buffers[argument].is_constant;
  }
  [[nodiscard]] bool writes(size_t argument) const { return uses_.written[argument]; }
  [[nodiscard]] const ir::Program& program() const { return *program_; }

 private:
  struct Constants {
    std::vector<std::int64_t> layouts;
    runtime::ConstantStore store;
  };

  std::shared_ptr<const ir::Program> program_;
  targets::Uses uses_;
  std::atomic<std::shared_ptr<Constants>> latest_constants_;
  GrowingList<Build> builds_;
  GrowingList<cuda::Build> cuda_builds_;
};

/// Appends words that are equal for tensors with the same elements at the same addresses.
inline void append_layout(const TensorRef& tensor, std::vector<std::int64_t>& words) {
  words.insert(words.end(), {reinterpret_cast<std::int64_t>(tensor.data),
                             static_cast<int>(tensor.dtype), tensor.rank});
  words.insert(words.end(), tensor.shape.begin(), tensor.shape.begin() + tensor.rank);
  words.insert(words.end(), tensor.strides.begin(), tensor.strides.begin() + tensor.rank);
}

}  // namespace tilewright
