#pragma once

#include "chip/instructions/instruction.h"

namespace tilewright::npu {

/// Element i of `to` becomes a copy from byte `offsets[i]` of `from`. All are read before any is
/// written. False if it had to be skipped.
bool permute(Instruction& instruction, const Piece& to, const LocalView& from,
             std::vector<std::int32_t> offsets, bool may_overlap = false);

}  // namespace tilewright::npu
