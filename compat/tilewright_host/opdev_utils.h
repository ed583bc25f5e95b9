// Helpers for shapes, dtypes and formats in API code.
#pragma once

#include "opdev/common_types.h"

namespace op {

/// By NumPy's rules.
bool BroadcastInferShape(const Shape& a, const Shape& b, Shape& result);
inline bool CheckBroadcastShape(const Shape& a, const Shape& b) {
  Shape result;
  return BroadcastInferShape(a, b, result);
}
inline ShapeVector ToShapeVector(const Shape& shape) { return {shape.begin(), shape.end()}; }
inline void ToShape(const int64_t* extents, uint64_t rank, Shape& shape) {
  shape = Shape(extents, rank);
}
inline void ToShape(const ShapeVector& extents, Shape& shape) {
  ToShape(extents.data(), extents.size(), shape);
}
inline bool IsContiguous(const aclTensor* tensor) { return tensor->tw_view.is_dense(); }

/// The empty pack makes this a template, so that overload resolution prefers an operator's own
/// CheckType.
template <typename... None>
bool CheckType(DataType dtype, const std::initializer_list<DataType>& among, None...) {
  return std::count(among.begin(), among.end(), dtype) != 0;
}
/// DT_UNDEFINED if the two have no common type.
DataType PromoteType(DataType a, DataType b);
bool CanCast(DataType from, DataType to);
bool IsComplexType(DataType dtype);
bool IsFloatingType(DataType dtype);
bool IsIntegralType(DataType dtype, bool includesBool = false);
inline size_t TypeSize(DataType dtype) { return ge::GetSizeByDataType(dtype); }
inline DataType ToOpDataType(aclDataType dtype) {
  return dtype == ACL_DT_UNDEFINED ? ge::DT_UNDEFINED : static_cast<DataType>(dtype);
}
inline aclDataType ToAclDataType(DataType dtype) {
  return dtype == ge::DT_UNDEFINED ? ACL_DT_UNDEFINED : static_cast<aclDataType>(dtype);
}

/// True for the hardware's blocked layouts.
bool IsPrivateFormat(Format format);

ge::AscendString ToString(const Shape& shape);
ge::AscendString ToString(const Strides& strides);
ge::AscendString ToString(DataType dtype);
ge::AscendString ToString(const std::initializer_list<DataType>& dtypes);
ge::AscendString ToString(Format format);

}  // namespace op
