// EXEC_NPU_CMD_EXT(aclnnName, arguments...) runs both phases of an operator on PyTorch's tensors.
#pragma once

#include <dlfcn.h>

#include <cstdlib>
#include <fstream>
#include <sstream>

#include "aclnn/acl_meta.h"
#include "tilewright_torch/plugin.h"

namespace tilewright::torch_compat {

/// The folders of the custom operators, in the order in which they are searched.
inline std::vector<std::string> vendor_folders() {
  const auto setting = [](const char* name) {
    const char* const value = std::getenv(name);
    return std::string(value != nullptr ? value : "");
  };
  std::vector<std::string> folders;
  std::istringstream listed(setting("ASCEND_CUSTOM_OPP_PATH"));
  for (std::string folder; std::getline(listed, folder, ':');) folders.push_back(folder);
  const std::string vendors = setting("ASCEND_OPP_PATH") + "/vendors/";
  std::ifstream configuration(vendors + "config.ini");
  for (std::string line; std::getline(configuration >> std::ws, line);) {
    if (!line.starts_with("load_priority=")) continue;
    std::istringstream names(line.substr(line.find('=') + 1, line.find('\r') - line.find('=') - 1));
    for (std::string name; std::getline(names, name, ',');) folders.push_back(vendors + name);
  }
  return folders;
}

inline void* find_function(const std::string& name) {
  std::vector<std::string> libraries = vendor_folders();
  for (std::string& library : libraries) library += "/op_api/lib/libcust_opapi.so";
  libraries.emplace_back("libopapi.so");
  for (const std::string& library : libraries) {
    void* const handle = dlopen(library.c_str(), RTLD_LAZY);
    if (void* const function = handle != nullptr ? dlsym(handle, name.c_str()) : nullptr)
      return function;
  }
  TORCH_CHECK(
      false, name, " is in none of ", c10::Join(", ", libraries),
      "; build it with `tilewright op build`, and add its folder to ASCEND_CUSTOM_OPP_PATH");
}

/// Converts the arguments of one call, and destroys the converted ones afterwards.
class Converter {
 public:
  aclTensor* operator()(const at::Tensor& tensor) {
    return owned(describe(tensor), aclDestroyTensor);
  }
  aclTensorList* operator()(at::TensorList tensors) {
    std::vector<const aclTensor*> members;
    for (const at::Tensor& tensor : tensors) members.push_back(describe(tensor));
    return owned(aclCreateTensorList(members.data(), members.size()), aclDestroyTensorList);
  }
  aclScalar* operator()(const at::Scalar& scalar) {
    const at::Tensor value = at::scalar_tensor(scalar, scalar.type());
    return owned(aclCreateScalar(value.data_ptr(), acl_type_of(scalar.type())), aclDestroyScalar);
  }
  aclIntArray* operator()(at::IntArrayRef values) {
    return owned(aclCreateIntArray(values.data(), values.size()), aclDestroyIntArray);
  }
  aclBoolArray* operator()(at::ArrayRef<bool> values) {
    return owned(aclCreateBoolArray(values.data(), values.size()), aclDestroyBoolArray);
  }
  aclFloatArray* operator()(at::ArrayRef<float> values) {
    return owned(aclCreateFloatArray(values.data(), values.size()), aclDestroyFloatArray);
  }
  aclFloatArray* operator()(at::ArrayRef<double> values) {
    return (*this)(std::vector<float>(values.begin(), values.end()));
  }
  aclDataType operator()(at::ScalarType type) { return acl_type_of(type); }
  const char* operator()(const char* words) { return words; }
  const char* operator()(const std::string& words) { return words.c_str(); }
  template <class T>
    requires std::is_arithmetic_v<T>
  auto operator()(T number) {
    // The callee reads all 64 bits of an integer attribute, and a double for a float.
    using Wide = std::conditional_t<std::is_floating_point_v<T>, double, int64_t>;
    return static_cast<std::conditional_t<std::is_same_v<T, bool>, bool, Wide>>(number);
  }
  template <class T>
  auto operator()(const std::optional<T>& given) {
    return given ? (*this)(*given) : nullptr;
  }

 private:
  static aclTensor* describe(const at::Tensor& tensor) {
    if (!tensor.defined()) return nullptr;
    if (tensor.is_cpu() && tensor.dim() > 0) {
      TORCH_WARN_ONCE(
          "An operator is given a tensor on the CPU. Tilewright runs it, but the real device "
          "differs: it needs .npu() first.");
    }
    TORCH_CHECK(!tensor.is_neg() && !tensor.is_conj(),
                "an operator cannot take a view that is negated or conjugated lazily");
    return aclCreateTensor(tensor.sizes().data(), tensor.dim(), acl_type_of(tensor.scalar_type()),
                           tensor.strides().data(), tensor.storage_offset(), ACL_FORMAT_ND, nullptr,
                           0, tensor.storage().mutable_data());
  }
  template <class T>
  T* owned(T* object, aclnnStatus (*destroy)(const T*)) {
    objects_.push_back(std::shared_ptr<T>(object, destroy));
    return object;
  }

  std::vector<std::shared_ptr<void>> objects_;
};

template <class... Arguments>
void run_both_phases(const char* name, void* first, void* second, const Arguments&... arguments) {
  Converter convert;
  uint64_t bytes = 0;
  aclOpExecutor* executor = nullptr;
  using First = aclnnStatus(decltype(convert(arguments))..., uint64_t*, aclOpExecutor**);
  using Second = aclnnStatus(void*, uint64_t, aclOpExecutor*, aclrtStream);
  at_npu::native::OpCommand::RunOpApi(name, [&] {
    const aclnnStatus status =
        reinterpret_cast<First*>(first)(convert(arguments)..., &bytes, &executor);
    if (status != ACLNN_SUCCESS) return status;
    const at::Tensor workspace = at_npu::native::OpPreparation::unsafe_empty_workspace(bytes);
    return reinterpret_cast<Second*>(second)(workspace.data_ptr(), bytes, executor,
                                             c10_npu::getCurrentNPUStream());
  });
}

}  // namespace tilewright::torch_compat

#define EXEC_NPU_CMD_EXT(name, ...)                                                       \
  do {                                                                                    \
    static void* const tw_first =                                                         \
        ::tilewright::torch_compat::find_function(#name "GetWorkspaceSize");              \
    static void* const tw_second = ::tilewright::torch_compat::find_function(#name);      \
    ::tilewright::torch_compat::run_both_phases(#name, tw_first, tw_second, __VA_ARGS__); \
  } while (false)
