// Ready-made shape inference, and helpers for it.
#pragma once

#include "register/op_impl_registry.h"

namespace tilewright::ops {

/// By NumPy's rules. `result` may be one of the operands.
bool broadcast_shapes(const gert::Shape& a, const gert::Shape& b, gert::Shape& result);
ge::graphStatus reduce_shape(const gert::Shape* shape, const std::vector<int64_t>& axes,
                             bool keeps_axes, gert::Shape* result);
/// Appends the tensor's elements to `values`. Returns false unless they are integers that callbacks
/// may read.
bool read_integers(const gert::Tensor* tensor, std::vector<int64_t>& values);

}  // namespace tilewright::ops

namespace Ops::Base {

ge::graphStatus InferShape4Elewise(gert::InferShapeContext* context);
ge::graphStatus InferShape4Broadcast(gert::InferShapeContext* context);
ge::graphStatus InferShape4Broadcast(gert::InferShapeContext* context, size_t inputs);
/// The axes are input 1, and attribute 0 says whether they are kept.
ge::graphStatus InferShape4Reduce(gert::InferShapeContext* context);

inline bool BroadcastShape(const gert::Shape* a, const gert::Shape* b, gert::Shape* result) {
  return a != nullptr && b != nullptr && result != nullptr &&
         tilewright::ops::broadcast_shapes(*a, *b, *result);
}

template <typename T>
ge::graphStatus ReduceDimsWithKeepDims(const gert::Shape* shape, const T* axes, int32_t count,
                                       gert::Shape* result) {
  return tilewright::ops::reduce_shape(shape, {axes, axes + count}, true, result);
}
template <typename T>
ge::graphStatus ReduceDimsWithoutKeepDims(const gert::Shape* shape, const T* axes, int32_t count,
                                          gert::Shape* result) {
  return tilewright::ops::reduce_shape(shape, {axes, axes + count}, false, result);
}

inline bool IsUnknownRank(const gert::Shape& shape) {
  return shape == gert::Shape{ge::UNKNOWN_DIM_NUM};
}
inline void SetUnknownRank(gert::Shape& shape) { shape = {ge::UNKNOWN_DIM_NUM}; }
inline bool IsUnknownShape(const gert::Shape& shape) {
  return std::count(shape.begin(), shape.end(), ge::UNKNOWN_DIM) != 0;
}
inline void SetUnknownShape(int64_t rank, gert::Shape& shape) {
  shape.SetDimNum(rank);
  for (int64_t axis = 0; axis < rank; ++axis) shape.SetDim(axis, ge::UNKNOWN_DIM);
}

template <typename T>
bool GetConstInt(const gert::ExtendedKernelContext* context, int64_t input, T& value) {
  std::vector<int64_t> values;
  if (!tilewright::ops::read_integers(context->GetInputTensor(input), values) || values.empty())
    return false;
  value = static_cast<T>(values[0]);
  return true;
}
inline bool GetConstIntToShape(const gert::ExtendedKernelContext* context, int64_t input,
                               gert::Shape& shape) {
  std::vector<int64_t> values;
  if (!tilewright::ops::read_integers(context->GetInputTensor(input), values)) return false;
  shape = gert::Shape(values.data(), values.size());
  return values.size() <= gert::Shape::kMaxDimNum;
}

}  // namespace Ops::Base
