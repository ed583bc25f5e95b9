// The state that a host program's launches share.
#pragma once

#include "chip/launch.h"

namespace tilewright::npu {

/// The options that the program was built with, overridden by the environment.
Options host_options();
TW_FOR_BINDINGS tiling::Chip host_chip();
/// The chip that the program was built for, else the one in TILEWRIGHT_CHIP, or else "".
std::string chosen_chip();
std::vector<Allocation> host_allocations();
/// The end of these bytes, if they lie in one of those allocations, and else null. The allocator's
/// rounding is then real memory.
char* end_if_allocated(void* data, std::int64_t bytes);
/// Prints the findings that no earlier launch has printed, and writes the files that
/// TILEWRIGHT_JSON and TILEWRIGHT_REPORT name.
void publish(const Report& report);
/// From now on, this process keeps its findings for `take_findings`. They are not printed, and do
/// not change the exit status.
TW_FOR_BINDINGS void keep_findings();
TW_FOR_BINDINGS std::vector<Finding> take_findings();

}  // namespace tilewright::npu
