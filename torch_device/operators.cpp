// Every PyTorch operator runs on the device by calling its CPU kernel on the same memory.
#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/core/CPUAllocator.h>
#include <c10/core/GradMode.h>
#include <c10/core/InferenceMode.h>
#include <torch/library.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <set>
#include <span>

#include "device.h"

namespace tilewright::torch_device {
namespace {

using c10::DispatchKey;
using torch::jit::Stack;

bool is_on_npu(const at::Tensor& tensor) { return tensor.defined() && tensor.is_privateuseone(); }
/// Whether this is a CPU tensor that the real device would refuse beside its own tensors. It
/// accepts only those with no axes.
bool is_stray(const at::Tensor& tensor) {
  return tensor.defined() && tensor.is_cpu() && tensor.dim() > 0;
}

bool is_written(const c10::Argument& argument) {
  return argument.alias_info() != nullptr && argument.alias_info()->isWrite();
}

/// Replaces each tensor in an argument or a result, which may be a list of them.
template <class Change>
void change_tensors(c10::IValue& value, const Change& change) {
  if (value.isTensor()) {
    value = change(value.toTensor());
  } else if (value.isTensorList() || value.isOptionalTensorList()) {
    const c10::impl::GenericList list = value.toList().copy();
    for (size_t i = 0; i < list.size(); ++i) {
      if (const c10::IValue& item = list.get(i); item.isTensor())
        list.set(i, change(item.toTensor()));
    }
    value = list;
  }
}

void warn_of_mixed_devices(const c10::OperatorHandle& op) {
  TORCH_WARN_ONCE(op.schema().name(),
                  " is given tensors of both the npu and the CPU. Tilewright runs it, but the real "
                  "device differs: it raises an error.");
}

/// One call of a CPU kernel. It sees a CPU alias of each tensor, so it reads and writes the
/// device's memory in place.
class HostCall {
 public:
  void run(const c10::OperatorHandle& op, Stack& stack) {
    const c10::FunctionSchema& schema = op.schema();
    const size_t first = stack.size() - schema.arguments().size();
    bool has_stray = false;
    for (size_t i = first; i < stack.size(); ++i) {
      c10::IValue& value = stack[i];
      if (value.isDevice() && value.toDevice().is_privateuseone()) value = c10::Device(c10::kCPU);
      if (value.isStorage() && value.toStorage().device().is_privateuseone())
        value = on_host(value.toStorage());
      const bool may_be_on_cpu = value.isOptionalTensorList();  // Those are indices.
      change_tensors(value, [&](const at::Tensor& given) {
        has_stray |= is_stray(given) && !may_be_on_cpu;
        return alias_of(given, is_written(schema.arguments()[i - first]));
      });
    }
    if (schema.name() == "aten::copy_") {
      warn_if_widened(operands_[0].given, operands_[1].given);
    } else if (has_stray) {
      warn_of_mixed_devices(op);
    }
    op.redispatchBoxed(c10::DispatchKeySet(DispatchKey::CPU), &stack);
    carry_back_resizes();
    for (size_t i = first; i < stack.size(); ++i)
      change_tensors(stack[i], [this](const at::Tensor& result) { return result_for(result); });
  }

 private:
  struct Memory {
    c10::Storage on_device;
    c10::Storage on_host;
  };
  struct Operand {
    at::Tensor given;
    at::Tensor alias;
    bool is_written;
  };

  static void warn_if_widened(const at::Tensor& to, const at::Tensor& from) {
    if (is_on_npu(to) && is_on_npu(from) && to.scalar_type() == at::kDouble &&
        from.scalar_type() != at::kDouble) {
      TORCH_WARN_ONCE(
          "A tensor on the npu is converted to float64. Tilewright does so, but the real "
          "device differs: it gives float32.");
    }
  }

