// What the programs beside each operator share: tensors on the device, and a two-phase call.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <vector>

#include "acl/acl.h"
#include "aclnn/acl_meta.h"

inline void Check(int status) {
  if (status == ACL_SUCCESS) return;
  std::printf("failed with %d: %s\n", status, aclGetRecentErrMsg());
  std::exit(1);
}

template <typename T>
class DeviceTensor {
 public:
  DeviceTensor(aclDataType dtype, const std::vector<int64_t>& shape, const std::vector<T>& values)
      : bytes_(values.size() * sizeof(T)) {
    Check(aclrtMalloc(&data_, bytes_, ACL_MEM_MALLOC_HUGE_FIRST));
    Check(aclrtMemcpy(data_, bytes_, values.data(), bytes_, ACL_MEMCPY_HOST_TO_DEVICE));
    tensor_ = aclCreateTensor(shape.data(), shape.size(), dtype, nullptr, 0, ACL_FORMAT_ND,
                              shape.data(), shape.size(), data_);
  }
  DeviceTensor(const DeviceTensor&) = delete;
  DeviceTensor& operator=(const DeviceTensor&) = delete;
  ~DeviceTensor() {
    aclDestroyTensor(tensor_);
    aclrtFree(data_);
  }

  aclTensor* Get() const { return tensor_; }
  std::vector<T> Values() const {
    std::vector<T> values(bytes_ / sizeof(T));
    Check(aclrtMemcpy(values.data(), bytes_, data_, bytes_, ACL_MEMCPY_DEVICE_TO_HOST));
    return values;
  }

 private:
  size_t bytes_;
  void* data_ = nullptr;
  aclTensor* tensor_ = nullptr;
};

template <typename PhaseOne, typename PhaseTwo, typename... Arguments>
void Call(PhaseOne plan, PhaseTwo run, Arguments... arguments) {
  uint64_t bytes = 0;
  aclOpExecutor* executor = nullptr;
  Check(plan(arguments..., &bytes, &executor));
  void* workspace = nullptr;
  if (bytes > 0) Check(aclrtMalloc(&workspace, bytes, ACL_MEM_MALLOC_HUGE_FIRST));
  Check(run(workspace, bytes, executor, nullptr));
  Check(aclrtSynchronizeStream(nullptr));
  if (bytes > 0) Check(aclrtFree(workspace));
}

template <typename T>
void Print(const char* label, const std::vector<T>& values) {
  std::printf("%s:", label);
  for (const T value : values) std::printf(" %.17g", static_cast<double>(value));
  std::printf("\n");
}
