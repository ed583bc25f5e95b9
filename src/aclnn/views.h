// Helpers for View, which is a tensor's shape, strides and offset in its storage.
#pragma once

#include "opdev/common_types.h"
#include "tilewright/dtype.h"

namespace tilewright::ops {

/// Tilewright's dtype for one of the vendor's. Throws Failure if we cannot compute with it.
DType real_dtype(op::DataType dtype);

View workspace_view(const op::Shape& shape, op::DataType dtype, op::Format format = ge::FORMAT_ND);
/// A constant tensor of rank 1, converted to `wanted`. Throws Failure if the values cannot be
/// converted.
View constant_view(const void* values, op::DataType given, std::int64_t size, op::DataType wanted);

bool are_same(const View& a, const View& b);
/// The address of the first element, or null if the storage has no address yet.
char* address_of(const View& view);
/// The bytes from the start of the storage to the end of the last element, or 0 for an empty view.
/// Throws Failure if the shape, strides or offset are invalid.
std::int64_t bytes_reached(const View& view);

}  // namespace tilewright::ops
