// What the bindings need of the targets, beyond their public headers.
#pragma once

#include "base/visibility.h"
#include "chip/launch.h"
#include "tilewright/ascendc.h"
#include "tilewright/cuda.h"

namespace tilewright::cuda {

/// Compiles what `launch` would run.
TW_FOR_BINDINGS void prepare(const Kernel& kernel, Kernel::Arguments arguments, int device);

}  // namespace tilewright::cuda

namespace tilewright::ascendc {

/// As `run`, with the whole report.
TW_FOR_BINDINGS npu::Report launch(const Kernel& kernel, Kernel::Arguments arguments,
                                   std::string_view chip);

}  // namespace tilewright::ascendc
