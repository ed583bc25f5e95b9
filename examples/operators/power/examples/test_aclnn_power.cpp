#include "../../device.h"
#include "aclnn_power.h"

template <typename T>
std::vector<T> Powers(aclDataType dtype) {
  const DeviceTensor<T> bases(dtype, {3, 1}, {-2, 0, 8});
  const DeviceTensor<T> exponents(dtype, {3}, {0, 3, -1});
  const DeviceTensor<T> results(dtype, {3, 3}, std::vector<T>(9));
  Call(aclnnPowerGetWorkspaceSize, aclnnPower, bases.Get(), exponents.Get(), results.Get());
  return results.Values();
}

int main() {
  Check(aclInit(nullptr));
  Print("FP32", Powers<float>(ACL_FLOAT));
  Print("INT8", Powers<int8_t>(ACL_INT8));
  return aclFinalize();
}
