#include <nanobind/stl/function.h>
#include <nanobind/stl/optional.h>

#include "arrays.h"
#include "chip/capture.h"
#include "chip/harness.h"
#include "toolchain/ascendc.h"

namespace tilewright::python {
namespace {

using Build = std::function<nb::bytes()>;

toolchain::Cache compiler_cache() { return toolchain::Toolchain({}).cache(); }

/// Wraps a Python function so that the cache can call it from code that has released the GIL.
std::function<std::string()> with_lock(const Build& build) {
  return [&build] {
    const nb::gil_scoped_acquire locked;
    const nb::bytes built = build();
    return std::string(built.c_str(), built.size());
  };
}

}  // namespace

void bind_npu_device(nb::module_& module) {
  module.def("take_npu_as_host", [] { npu_is_host = true; })
      .def("npu_is_host", [] { return npu_is_host; })
      .def("host_chip", npu::host_chip)
      .def("keep_findings", npu::keep_findings)
      .def("take_findings", [] {
        return npu::Report{"", npu::host_chip(), npu::Checking::On, npu::take_findings()};
      });
  module.def(
      "capture_with",
      [](std::optional<std::function<void(npu::CapturedWork)>> keep) {
        npu::capture_with(std::move(keep).value_or(nullptr));
      },
      nb::arg().none());

  // `cached` and `load_for_good` call `build` only if the kernel cache has nothing under the key
  // `recipe`. The first returns the bytes. The second loads them as a library, and never unloads
  // it.
  module.def("cached", [](const std::string& recipe, const Build& build) {
    std::string found;
    {
      const nb::gil_scoped_release released;
      compiler_cache().obtain(recipe, with_lock(build), [&](const auto& bytes) { found = bytes; });
    }
    return nb::bytes(found.data(), found.size());
  });
  module.def(
      "load_for_good",
      [](const std::string& recipe, const Build& build, const std::string& entry_point) {
        static auto& loaded = *new std::vector<toolchain::Module>;
        loaded.emplace_back(compiler_cache(), recipe, with_lock(build), entry_point.c_str());
      },
      Unlocked());
}

}  // namespace tilewright::python
