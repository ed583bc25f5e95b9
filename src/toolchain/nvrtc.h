#pragma once

#include <string>

#include "base/visibility.h"
#include "toolchain/files.h"

namespace tilewright::toolchain {

/// Pastes in the parts of the prelude that CUDA source includes, so that it stands alone.
std::string with_prelude(const std::string& source);

/// A folder in which packages put NVIDIA's libraries, to be searched before the system's.
TW_FOR_BINDINGS void add_package_folder(const Path& folder);

/// Machine code for an architecture such as 90, from the cache or from NVRTC. If NVRTC does not
/// know that one, it is PTX, which the driver compiles. A driver cannot load the code of a later
/// major version than its own. Throws CompilerError with NVRTC's log.
TW_FOR_BINDINGS std::string compile_for_gpu(const std::string& source, int architecture,
                                            int driver_version);

}  // namespace tilewright::toolchain
