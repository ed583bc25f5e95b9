#pragma once

#include "chip/instructions/instruction.h"

namespace tilewright::npu {

/// Loads one chunk, and returns the part of it that lay inside the allocation. Returns nothing if
/// `to` is outside local memory, and the instruction must stop.
std::optional<GlobalPiece> load_global(Instruction& instruction, const Piece& to,
                                       const GlobalView& from, std::int64_t offset);

/// Writes to global memory in the core's atomic mode, and records that for the checks of races.
void store_global(Instruction& instruction, const GlobalPiece& to, const char* data);

}  // namespace tilewright::npu
