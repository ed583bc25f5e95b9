#pragma once

#include "tilewright/npu/only_950.h"

namespace tilewright::npu {

/// Changes `elements` values at once, with the host's own atomic instructions. Returns the old
/// bits.
std::uint64_t apply_atomic(AtomicOp op, Type type, char* address, std::uint64_t value,
                           std::uint64_t expected = 0, int elements = 1);

}  // namespace tilewright::npu
