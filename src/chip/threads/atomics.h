#pragma once

#include "tilewright/npu/only_950.h"

namespace tilewright::npu {

/// Applies `op` to `elements` adjacent values as one atomic update, with the host's own atomic
/// instructions. Returns the bits that were there before.
std::uint64_t apply_atomic(AtomicOp op, Type type, char* address, std::uint64_t value,
                           std::uint64_t expected = 0, int elements = 1);

}  // namespace tilewright::npu
