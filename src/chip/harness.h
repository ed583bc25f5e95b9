// The state that a host program's launches share.
#pragma once

#include "chip/launch.h"

namespace tilewright::npu {

/// The options that the program was built with, overridden by the environment.
Options host_options();
tiling::Chip host_chip();
/// The chip that the program was built for, or "" if none was chosen.
const std::string& chosen_chip();
std::vector<Allocation> host_allocations();
/// Prints the findings that no earlier launch has printed, and writes the files that
/// TILEWRIGHT_JSON and TILEWRIGHT_REPORT name.
void publish(const Report& report);

}  // namespace tilewright::npu
