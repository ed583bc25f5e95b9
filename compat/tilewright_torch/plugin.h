// The C++ API of `torch_npu`, the vendor's plug-in for PyTorch, which users' bindings include. Each
// of the plug-in's header names forwards to this file: see toolkit/layout.cmake.
#pragma once

#include <ATen/ATen.h>

#include <functional>
#include <string>
#include <vector>

#include "acl/acl.h"
#include "tilewright_torch/built_in.h"
#include "tilewright_torch/dtypes.h"
#include "tilewright_torch/streams.h"

// The real plug-in's headers put these two names in the global namespace, and bindings rely on it.
using std::string;
using std::vector;

#define TORCH_NPU_API __attribute__((visibility("default")))

#define ASCEND_LIKELY(condition) C10_LIKELY(condition)
#define ASCEND_UNLIKELY(condition) C10_UNLIKELY(condition)

#define ASCEND_LOGE(...) aclAppLog(ACL_ERROR, __func__, __FILE__, __LINE__, __VA_ARGS__)
#define ASCEND_LOGW(...) aclAppLog(ACL_WARNING, __func__, __FILE__, __LINE__, __VA_ARGS__)
#define ASCEND_LOGI(...) aclAppLog(ACL_INFO, __func__, __FILE__, __LINE__, __VA_ARGS__)
#define ASCEND_LOGD(...) aclAppLog(ACL_DEBUG, __func__, __FILE__, __LINE__, __VA_ARGS__)

