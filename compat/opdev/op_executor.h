// Collects the steps of one call in phase one, and runs them in phase two.
#pragma once

#include "opdev/common_types.h"

namespace tilewright::ops {
class StepSequence;
}

/// An executor owns every object that its methods return.
struct aclOpExecutor {
  aclOpExecutor();
  ~aclOpExecutor();

  /// A dense tensor in the workspace.
  aclTensor* AllocTensor(const op::Shape& shape, op::DataType dtype,
                         op::Format format = ge::FORMAT_ND);
  aclTensor* AllocTensor(const op::Shape& storageShape, const op::Shape& /*originShape*/,
                         op::DataType dtype, op::Format format,
                         op::Format /*originFormat*/ = ge::FORMAT_ND) {
    return AllocTensor(storageShape, dtype, format);
  }
  /// A tensor with no shape yet, which INFER_SHAPE then sets.
  aclTensor* AllocTensor(op::DataType dtype, op::Format format, op::Format /*originFormat*/) {
    return AllocTensor(op::Shape(), dtype, format);
  }
  aclIntArray* AllocIntArray(const int64_t* values, uint64_t size) {
    return tw_make<aclIntArray>(values, size);
  }
  aclFloatArray* AllocFloatArray(const float* values, uint64_t size) {
    return tw_make<aclFloatArray>(values, size);
  }
  aclBoolArray* AllocBoolArray(const bool* values, uint64_t size) {
    return tw_make<aclBoolArray>(values, size);
  }
  aclTensorList* AllocTensorList(const aclTensor* const* tensors, uint64_t size) {
    return tw_make<aclTensorList>(tensors, size);
  }
  aclScalar* AllocScalar(const void* value, op::DataType dtype) {
    return tw_make<aclScalar>(value, dtype);
  }
  template <typename T>
  aclScalar* AllocScalar(T value) {
    return AllocScalar(&value, tilewright::ops::dtype_of<T>());
  }

  /// A constant tensor of rank 1. It is null if the values cannot be converted.
  const aclTensor* ConvertToTensor(const aclScalar* value, op::DataType dtype) {
    return value == nullptr ? nullptr
                            : tw_constant(value->GetData(), value->GetDataType(), 1, dtype);
  }
  template <typename T>
  const aclTensor* ConvertToTensor(const tilewright::ops::Array<T>* values, op::DataType dtype) {
    return values == nullptr ? nullptr : ConvertToTensor(values->GetData(), values->Size(), dtype);
  }
  template <typename T>
  const aclTensor* ConvertToTensor(const T* values, uint64_t size, op::DataType dtype) {
    return tw_constant(values, tilewright::ops::dtype_of<T>(), size, dtype);
  }

  /// Another view of the same memory. The offset counts from the start of that memory.
  aclTensor* CreateView(const aclTensor* tensor, const op::Shape& shape, int64_t offset);
  aclTensor* CreateView(const aclTensor* tensor, const op::Shape& shape,
                        const op::Shape& storageShape, const op::Strides& strides, int64_t offset);

  uint64_t GetWorkspaceSize() const;

  template <class T, class... Arguments>
  T* tw_make(const Arguments&... arguments) {
    const auto made = std::make_shared<T>(arguments...);
    tw_owned.push_back(made);
    return made.get();
  }
  const aclTensor* tw_constant(const void* values, op::DataType given, uint64_t size,
                               op::DataType wanted);

  std::vector<std::shared_ptr<void>> tw_owned;
  std::shared_ptr<tilewright::ops::StepSequence> tw_sequence;
};

/// All of phase two. It consumes the executor, unless that is repeatable.
aclnnStatus CommonOpExecutorRun(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor,
                                aclrtStream stream);

class UniqueExecutor {
 public:
  explicit UniqueExecutor(const char* function);
  UniqueExecutor(UniqueExecutor&& other) noexcept
      : executor_(std::exchange(other.executor_, nullptr)) {}
  ~UniqueExecutor();

  aclOpExecutor* get() const { return executor_; }
  aclOpExecutor* operator->() const { return executor_; }
  void ReleaseTo(aclOpExecutor** executor) { *executor = std::exchange(executor_, nullptr); }

 private:
  aclOpExecutor* executor_;
};

#define CREATE_EXECUTOR() UniqueExecutor(__func__)
