#pragma once

#include "npu/launch.h"
#include "tilewright/ascendc.h"

namespace tilewright::ascendc {

/// As `run`, with the whole report. The code is checked in strict mode.
npu::Report launch(const Kernel& kernel, Kernel::Arguments arguments, std::string_view chip);

}  // namespace tilewright::ascendc
