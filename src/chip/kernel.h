#pragma once

#include <variant>

#include "base/scalar.h"
#include "chip/launch.h"
#include "chip/machine/global_memory.h"
#include "tilewright/npu/entry.h"
#include "tilewright/tensor_ref.h"
#include "toolchain/ascendc.h"

namespace tilewright {

/// An Ascend C kernel, built from its source and loaded, to run on the core model.
class CoreKernel {
 public:
  /// C++ that comes before the source, unless the source defines a struct of this name itself.
  struct Declaration {
    std::string name;
    std::string code;
    bool operator==(const Declaration&) const = default;
  };

  struct Source {
    Path file;
    std::string entry;  ///< May be left out if the file has only one.
    std::vector<std::string> template_arguments;
    toolchain::Words flags;
    tiling::Chip chip;
    /// Gives the template arguments instead, by the source's ASCENDC_TPL_ARGS_DECL.
    std::optional<std::uint64_t> key = {};
    std::vector<Declaration> declarations = {};
    /// In place of the file's own. It may include only our headers.
    std::string text = {};
  };

  /// Memory that holds nothing at first. With no `data`, the launch makes it.
  struct Workspace {
    std::int64_t bytes;
    char* data = nullptr;
  };
  /// A pointer into some memory.
  struct Within {
    npu::Allocation memory;
    std::int64_t offset = 0;
  };
  /// Bytes are a struct, or what a pointer points to. A list goes to a ListTensorDesc.
  using Argument = std::variant<std::nullptr_t, TensorRef, Within, std::vector<npu::Shaped>, Scalar,
                                std::string, Workspace>;

  /// Throws UserError if there is no such entry, and CompilerError if it does not build.
  explicit CoreKernel(const Source& source);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const Source& source() const { return source_; }
  [[nodiscard]] bool is_template() const { return entry_.is_template; }
  [[nodiscard]] int parameters() const { return entry_.count; }

  /// Throws UserError if the arguments do not suit the entry. The chip is the source's.
  [[nodiscard]] npu::Report launch(std::span<const Argument> arguments, std::int64_t blocks,
                                   std::uint64_t tiling_key, npu::Options options) const;

 private:
  static toolchain::Module build(const Source& source);

  Source source_;
  toolchain::Module module_;
  npu::Entry entry_{};
  std::string name_;
};

}  // namespace tilewright
