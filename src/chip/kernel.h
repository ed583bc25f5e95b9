#pragma once

#include <variant>

#include "base/scalar.h"
#include "base/visibility.h"
#include "chip/launch.h"
#include "chip/machine/global_memory.h"
#include "tilewright/npu/entry.h"
#include "tilewright/tensor_ref.h"
#include "toolchain/ascendc.h"

namespace tilewright {

/// An Ascend C kernel, built from its source and loaded, to run on the core model.
class TW_FOR_BINDINGS CoreKernel {
 public:
  /// C++ that is inserted before the source, unless the source itself defines a struct called
  /// `name`.
  struct Declaration {
    std::string name;
    std::string code;
    bool operator==(const Declaration&) const = default;
  };

  struct Source {
    Path file;
    std::string entry;  ///< May be empty if the file has only one entry.
    std::vector<std::string> template_arguments;
    toolchain::Words flags;
    tiling::Chip chip;
    /// A tiling key. If set, the template arguments are decoded from it, using the source's
    /// ASCENDC_TPL_ARGS_DECL.
    std::optional<std::uint64_t> key = {};
    std::vector<Declaration> declarations = {};
    /// If not empty, this is compiled in place of the file's contents. It may include only
    /// Tilewright's headers.
    std::string text = {};
  };

  /// Scratch memory, which starts as garbage. The launch allocates it if `data` is null.
  struct Workspace {
    std::int64_t bytes;
    char* data = nullptr;
  };
  /// A pointer to `offset` bytes into an allocation.
  struct Within {
    npu::Allocation memory;
    std::int64_t offset = 0;
  };
  /// A string holds raw bytes: a struct that is passed by value, or the data behind a pointer. A
  /// vector of tensors is passed in the format that ListTensorDesc reads.
  using Argument = std::variant<std::nullptr_t, TensorRef, Within, std::vector<npu::Shaped>, Scalar,
                                std::string, Workspace>;

  /// Throws UserError if there is no such entry, and CompilerError if it does not build.
  explicit CoreKernel(const Source& source);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const Source& source() const { return source_; }
  [[nodiscard]] bool is_template() const { return entry_.is_template; }
  [[nodiscard]] int parameters() const { return entry_.count; }

  /// Throws UserError if the arguments do not match the entry's parameters. `options.chip` is
  /// replaced by the source's chip.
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
