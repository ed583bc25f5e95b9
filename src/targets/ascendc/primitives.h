// The IR's operations in the chip's calls. Every dtype computes as FP32 or INT32.
#pragma once

#include "targets/ascendc/calls.h"

namespace tilewright::ascendc {

/// Gives nothing if the chip's calls cannot express it. The result is rounded or wrapped to
/// `dtype`.
std::optional<Id> apply_primitive(Calls& calls, ir::Op op, DType dtype, std::vector<Id> args);
Id apply_cast(Calls& calls, Id x, DType from, DType to, ir::Cast how);

/// From the dtype in which a value is stored to the one in which it is computed, and back.
Id widen(Calls& calls, Id stored, DType dtype);
Id narrow(Calls& calls, Id x, DType dtype);
/// Keeps the low bits of an integer, extended as `dtype` extends them.
Id wrap(Calls& calls, Id x, DType dtype);

}  // namespace tilewright::ascendc
