// Builds the user's own Ascend C and operator sources with the host compiler.
#pragma once

#include "tiling/chips.h"
#include "toolchain/module.h"

namespace tilewright::toolchain {

/// What all such sources are compiled with, what only kernels are, and what they are linked with.
Words ascendc_flags();
Words device_flags(const tiling::Chip& chip);
Words link_flags();

/// A source file, and the flags that only it takes.
struct Unit {
  Path file;
  Words flags;
  std::string text = {};  ///< In place of the file's own, if it includes none of the user's.
};

/// Gives the text to compile for a unit's preprocessed text.
using Finish = std::function<std::string(size_t unit, const std::string& preprocessed)>;

/// Builds one library through the cache, which follows the files that the units include. `what`
/// must change with whatever `finish` does.
Module build_units(const std::vector<Unit>& units, const std::string& what, const Finish& finish,
                   const char* entry_point);

}  // namespace tilewright::toolchain