  /// A CPU storage on the same memory. Each device storage gets just one, because CPU kernels
  /// detect overlapping operands by comparing their storages.
  c10::Storage on_host(const c10::Storage& storage) {
    for (const Memory& known : memories_) {
      if (known.on_device.is_alias_of(storage)) return known.on_host;
    }
    c10::Storage alias(c10::Storage::use_byte_size_t(), storage.nbytes(),
                       c10::DataPtr(storage.mutable_data(), c10::kCPU), c10::GetCPUAllocator(),
                       storage.resizable());
    return memories_.emplace_back(Memory{storage, std::move(alias)}).on_host;
  }

  /// The memory that an alias stands for, or else a copy of memory that the kernel allocated.
  c10::Storage on_device(const c10::Storage& storage) {
    for (const Memory& known : memories_) {
      if (known.on_host.is_alias_of(storage)) return known.on_device;
    }
    c10::Storage copy = new_storage(storage.nbytes());
    if (storage.data() != nullptr) std::memcpy(copy.mutable_data(), storage.data(), copy.nbytes());
    return memories_.emplace_back(Memory{std::move(copy), storage}).on_device;
  }

  at::Tensor alias_of(const at::Tensor& given, bool is_written) {
    for (Operand& known : operands_) {
      if (!known.given.is_same(given)) continue;
      return operands_.emplace_back(Operand{given, known.alias, is_written}).alias;
    }
    at::Tensor alias = given;
    if (is_on_npu(given))
      alias = tensor_on(on_host(given.storage()), c10::DispatchKeySet(DispatchKey::CPU), given);
    return operands_.emplace_back(Operand{given, std::move(alias), is_written}).alias;
  }

  /// Applies to the device's tensors what the CPU kernel did to the aliases that it wrote: it may
  /// have changed their shapes, reallocated their storage, or given them another storage.
  void carry_back_resizes() {
    for (const auto& [device, host] : memories_) {
      if (host.data() == device.data()) continue;
      resize_storage(device, host.nbytes());
      std::copy_n(static_cast<const char*>(host.data()), host.nbytes(),
                  static_cast<char*>(device.mutable_data()));
    }
    for (const auto& [given, alias, is_written] : operands_) {
      if (!is_written || !is_on_npu(given)) continue;
      c10::TensorImpl& own = *given.unsafeGetTensorImpl();
      if (c10::Storage storage = on_device(alias.storage()); !storage.is_alias_of(own.storage()))
        own.set_storage_keep_dtype(std::move(storage));
      if (own.sizes() != alias.sizes() || own.strides() != alias.strides() ||
          own.storage_offset() != alias.storage_offset())
        own.set_sizes_and_strides(alias.sizes(), alias.strides(), alias.storage_offset());
    }
  }

  at::Tensor result_for(const at::Tensor& result) {
    for (const Operand& known : operands_) {
      if (known.alias.is_same(result)) return known.given;
    }
    // The device has no sparse or quantised tensors, so those stay on the CPU.
    if (!result.defined() || !result.is_cpu() || result.layout() != at::kStrided ||
        result.is_quantized() || result.is_nested())
      return result;
    const c10::Storage storage = on_device(result.storage());
    // A view is an inference tensor only if its base is, whatever the mode.
    std::optional<c10::InferenceMode> as_base;
    for (const Operand& known : operands_) {
      if (!as_base && is_on_npu(known.given) && known.given.storage().is_alias_of(storage) &&
          known.given.is_inference() != c10::InferenceMode::is_enabled())
        as_base.emplace(known.given.is_inference());
    }
    return tensor_on(storage, c10::DispatchKeySet(DispatchKey::PrivateUse1), result);
  }

