#pragma once

#include "chip/instructions/instruction.h"

namespace tilewright::npu {

/// Writes to global memory in the core's atomic mode, and records that for the checks of races.
void store_global(Instruction& instruction, const GlobalPiece& to, const char* data);

}  // namespace tilewright::npu
