#pragma once

#include <variant>

#include "base/scalar.h"
#include "jit/ascendc.h"
#include "npu/launch.h"
#include "tilewright/npu/entry.h"
#include "tilewright/tensor_ref.h"

namespace tilewright {

/// An Ascend C kernel, built from its source and loaded, to run on the core model.
class CoreKernel {
 public:
  struct Source {
    jit::Path file;
    std::string entry;  ///< May be left out if the file has only one.
    std::vector<std::string> template_arguments;
    jit::Words flags;
    tiling::Chip chip;
  };

  /// Memory that the launch makes, and that holds nothing at first.
  struct Workspace {
    std::int64_t bytes;
  };
  /// Bytes are a struct, or what a pointer points to. A list goes to a ListTensorDesc.
  using Argument = std::variant<std::nullptr_t, TensorRef, std::vector<TensorRef>, Scalar,
                                std::string, Workspace>;

  /// Throws UserError if there is no such entry, and CompilerError if it does not build.
  explicit CoreKernel(const Source& source);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] int parameters() const { return entry_.count; }

  /// Throws UserError if the arguments do not suit the entry. The chip is the source's.
  [[nodiscard]] npu::Report launch(std::span<const Argument> arguments, std::int64_t blocks,
                                   std::uint64_t tiling_key, npu::Options options) const;

 private:
  Source source_;
  jit::Module module_;
  npu::Entry entry_{};
  std::string name_;
};

}  // namespace tilewright
