#include "tilewright/tensor_ref.h"

#include "base/check.h"

namespace tilewright {

TensorRef::TensorRef(void* data, DType dtype, std::initializer_list<std::int64_t> shape)
    : TensorRef(data, dtype, std::span(shape.begin(), shape.size())) {}

TensorRef::TensorRef(const void* data, DType dtype, std::initializer_list<std::int64_t> shape)
    : TensorRef(const_cast<void*>(data), dtype, shape) {
  writable = false;
}

TensorRef::TensorRef(void* data, DType dtype, std::span<const std::int64_t> shape,
                     std::span<const std::int64_t> strides)
    : data(data), dtype(dtype), rank(count(shape)) {
  if (rank > kMaxRank)
    throw UserError(text("a tensor has rank {}, and the limit is {}", rank, kMaxRank));
  if (!strides.empty() && count(strides) != rank) {
    throw UserError(
        text("a tensor of rank {} cannot have {}", rank, count_of(count(strides), "stride")));
  }
  std::int64_t dense = 1;
  for (int axis = rank - 1; axis >= 0; --axis) {
    this->shape[axis] = shape[axis];
    this->strides[axis] = strides.empty() ? dense : strides[axis];
    dense *= shape[axis];
  }
}

}  // namespace tilewright
