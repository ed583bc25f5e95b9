// Questions about a tensor's view of its memory.
#pragma once

#include "opdev/common_types.h"
#include "tilewright/dtype.h"

namespace tilewright::ops {

/// Throws Failure, with the dtype's name, if we cannot compute with it.
DType real_dtype(op::DataType dtype);

View workspace_view(const op::Shape& shape, op::DataType dtype, op::Format format = ge::FORMAT_ND);
/// Of rank 1. Throws Failure if the values cannot be converted.
View constant_view(const void* values, op::DataType given, std::int64_t size, op::DataType wanted);

bool are_same(const View& a, const View& b);
/// Of the first element. It is null where the storage has no address.
char* address_of(const View& view);
/// From the start of the storage to the end of the last element, or 0 if there are none.
std::int64_t bytes_reached(const View& view);

}  // namespace tilewright::ops
