#include "torch_threads.h"

#include <unistd.h>

#include "bindings.h"
#include "runtime/threads.h"

namespace tilewright::python {

void follow_torch_threads() {
  static PyObject* read_number = nullptr;
  static PyObject* adopt_latest = nullptr;
  if (adopt_latest == nullptr) {
    // Use PyTorch only if the program has imported it. Another thread may be part of the way
    // through that import, so the functions may not exist yet.
    const nb::handle core = PyDict_GetItemString(PyImport_GetModuleDict(), "torch._C");
    if (!core || !nb::hasattr(core, "init_num_threads") || !nb::hasattr(core, "get_num_threads"))
      return;
    read_number = nb::object(core.attr("get_num_threads")).release().ptr();
    adopt_latest = nb::object(core.attr("init_num_threads")).release().ptr();
  }
  // `init_num_threads` overwrites this thread's number with PyTorch's latest. The main thread skips
  // it, so that a number which was set there by other means than PyTorch still holds.
  thread_local const bool is_main = gettid() == getpid();
  if (!is_main) nb::handle{adopt_latest}();
  // Some builds of PyTorch have a copy of OpenMP that is not ours.
  runtime::set_threads(nb::cast<int>(nb::handle{read_number}()));
}

}  // namespace tilewright::python