enum class ErrCode { SUC, PARAM, TYPE, VALUE, PTR, INTERNAL, MEMORY, NOT_SUPPORT, NOT_FOUND };
#define PTA_ERROR(code) (static_cast<void>(code), std::string(" [" #code "]"))
#define OPS_ERROR(code) PTA_ERROR(code)
#define NPU_CHECK_ERROR(call, ...)                                                      \
  do {                                                                                  \
    const auto tw_status = (call);                                                      \
    TORCH_CHECK(tw_status == 0, #call " gave ", tw_status, ": ", aclGetRecentErrMsg()); \
  } while (false)

namespace torch_npu::utils {

inline c10::DeviceType get_npu_device_type() { return c10::DeviceType::PrivateUse1; }

inline bool is_npu(const c10::Device& device) { return device.is_privateuseone(); }
inline bool is_npu(const at::TensorOptions& options) { return is_npu(options.device()); }
inline bool is_npu(const at::Tensor& tensor) { return tensor.defined() && is_npu(tensor.device()); }

template <class T>
void torch_check_npu(const T& given) {
  TORCH_CHECK(is_npu(given), "expected a tensor on the npu");
}

}  // namespace torch_npu::utils

namespace at_npu::native {

class CalcuOpUtil {
 public:
  static aclDataType ConvertToAclDataType(at::ScalarType type) {
    return tilewright::torch_compat::acl_type_of(type);
  }
};

inline int64_t get_npu_format(const at::Tensor& tensor) {
  return tilewright::torch_compat::call("npu::get_npu_format", {tensor})[0].toInt();
}
inline at::Tensor npu_format_cast(const at::Tensor& tensor, int64_t format) {
  return tilewright::torch_compat::call("npu::npu_format_cast", {tensor, format})[0].toTensor();
}
inline at::Tensor empty_with_format(c10::IntArrayRef sizes, const c10::TensorOptions& options,
                                    int64_t format, bool /*keep_format*/ = false) {
  return npu_format_cast(at::empty(sizes, options), format);
}

class OpPreparation {
 public:
  static at::Tensor apply_tensor_without_format(c10::IntArrayRef sizes,
                                                const c10::TensorOptions& options) {
    return at::empty(sizes, options);
  }
  static at::Tensor apply_tensor_without_format(const at::Tensor& like, c10::IntArrayRef sizes) {
    return at::empty(sizes, like.options());
  }
  static at::Tensor apply_tensor_without_format(const at::Tensor& like) {
    return at::empty(like.sizes(), like.options());
  }

#define TW_APPLY(Name)                                                                         \
  static at::Tensor Name(const at::Tensor& like) { return apply_tensor_without_format(like); } \
  static at::Tensor Name(const at::Tensor& like, c10::IntArrayRef sizes) {                     \
    return at::empty(sizes, like.options());                                                   \
  }                                                                                            \
  static at::Tensor Name(const at::Tensor& like, const c10::TensorOptions& options) {          \
    return at::empty(like.sizes(), options);                                                   \
  }                                                                                            \
  static at::Tensor Name(c10::IntArrayRef sizes, const c10::TensorOptions& options,            \
                         const at::Tensor& /*like*/) {                                         \
    return at::empty(sizes, options);                                                          \
  }
  TW_APPLY(apply_tensor)
  TW_APPLY(ApplyTensor)
#undef TW_APPLY

  static at::Tensor unsafe_empty_workspace(uint64_t bytes) {
    return at::empty({static_cast<int64_t>(bytes)},
                     at::TensorOptions(c10_npu::tw_device()).dtype(at::kByte));
  }
  static aclDataType convert_to_acl_data_type(at::ScalarType type) {
    return tilewright::torch_compat::acl_type_of(type);
  }
  static void check_tensor(const std::initializer_list<at::Tensor>& inputs, at::Tensor& out,
                           at::ScalarType dtype, c10::IntArrayRef sizes) {
    torch_npu::utils::torch_check_npu(out);
    TORCH_CHECK(out.scalar_type() == dtype, "the output is ", out.scalar_type(), ", not ", dtype);
    if (out.sizes() == sizes) return;
    for (const at::Tensor& input : inputs) {
      TORCH_CHECK(!input.is_same(out), "a tensor that is written in place has the shape ",
                  out.sizes(), ", and the result ", sizes);
    }
    out.resize_(sizes);
  }
};

/// Describes a call step by step, and then runs it. Run calls the handler from SetCustomHandler if
/// there is one, and otherwise the vendor's built-in operator of the given name.
class OpCommand {
 public:
  using Handler = std::function<int()>;

  OpCommand& Name(const std::string& name) {
    call_.name = name;
    return *this;
  }
  OpCommand& SetCustomHandler(Handler handler) {
    handler_ = std::move(handler);
    return *this;
  }
  OpCommand& Input(const at::Tensor& tensor, const std::string& /*name*/ = "") {
    call_.inputs.push_back(tensor);
    return *this;
  }
  OpCommand& Input(c10::IntArrayRef values, at::ScalarType dtype = at::kLong) {
    return Input(at::tensor(values).to(dtype));
  }
  OpCommand& Input(const c10::Scalar& value, at::ScalarType dtype) {
    return Input(at::scalar_tensor(value, dtype));
  }
  OpCommand& Output(at::Tensor& tensor, const std::string& /*name*/ = "") {
    call_.outputs.push_back(tensor);
    return *this;
  }
  template <class T>
  OpCommand& Attr(const std::string& name, const T& value) {
    if constexpr (std::is_convertible_v<T, c10::IntArrayRef> && !std::is_arithmetic_v<T>) {
      call_.add_attribute(name, c10::IntArrayRef(value));
    } else {
      call_.add_attribute(name, value);
    }
    return *this;
  }

  void Run() { handler_ ? RunOpApi(call_.name, handler_) : call_.run(); }
  OpCommand& Sync() { return *this; }

  static void RunOpApi(const std::string& name, const Handler& handler, bool /*sync*/ = false) {
    const int status = handler();
    TORCH_CHECK(status == 0, name, " gave ", status, ": ", aclGetRecentErrMsg());
  }
  static void RunOpApiV2(const std::string& name, const Handler& handler, bool sync = false) {
    RunOpApi(name, handler, sync);
  }

 private:
  tilewright::torch_compat::BuiltInCall call_;
  Handler handler_;
};

}  // namespace at_npu::native
