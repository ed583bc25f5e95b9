#include "../../device.h"
#include "aclnnop/aclnn_add.h"
#include "axpy.h"

/// Phase one of a function of our own, which is one L0 step.
static aclnnStatus PlanInPlace(const aclTensor* self, const aclTensor* other, float alpha,
                               uint64_t* bytes, aclOpExecutor** executor) {
  auto owned = CREATE_EXECUTOR();
  if (l0op::AxpyInplace(self, other, alpha, owned.get()) == nullptr) return ACLNN_ERR_PARAM_INVALID;
  *bytes = owned->GetWorkspaceSize();
  owned.ReleaseTo(executor);
  return ACLNN_SUCCESS;
}

template <typename T>
std::vector<T> InPlace(aclDataType dtype, T first, float alpha) {
  const DeviceTensor<T> self(dtype, {1}, {first});
  const DeviceTensor<T> other(dtype, {3}, {0, 1, 2});
  Call(PlanInPlace, CommonOpExecutorRun, self.Get(), other.Get(), alpha);
  return other.Values();
}

int main() {
  Check(aclInit(nullptr));
  const DeviceTensor<float> column(ACL_FLOAT, {2, 1}, {10, 20});
  const DeviceTensor<float> row(ACL_FLOAT, {3}, {1, 2, 3});
  const DeviceTensor<float> out(ACL_FLOAT, {2, 3}, std::vector<float>(6));
  float half = 0.5;
  const aclScalar* alpha = aclCreateScalar(&half, ACL_FLOAT);
  Call(aclnnAddGetWorkspaceSize, aclnnAdd, column.Get(), row.Get(), alpha, out.Get());
  aclDestroyScalar(alpha);
  Print("aclnnAdd", out.Values());

  // The AI core computes in FP32, and the control CPU in integers.
  Print("INT32", InPlace<int32_t>(ACL_INT32, 16777217, 2));
  Print("INT64", InPlace<int64_t>(ACL_INT64, 16777217, 2));
  return aclFinalize();
}
