// The state that a host program's launches share.
#pragma once

#include "chip/launch.h"

namespace tilewright::npu {

/// As the program was built, and as the environment says.
Options host_options();
tiling::Chip host_chip();
/// Empty unless the program was built for one.
const std::string& chosen_chip();
std::vector<Allocation> host_allocations();
/// Prints the findings that the program has not yet seen, and writes the files that it asked for.
void publish(const Report& report);

}  // namespace tilewright::npu
