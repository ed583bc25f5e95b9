#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>
#include <unistd.h>

#include "aclnn/status.h"
#include "base/interrupt.h"
#include "bindings.h"
#include "driver/dispatcher.h"
#include "runtime/host.h"
#include "runtime/threads.h"
#include "tilewright/error.h"
#include "tiling/chips.h"
#include "toolchain/cache.h"
#include "toolchain/nvrtc.h"
#include "toolchain/toolchain.h"

namespace tilewright::python {
namespace {

/// Raises `Thrown` in Python as a new class with these bases.
template <class Thrown>
nb::handle bind_error(nb::module_& module, const std::string& name, const char* doc,
                      nb::handle bases) {
  PyObject* type = PyErr_NewExceptionWithDoc(
      (PyModule_GetName(module.ptr()) + ("." + name)).c_str(), doc, bases.ptr(), nullptr);
  module.attr(name.c_str()) = nb::handle(type);
  nb::register_exception_translator(
      [](const std::exception_ptr& thrown, void* python_type) {
        try {
          std::rethrow_exception(thrown);
        } catch (const Thrown& error) {
          PyErr_Format(static_cast<PyObject*>(python_type), "%s",
                       error.what());  // Takes any bytes.
        }
      },
      type);
  return type;
}

void bind_errors(nb::module_& module) {
  const nb::handle base =
      bind_error<Error>(module, "Error", "The base of Tilewright's errors.", PyExc_Exception);
  const nb::handle mistake = bind_error<UserError>(
      module, "UserError", "A mistake in a kernel, or in the arguments of a call.",
      nb::make_tuple(base, nb::handle(PyExc_ValueError)));
  // For an index out of range, some PyTorch operators raise IndexError and others RuntimeError.
  // This error is both, so that code which catches either still works when it is compiled.
  bind_error<targets::PositionError>(
      module, "PositionError", "An index was out of range.",
      nb::make_tuple(mistake, nb::handle(PyExc_IndexError), nb::handle(PyExc_RuntimeError)));
  bind_error<ops::Refusal>(module, "Refusal",
                           "An operator's own tiling or shape inference said no.", mistake);
  bind_error<CompilerError>(module, "CompilerError",
                            "A compiler or the CUDA driver is missing, or a compiler failed.",
                            nb::make_tuple(base, nb::handle(PyExc_RuntimeError)));
}

void bind_environment(nb::module_& module) {
  nb::class_<toolchain::Cache>(module, "Cache")
      .def(nb::init<>())
      .def_prop_ro("folder", &toolchain::Cache::folder)
      .def_prop_ro("limit", &toolchain::Cache::limit)
      .def("entry_sizes",
           [](const toolchain::Cache& cache) {
             std::vector<std::uintmax_t> sizes;
             for (const auto& entry : cache.entries()) sizes.push_back(entry.bytes);
             return sizes;
           })
      .def("clear", &toolchain::Cache::clear);
  nb::class_<toolchain::Toolchain>(module, "Toolchain")
      .def("__init__",
           [](toolchain::Toolchain* self) {
             new (self) toolchain::Toolchain(
                 toolchain::Toolchain::for_emitted_code(runtime::detect_host().compiler_flags));
           })
      .def_prop_ro("compiler", &toolchain::Toolchain::compiler)
      .def_prop_ro("flags", &toolchain::Toolchain::flags);
  using tiling::Chip;
  nb::class_<Chip>(module, "Chip")
      .def_ro("name", &Chip::name)
      .def_ro("architecture", &Chip::architecture)
      .def_ro("vector_cores", &Chip::vector_cores)
      .def_ro("cube_cores", &Chip::cube_cores);
  module.attr("DEFAULT_CHIP") = tiling::kDefaultChip;
  module.def("find_chip", tiling::find_chip)
      .def("latest_build_seconds", Dispatcher::latest_build_seconds);
  module.def("product_instruction",
             [](DType dtype) { return runtime::detect_host().multiplier_for(dtype).name; });
  module.def("instruction_set", [] { return runtime::detect_host().platform.name; })
      .def("available_threads", runtime::available_threads)
      .def("installation", installation);
  using Released = nb::call_guard<nb::gil_scoped_release>;
  module.def("add_package_folder", toolchain::add_package_folder)
      .def("check_gpu", cuda::check, Released());
  module.def(
      "compile_for_gpu", [](const std::string& source, int architecture, int driver_version) {
        const std::string binary = toolchain::compile_for_gpu(source, architecture, driver_version);
        return nb::bytes(binary.data(), binary.size());
      });
}

}  // namespace
}  // namespace tilewright::python

NB_MODULE(_native, module) {
  using namespace tilewright::python;
  // Kernels are usually globals, and may well outlive the module as the interpreter ends.
  nb::set_leak_warnings(false);
  tilewright::interrupt_handler = [] {
    // Only the main thread handles signals, and any other may outlive the interpreter.
    if (gettid() != getpid() || Py_IsInitialized() == 0) return;
    const nb::gil_scoped_acquire locked;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
  };
  bind_errors(module);
  bind_language(module);
  bind_environment(module);
  bind_operations(module);
  bind_device_limits(module);
  bind_eager(module);
  bind_traced_kernel(module);
  bind_launcher(module);
  bind_ranks(module);
  bind_saved(module);
  bind_core_model(module);
  bind_operators(module);
  bind_npu_device(module);
}
