// The 950 can keep values in registers. A *register run* is a sequence of element-wise ops over the
// same axes. It becomes one vector function, which loads each input once and stores only what is
// needed later. Every value has 32-bit lanes there, so 64 elements go through the whole run at a
// time.
#pragma once

#include "base/text.h"
#include "targets/ascendc/tile_ops.h"

namespace tilewright::ascendc {

/// Reorders each section's ops into runs that are as long as they can be, and marks those.
/// Afterwards every mask is made and used in runs, and is held in memory as an INT32 0 or 1.
void form_register_runs(TileProgram& program);

/// Writes the run that starts at `first`. Its tensors in memory must have been declared.
void write_register_run(const TileProgram& program, Id first, const std::string& count,
                        Writer& out);

}  // namespace tilewright::ascendc
