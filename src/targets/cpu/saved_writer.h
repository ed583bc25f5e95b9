// The source that a saved kernel has besides its loops.
#pragma once

#include "targets/cpu/save.h"
#include "targets/cpu/scheduled.h"

namespace tilewright::cpu {

struct SavedKernel {
  const ir::Program& program;
  const Scheduled& scheduled;
  std::span<const TensorRef> examples;
  const SaveOptions& options;
  std::string prefix;  ///< Of the C functions.
  /// For each argument, where its elements are among the constants, or -1.
  std::vector<std::int64_t> offsets;
};

inline constexpr std::string_view kSavedBanner = "// A kernel that was saved by Tilewright.";
inline constexpr std::string_view kConstantsSymbol = "tilewright_constants";

std::string write_saved_header(const SavedKernel& saved);
/// The tables of prelude/saved/tables.h, and the exported symbols.
std::string write_saved_tables(const SavedKernel& saved);

}  // namespace tilewright::cpu
