// Builds the user's own Ascend C and operator sources with the host compiler.
#pragma once

#include "base/visibility.h"
#include "tiling/chips.h"
#include "toolchain/module.h"

namespace tilewright::toolchain {

/// The flags for compiling any Ascend C or operator source, the further flags for a kernel, and the
/// flags for linking.
TW_FOR_BINDINGS Words ascendc_flags();
TW_FOR_BINDINGS Words device_flags(const tiling::Chip& chip);
TW_FOR_BINDINGS Words link_flags();

/// Lets the model name the line that divides by zero. It is for compiling a kernel and not for
/// linking it, where it would bring in the sanitiser's library.
inline constexpr const char* kFindZeroDivisors = "-fsanitize=integer-divide-by-zero";
/// The device compiler's flag for adding no synchronisation. Among a kernel's flags, it makes the
/// checking strict.
inline constexpr const char* kNoAutomaticOrder = "--cce-auto-sync=off";

/// A translation unit: a source file, and the flags that apply to it alone.
struct Unit {
  Path file;
  Words flags;
  /// If not empty, replaces the file's contents. It must include none of the user's headers.
  std::string text = {};
};

/// Turns a unit's preprocessed text into the text to compile.
using Finish = std::function<std::string(size_t unit, const std::string& preprocessed)>;

/// Builds the units into one library, through the cache. The key covers the files that they
/// include, but cannot cover `finish`, so `what` must differ whenever `finish` does something
/// different.
Module build_units(const std::vector<Unit>& units, const std::string& what, const Finish& finish,
                   const char* entry_point);

}  // namespace tilewright::toolchain
