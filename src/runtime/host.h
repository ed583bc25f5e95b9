#pragma once

#include <string>
#include <vector>

#include "base/visibility.h"
#include "prelude/cpu/launch.h"
#include "tilewright/dtype.h"
#include "tiling/platform.h"

namespace tilewright::runtime {

/// The machine that this process runs on.
struct TW_FOR_BINDINGS Host {
  tiling::Platform platform;
  /// Selects the instruction set by name, so that the flags say all that a binary needs.
  std::vector<std::string> compiler_flags;
  prelude::Products products;

  [[nodiscard]] const prelude::Multiplier& multiplier_for(DType dtype) const;
};

/// TILEWRIGHT_ISA can rule out extensions that the CPU has.
TW_FOR_BINDINGS Host detect_host();

/// The value of an environment variable, or "" if it is not set.
TW_FOR_BINDINGS std::string setting(const char* name);
/// A setting that must be a positive number, if it is given.
double numeric_setting(const char* name, double otherwise);

}  // namespace tilewright::runtime
