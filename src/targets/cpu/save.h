// Saves a build as a shared object that needs nothing of ours, with a C header.
#pragma once

#include "base/files.h"
#include "compiler/ir/program.h"
#include "tilewright/tensor_ref.h"

namespace tilewright::cpu {

struct SaveOptions {
  Path path;
  std::string isa;  ///< Empty for this machine's.
  /// How many of the last arguments are results, whose shapes the saved kernel works out.
  int results = 0;
  std::vector<int> scalars{};  ///< The arguments of shape [1] that the caller sees with no axes.
  std::string nesting{};       ///< See `tilewright_interface`.
};

/// `examples` suit the program. Those for its constants are saved with it, and must be row-major.
/// Of the others, only the types are read. If this throws, no file has been changed.
TW_FOR_BINDINGS void save(const ir::Program& program, std::span<const TensorRef> examples,
                          const SaveOptions& options);

}  // namespace tilewright::cpu
