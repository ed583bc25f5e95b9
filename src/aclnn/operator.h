// A registered operator: its shape inference, its tiling, and its kernels on the core model.
#pragma once

#include "aclnn/definition.h"
#include "aclnn/platform.h"
#include "aclnn/registry.h"
#include "base/visibility.h"
#include "chip/kernel.h"

namespace tilewright::ops {

/// The arguments of one call of an operator.
struct Invocation {
  /// For each input and then each output: no tensor, one, or a list. They are dense.
  std::vector<std::vector<gert::Tensor>> tensors;
  std::vector<Attribute> attributes;
};

/// What an operator's tiling function chose for one invocation.
struct Tiling {
  const Row* row = nullptr;
  std::string data;
  std::uint64_t key = 0;
  std::int64_t blocks = 0;
  /// In bytes, including the system's reserved area if the operator counted it.
  std::int64_t workspace = 0;
  std::int64_t local_bytes = 0;  ///< From SetLocalMemorySize, or 0.
};

/// Each method throws Failure if the invocation does not match the definition, or if one of the
/// operator's callbacks fails.
class TW_FOR_BINDINGS Operator {
 public:
  Operator(const Registration& registration, std::span<const TilingStruct> structs);

  /// Sets the outputs' shapes, and says for each output tensor whether it was set.
  std::vector<bool> infer_shapes(Invocation& invocation);
  /// Gives a dtype and a format to the tensors whose dtype is DT_UNDEFINED.
  void infer_dtypes(Invocation& invocation);
  /// False if there is nothing to compute.
  [[nodiscard]] bool has_work(const Invocation& invocation) const;
  /// Throws unless the dtypes are those of a row.
  [[nodiscard]] const Row& row_of(const Invocation& invocation) const;
  Tiling tile(const Invocation& invocation);

  /// The kernel for this tiling's row and key, which is built on first use.
  const CoreKernel& kernel(const Tiling& tiling);
  /// Allocates a workspace if `workspace` is null. Afterwards, `invocation` has the shapes of any
  /// outputs whose size the kernel decides.
  npu::Report launch(Invocation& invocation, const Tiling& tiling, char* workspace,
                     const npu::Options& options);

  [[nodiscard]] const Definition& definition() const { return definition_; }
  [[nodiscard]] const tiling::Chip& chip() const { return platform_.chip; }
  /// Whether callbacks may read this input's data.
  [[nodiscard]] bool is_readable(int input) const;

 private:
  class CallbackScope;

  const Registration& registration_;
  std::vector<TilingStruct> structs_;
  fe::PlatFormInfos platform_;
  Definition definition_;

  std::mutex mutex_;  ///< Serialises callbacks, which often keep state in static variables.
  std::shared_ptr<void> compile_info_;
  std::mutex kernels_mutex_;
  std::multimap<const Row*, std::pair<std::uint64_t, CoreKernel>> kernels_;
};

}  // namespace tilewright::ops
