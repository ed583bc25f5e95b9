// The steps of an executor, and the workspace that they share.
#pragma once

#include <map>
#include <variant>

#include "aclnn/fused_kernel.h"
#include "aclnn/operator.h"
#include "aclnn/status.h"

namespace tilewright::ops {

/// A launch of a registered operator, on the core model.
struct KernelStep {
  Operator* launched;
  Invocation invocation;
  Tiling tiling;
  std::vector<std::vector<View>> views;  ///< Of the invocation's tensors.
  View workspace;
  /// The caller's tensors whose shapes the kernel decides, by parameter.
  std::map<int, const aclTensor*> resized;
};

/// The steps of one aclnn call. Phase one adds them, and phase two runs them.
class StepSequence {
 public:
  /// The memory behind each of a function's tensor parameters.
  using Bindings = std::vector<std::vector<std::shared_ptr<Storage>>>;

  void add(BuiltInStep step);
  void add(KernelStep step);

  std::int64_t workspace_bytes();
  [[nodiscard]] bool has_outputs_sized_by_kernel() const;
  /// Runs the steps. Any failure that can be foreseen is thrown before a tensor is written.
  void run(char* workspace, std::uint64_t bytes);

  /// Runs a part of phase one, and returns its status. The first failure is remembered and fails
  /// phase two as well, since API code often ignores the status.
  template <class Work>
  aclnnStatus attempt(const Work& work) {
    const aclnnStatus status = guarded(function, work);
    if (failure == ACLNN_SUCCESS) failure = status;
    return status;
  }

  std::string function;
  aclnnStatus failure = ACLNN_SUCCESS;
  bool can_repeat = true;
  bool repeats = false;
  Bindings inputs;
  Bindings outputs;

 private:
  /// One kernel, or consecutive built-in steps.
  using Stage = std::variant<KernelStep, std::vector<BuiltInStep>>;

  /// The part of the workspace that holds one storage, and the stages during which it is live.
  struct Slice {
    Storage* storage;
    std::int64_t bytes = 0;
    int first_stage = 0;
    int last_stage = 0;
    std::int64_t offset = 0;
  };

  /// Calls `see(stage, view, is_written)` for each access, in order.
  template <class See>
  void for_each_access(const See& see) const;
  void schedule();
  void place_slices();

  std::vector<Stage> stages_;
  bool is_scheduled_ = false;
  std::map<int, FusedKernel> fused_;
  std::vector<Slice> slices_;
  std::int64_t workspace_bytes_ = 0;
};

}  // namespace tilewright::ops