  std::vector<Memory> memories_;
  std::vector<Operand> operands_;
};

void run_on_host(const c10::OperatorHandle& op, Stack* stack) { HostCall().run(op, *stack); }

/// Autograd refuses a gradient on another device than its tensor. So a call that mixes devices
/// first moves its operands to one of them, in a way that autograd records.
void differentiate(const c10::OperatorHandle& op, c10::DispatchKeySet keys, Stack* stack) {
  const auto& parameters = op.schema().arguments();
  const auto arguments = std::span(*stack).last(parameters.size());
  const auto is_real_stray = [](const at::Tensor& one) {
    return is_stray(one) && !c10::isIntegralType(one.scalar_type(), true);
  };
  bool is_mixed = false;
  bool needs_gradient = false;
  c10::Device target = npu();
  for (size_t i = 0; i < arguments.size() && c10::GradMode::is_enabled(); ++i) {
    change_tensors(arguments[i], [&](const at::Tensor& one) {
      is_mixed |= is_real_stray(one);
      needs_gradient |= one.defined() && one.requires_grad();
      if (is_written(parameters[i]) && one.defined()) target = one.device();
      return one;
    });
  }
  for (size_t i = 0; i < arguments.size() && is_mixed && needs_gradient; ++i) {
    warn_of_mixed_devices(op);
    change_tensors(arguments[i], [&](const at::Tensor& one) {
      return is_real_stray(one) || is_on_npu(one) ? one.to(target) : one;
    });
  }
  // AutogradOther has the same kernels as the key that this function has taken.
  const c10::DispatchKeySet below(c10::DispatchKeySet::FULL_AFTER, DispatchKey::AutogradOther);
  op.redispatchBoxed((keys & below).add(DispatchKey::AutogradOther), stack);
}

bool takes_several_tensors(const c10::FunctionSchema& schema) {
  int tensors = 0;
  for (const c10::Argument& argument : schema.arguments()) {
    if (argument.type()->isSubtypeOf(*c10::OptionalType::ofTensor())) ++tensors;
    if (argument.type()->isSubtypeOf(*c10::ListType::ofTensors())) tensors += 2;
  }
  return tensors > 1;
}

/// Operators that must go through run_on_host although they have no CPU kernel of their own. For a
/// device other than the CPU, their generic kernel calls code that the device has to supply.
constexpr std::array<std::string_view, 4> kGenericOnCpu{
    "aten::copy_", "aten::convolution", "aten::_convolution", "aten::convolution_backward"};

/// Registers run_on_host for each ATen operator that has a CPU kernel. The fallback below is not
/// enough, since PyTorch prefers an operator's generic kernel to a fallback. Also registers
/// differentiate for the operators that could be given tensors of two devices.
void register_operators() {
  c10::Dispatcher& dispatcher = c10::Dispatcher::singleton();
  static auto& library = *new torch::Library(torch::Library::IMPL, "aten", {}, __FILE__, __LINE__);
  for (const c10::OperatorName& name : dispatcher.getAllOpNames()) {
    const auto op = dispatcher.findSchema(name);
    if (!op || !name.name.starts_with("aten::")) continue;
    if (name.name.starts_with("aten::_thnn_fused")) continue;  // See _recurrent.py.
    if (c10::toString(name) == "aten::sort.stable") continue;  // See _sort.py.
    const auto has = [&](DispatchKey key) { return op->hasKernelForDispatchKey(key); };
    const auto add = [&](DispatchKey key, torch::CppFunction function) {
      library.impl(c10::toString(name).c_str(), torch::dispatch(key, std::move(function)));
    };
    const bool is_named = std::count(kGenericOnCpu.begin(), kGenericOnCpu.end(), name.name) != 0 &&
                          name.overload_name.empty();
    if ((has(DispatchKey::CPU) || is_named) && !has(DispatchKey::PrivateUse1))
      add(DispatchKey::PrivateUse1, torch::CppFunction::makeFromBoxedFunction<run_on_host>());
    if (has(DispatchKey::Autograd) && !has(DispatchKey::CompositeImplicitAutograd) &&
        name.name != "aten::copy_" && takes_several_tensors(op->schema()))
      add(DispatchKey::AutogradPrivateUse1,
          torch::CppFunction::makeFromBoxedFunction<differentiate>());
  }
}

}  // namespace

TORCH_LIBRARY_IMPL(_, PrivateUse1, library) {
  library.fallback(torch::CppFunction::makeFromBoxedFunction<run_on_host>());
}

TORCH_LIBRARY_FRAGMENT(tilewright_npu, library) {
  library.def("register_operators() -> ()", register_operators);
}

}  // namespace tilewright::torch_device
