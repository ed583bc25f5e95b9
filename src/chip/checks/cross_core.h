#pragma once

#include "chip/machine/core.h"

namespace tilewright::npu {

/// Compares the traces of cores that have ended. It looks at what ordered their accesses, and not
/// at the order in which they happened to run.
void find_cross_core_races(const Device& device, std::span<const Outcome> cores,
                           Findings& findings);

}  // namespace tilewright::npu
