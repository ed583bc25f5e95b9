#include "torch_threads.h"

#include <unistd.h>

#include "bindings.h"
#include "runtime/threads.h"

namespace tilewright::python {

void follow_torch_threads() {
  static PyObject* read_number = nullptr;
  static PyObject* adopt_latest = nullptr;
  if (adopt_latest == nullptr) {
    // PyTorch is not imported here, and another thread may be part of the way through importing it.
    const nb::handle core = PyDict_GetItemString(PyImport_GetModuleDict(), "torch._C");
    if (!core || !nb::hasattr(core, "init_num_threads") || !nb::hasattr(core, "get_num_threads"))
      return;
    read_number = nb::object(core.attr("get_num_threads")).release().ptr();
    adopt_latest = nb::object(core.attr("init_num_threads")).release().ptr();
  }
  // The main thread keeps its own number, so that other ways of setting OpenMP's work there too.
  thread_local const bool is_main = gettid() == getpid();
  if (!is_main) nb::handle{adopt_latest}();
  // Some builds of PyTorch have a copy of OpenMP that is not ours.
  runtime::set_threads(nb::cast<int>(nb::handle{read_number}()));
}

}  // namespace tilewright::python
