// The two-phase functions of the vendor's own operators that bindings call. They only gather their
// arguments: python/tilewright/_vendor/built_in_operators.py has the arithmetic.
//
// The library is named libopapi.so, so bindings that open that name find these, and through it all
// the functions of libtilewright.so.
#include <ATen/EmptyTensor.h>

#include <memory>

#include "aclnn/acl_meta.h"
#include "device.h"
#include "opdev/common_types.h"
#include "tilewright_torch/built_in.h"
#include "tilewright_torch/dtypes.h"

namespace tilewright::torch_device {
namespace {

std::vector<int64_t> list_of(const aclTensor* tensor, decltype(aclGetViewShape)* query) {
  int64_t* values = nullptr;
  uint64_t size = 0;
  TORCH_CHECK(query(tensor, &values, &size) == ACLNN_SUCCESS, "a tensor is null");
  const std::unique_ptr<int64_t[]> owned(values);
  return {values, values + size};
}

/// A PyTorch tensor on the memory of `tensor`, which it does not own. The caller of the operator
/// keeps that memory alive until phase two has run.
at::Tensor borrowed(const aclTensor* tensor) {
  const std::vector<int64_t> shape = list_of(tensor, aclGetViewShape);
  const std::vector<int64_t> strides = list_of(tensor, aclGetViewStrides);
  void* data = nullptr;
  int64_t offset = 0;
  aclDataType dtype{};
  aclGetRawTensorAddr(tensor, &data);
  aclGetViewOffset(tensor, &offset);
  aclGetDataType(tensor, &dtype);
  const caffe2::TypeMeta type = c10::scalarTypeToTypeMeta(torch_compat::scalar_type_of(dtype));
  const size_t bytes = at::detail::computeStorageNbytes(shape, strides, type.itemsize(), offset);
  auto result = at::detail::make_tensor<c10::TensorImpl>(
      c10::Storage(c10::Storage::use_byte_size_t(), bytes, c10::DataPtr(data, npu())),
      c10::DispatchKeySet(c10::DispatchKey::PrivateUse1), type);
  result.unsafeGetTensorImpl()->set_sizes_and_strides(shape, strides, offset);
  return result;
}

std::vector<int64_t> values_of(const aclIntArray* array) {
  return array == nullptr ? std::vector<int64_t>() : std::vector(array->begin(), array->end());
}

/// Phase one: stores the arguments in a BuiltInCall, whose address serves as the executor. Errors
/// are not turned into a status. They pass as exceptions through the C functions to the binding,
/// which raises them in Python.
aclnnStatus plan(const char* name, std::initializer_list<const aclTensor*> inputs,
                 const aclTensor* output, std::initializer_list<c10::IValue> attributes,
                 uint64_t* workspace_bytes, aclOpExecutor** executor) {
  auto call = std::make_unique<torch_compat::BuiltInCall>();
  call->name = name;
  for (const aclTensor* input : inputs) call->inputs.push_back(borrowed(input));
  call->outputs.push_back(borrowed(output));
  for (const c10::IValue& value : attributes) call->add_attribute("", value);
  *workspace_bytes = 0;
  *executor = reinterpret_cast<aclOpExecutor*>(call.release());
  return ACLNN_SUCCESS;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
#define TW_TWO_PHASES(Name, parameters, ...)                                                     \
  extern "C" ACLNN_API aclnnStatus Name(void* /*workspace*/, uint64_t /*bytes*/,                 \
                                        aclOpExecutor* executor, aclrtStream /*stream*/) {       \
    std::unique_ptr<torch_compat::BuiltInCall>(                                                  \
        reinterpret_cast<torch_compat::BuiltInCall*>(executor))                                  \
        ->run();                                                                                 \
    return ACLNN_SUCCESS;                                                                        \
  }                                                                                              \
  extern "C" ACLNN_API aclnnStatus Name##GetWorkspaceSize(TW_UNWRAP parameters, uint64_t* bytes, \
                                                          aclOpExecutor** executor) {            \
    return plan(#Name, __VA_ARGS__, bytes, executor);                                            \
  }
#define TW_UNWRAP(...) __VA_ARGS__

// The axes and sizes are declared as int. Callers may pass either an int or an int64_t, and only
// the low 32 bits are valid in both cases.
TW_TWO_PHASES(aclnnIndexSelect,
              (const aclTensor* x, int axis, const aclTensor* index, aclTensor* out), {x, index},
              out, {axis})
TW_TWO_PHASES(aclnnIndexAddV2,
              (const aclTensor* x, int axis, const aclTensor* index, const aclTensor* source,
               const aclScalar* alpha, int /*mode*/, aclTensor* out),
              {x, index, source}, out, {axis, alpha->ToDouble()})
TW_TWO_PHASES(aclnnMaxPool2dWithMask,
              (const aclTensor* x, const aclIntArray* kernel, const aclIntArray* stride,
               const aclIntArray* padding, const aclIntArray* dilation, bool rounds_up,
               aclTensor* out, aclTensor* /*mask*/),
              {x}, out,
              {values_of(kernel), values_of(stride), values_of(padding), values_of(dilation),
               rounds_up})
TW_TWO_PHASES(aclnnThreeInterpolateBackward,
              (const aclTensor* gradient, const aclTensor* index, const aclTensor* weight,
               int points, aclTensor* out),
              {gradient, index, weight}, out, {points})
// NOLINTEND(readability-identifier-naming)

}  // namespace tilewright::torch_device
