// Converts between PyTorch's dtypes and the vendor's.
#pragma once

#include <c10/core/ScalarType.h>

#include "acl/acl_base.h"

namespace tilewright::torch_compat {

inline constexpr std::pair<c10::ScalarType, aclDataType> kDtypes[] = {
    {c10::kFloat, ACL_FLOAT},
    {c10::kHalf, ACL_FLOAT16},
    {c10::kBFloat16, ACL_BF16},
    {c10::kDouble, ACL_DOUBLE},
    {c10::kBool, ACL_BOOL},
    {c10::kChar, ACL_INT8},
    {c10::kShort, ACL_INT16},
    {c10::kInt, ACL_INT32},
    {c10::kLong, ACL_INT64},
    {c10::kByte, ACL_UINT8},
    {c10::kUInt16, ACL_UINT16},
    {c10::kUInt32, ACL_UINT32},
    {c10::kUInt64, ACL_UINT64},
    {c10::kComplexHalf, ACL_COMPLEX32},
    {c10::kComplexFloat, ACL_COMPLEX64},
    {c10::kComplexDouble, ACL_COMPLEX128},
    {c10::kFloat8_e5m2, ACL_FLOAT8_E5M2},
    {c10::kFloat8_e4m3fn, ACL_FLOAT8_E4M3FN},
};

inline aclDataType acl_type_of(c10::ScalarType given) {
  for (const auto& [own, vendors] : kDtypes) {
    if (own == given) return vendors;
  }
  TORCH_CHECK(false, "the npu has no dtype for ", given);
}

inline c10::ScalarType scalar_type_of(aclDataType given) {
  for (const auto& [own, vendors] : kDtypes) {
    if (vendors == given) return own;
  }
  TORCH_CHECK(false, "PyTorch has no dtype for the aclDataType ", static_cast<int>(given));
}

}  // namespace tilewright::torch_compat
