// The 950 can keep values in registers. A *chain* is a run of element-wise ops over the same axes.
// It becomes one vector function, which loads each input once and stores only what is needed later.
// Every value has 32-bit lanes there, so 64 elements go through the whole chain at a time.
#pragma once

#include "base/text.h"
#include "targets/ascendc/tile_ops.h"

namespace tilewright::ascendc {

/// Reorders each section's ops into chains that are as long as they can be, and marks those.
/// Afterwards every mask is made and used in chains, and is held in memory as an INT32 0 or 1.
void form_chains(TileProgram& program);

/// Writes the chain that starts at `first`. Its tensors in memory must have been declared.
void write_chain(const TileProgram& program, Id first, const std::string& count, Writer& out);

}  // namespace tilewright::ascendc
