// What a tensor's strides say about its memory. They are inline, for the sake of a warm call.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <limits>

#include "base/dtypes.h"
#include "tilewright/tensor_ref.h"

namespace tilewright {

inline constexpr std::int64_t kUnlimited = std::numeric_limits<std::int64_t>::max();

inline bool is_empty(const TensorRef& tensor) {
  return std::count(tensor.shape.begin(), tensor.shape.begin() + tensor.rank, 0) > 0;
}

inline bool is_row_major(const TensorRef& tensor) {
  std::int64_t expected = 1;
  for (int axis = tensor.rank - 1; axis >= 0; --axis) {
    if (tensor.shape[axis] != 1 && tensor.strides[axis] != expected) return is_empty(tensor);
    expected *= tensor.shape[axis];
  }
  return true;
}

struct ByteSpan {
  std::int64_t first;
  std::int64_t length;
};

/// The bytes that a tensor spans along those of its axes whose step, in bytes, is below `limit`.
inline ByteSpan span_of(const TensorRef& tensor, std::int64_t limit = kUnlimited) {
  const int width = info(tensor.dtype).bytes;
  ByteSpan span{reinterpret_cast<std::int64_t>(tensor.data), width};
  for (int axis = 0; axis < tensor.rank; ++axis) {
    const std::int64_t step = tensor.strides[axis] * width;
    if (std::abs(step) >= limit) continue;
    span.first += std::min<std::int64_t>(step, 0) * (tensor.shape[axis] - 1);
    span.length += std::abs(step) * (tensor.shape[axis] - 1);
  }
  return span;
}

}  // namespace tilewright
