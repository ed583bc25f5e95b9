#pragma once

#include <nanobind/nanobind.h>

namespace tilewright::python {

namespace nb = nanobind;

/// The builder and its operations, which a kernel's body calls as it is traced.
void bind_language(nb::module_& module);
/// The warm call.
void bind_launcher(nb::module_& module);
/// Ascend C kernels: building them, launching them, and what the checker found.
void bind_core_model(nb::module_& module);
/// Whole operators: their definitions, and each step of a call.
void bind_operators(nb::module_& module);

}  // namespace tilewright::python
