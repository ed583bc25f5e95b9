// Checks that many public functions share.
#pragma once

#include "aclnn_kernels/common/op_error_check.h"
#include "op_api/op_api_def.h"

namespace op {

template <typename... Tensors>
bool CheckNotNull2Tensor(const Tensors*... tensors) {
  CHECK_COND(((tensors != nullptr) && ...), false, "a tensor is null");
  return true;
}
template <typename... Tensors>
bool CheckNotNull3Tensor(const Tensors*... tensors) {
  return CheckNotNull2Tensor(tensors...);
}
template <typename... Tensors>
bool CheckNotNull4Tensor(const Tensors*... tensors) {
  return CheckNotNull2Tensor(tensors...);
}

inline bool CheckSameShape1In1Out(const aclTensor* self, const aclTensor* out) {
  OP_CHECK_MAX_DIM(self, MAX_SUPPORT_DIMS_NUMS, return false)
  OP_CHECK_SHAPE_NOT_EQUAL(out, self, return false)
  return true;
}

/// Returns `newer` on the 910B and later chips, and otherwise `older`.
inline const std::initializer_list<DataType>& GetDtypeSupportListV2(
    const std::initializer_list<DataType>& newer, const std::initializer_list<DataType>& older) {
  return GetCurrentPlatformInfo().GetSocVersion() <= SocVersion::ASCEND910E ? newer : older;
}

}  // namespace op
