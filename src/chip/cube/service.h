#pragma once

#include "chip/machine/core.h"

namespace tilewright::npu {

/// After a launch in the served style, reports the groups whose cores did not keep in step.
void compare_served_cores(const Device& device, std::span<const Outcome> cores, Findings& findings);

}  // namespace tilewright::npu
