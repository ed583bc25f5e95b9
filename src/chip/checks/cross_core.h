#pragma once

#include "chip/machine/core.h"

namespace tilewright::npu {

/// Compares the access logs of all cores after a launch. A race is two conflicting accesses that no
/// synchronisation orders, whatever order they happened to run in.
void find_cross_core_races(const Device& device, std::span<const Outcome> cores,
                           Findings& findings);

}  // namespace tilewright::npu
