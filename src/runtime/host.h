#pragma once

#include <string>
#include <vector>

#include "base/visibility.h"
#include "prelude/cpu/launch.h"
#include "tilewright/dtype.h"
#include "tiling/platform.h"

namespace tilewright::runtime {

/// A machine to compile for.
struct TW_FOR_BINDINGS Host {
  std::string_view isa;  ///< The name of its instruction set, as a user gives it.
  tiling::Platform platform;
  /// Selects the instruction set by name, so that the flags say all that a binary needs.
  std::vector<std::string> compiler_flags;
  prelude::Products products;

  [[nodiscard]] const prelude::Multiplier& multiplier_for(DType dtype) const;
};

/// The machine that this process runs on. TILEWRIGHT_ISA can rule out extensions that it has.
TW_FOR_BINDINGS Host detect_host();

/// A machine like this one, with the instruction set of that name. Throws UserError if this
/// architecture has none.
Host host_with(std::string_view isa);
/// Whether this machine has the instruction set of that name. Throws as `host_with` does.
bool can_run(std::string_view isa);
/// The name of the best instruction set that this machine runs, up to `most` if that is given.
std::string_view best_isa(std::string_view most = {});

}  // namespace tilewright::runtime
