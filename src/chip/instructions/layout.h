#pragma once

#include "chip/instructions/instruction.h"

namespace tilewright::npu {

/// Returns false if an access was out of bounds, and nothing was done.
bool move_bytes(Instruction& instruction, const Piece& to, const Piece& from);

/// Sets element i of `to` to the element at byte `offsets[i]` of `from`. All are read before any is
/// written. Returns false if an access was out of bounds, and nothing was done.
bool permute(Instruction& instruction, const Piece& to, const LocalView& from,
             std::vector<std::int32_t> offsets, bool may_overlap = false);

}  // namespace tilewright::npu
