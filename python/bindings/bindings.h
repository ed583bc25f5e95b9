#pragma once

#include <nanobind/nanobind.h>

#include <string>

/// Our strings hold paths, flags and compiler messages, which need not be UTF-8. So they are
/// converted as `os.fsencode` and `os.fsdecode` do, and any bytes survive the round trip.
template <>
struct nanobind::detail::type_caster<std::string> {
  NB_TYPE_CASTER(std::string, const_name("str"))

  bool from_python(handle given, std::uint32_t, cleanup_list*) noexcept {
    if (!isinstance<str>(given)) return false;
    const auto encoded = steal<bytes>(PyUnicode_EncodeFSDefault(given.ptr()));
    if (encoded.is_valid()) value.assign(encoded.c_str(), encoded.size());
    PyErr_Clear();
    return encoded.is_valid();
  }

  static handle from_cpp(const std::string& text, rv_policy, cleanup_list*) noexcept {
    return PyUnicode_DecodeFSDefaultAndSize(text.data(), std::ssize(text));
  }
};

namespace tilewright::python {

namespace nb = nanobind;

/// Marks a binding that lets other Python threads run during its call.
using Unlocked = nb::call_guard<nb::gil_scoped_release>;

/// The builder and its types, which a kernel's function uses while it is traced.
void bind_language(nb::module_& module);
/// The builder's operations, such as `sum` and `matmul`.
void bind_operations(nb::module_& module);
/// The checks of tile shapes behind `Kernel.check`.
void bind_device_limits(nb::module_& module);
/// Running a kernel's body one operation at a time.
void bind_eager(nb::module_& module);
/// Calling a kernel: reading its arguments, finding its build and running that.
void bind_launcher(nb::module_& module);
/// A kernel that is already traced: running it, saving it and differentiating it.
void bind_traced_kernel(nb::module_& module);
/// Tensors that several processes share.
void bind_ranks(nb::module_& module);
/// Calling a kernel that was saved to a file.
void bind_saved(nb::module_& module);
/// Ascend C kernels: building them, launching them, and what the checker found.
void bind_core_model(nb::module_& module);
/// Whole operators: their definitions, and each step of a call.
void bind_operators(nb::module_& module);
/// What PyTorch's `npu` device needs: its library, its graphs, and the findings of its launches.
void bind_npu_device(nb::module_& module);

}  // namespace tilewright::python
