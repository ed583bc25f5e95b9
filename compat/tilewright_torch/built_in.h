// A call of one of the vendor's built-in operators, by name. The C++ side only gathers the
// arguments, and python/tilewright/_vendor/built_in_operators.py computes the result.
#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/core/dispatch/Dispatcher.h>

namespace tilewright::torch_compat {

/// Calls an operator that `import torch_npu` has registered, and gives its results.
inline torch::jit::Stack call(const char* name, torch::jit::Stack arguments) {
  c10::Dispatcher::singleton().findSchemaOrThrow(name, "").callBoxed(&arguments);
  return arguments;
}

struct BuiltInCall {
  void add_attribute(const std::string& label, const c10::IValue& value) {
    labels.push_back(label);
    values.push_back(value);
  }
  void run() const {
    call("tilewright_npu::run_built_in", {name, inputs, outputs, labels, values});
  }

  std::string name;
  std::vector<at::Tensor> inputs;
  std::vector<at::Tensor> outputs;
  std::vector<std::string> labels;  ///< Empty for attributes that are given by position.
  c10::impl::GenericList values{c10::AnyType::get()};
};

}  // namespace tilewright::torch_compat
