// Expresses the IR's operations as the chip's calls. Every dtype is computed in FP32 or INT32.
#pragma once

#include "targets/ascendc/calls.h"

namespace tilewright::ascendc {

/// Applies an element-wise op, and rounds or wraps the result to `dtype`. Returns nothing if the
/// chip's calls cannot express the op.
std::optional<Id> apply_primitive(Calls& calls, ir::Op op, DType dtype, std::vector<Id> args);
Id apply_cast(Calls& calls, Id x, DType from, DType to, ir::Cast how);

/// From the dtype in which a value is stored to the one in which it is computed, and back.
Id widen(Calls& calls, Id stored, DType dtype);
Id narrow(Calls& calls, Id x, DType dtype);
/// Truncates an INT32 to the width of `dtype`, and sign-extends or zero-extends it back.
Id wrap(Calls& calls, Id x, DType dtype);

}  // namespace tilewright::ascendc
