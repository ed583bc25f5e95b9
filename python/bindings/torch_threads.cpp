#include "torch_threads.h"

#include <unistd.h>

#include "bindings.h"

namespace tilewright::python {

void follow_torch_threads() {
  // The main thread is left alone, so that other ways of setting OpenMP's number work there too.
  thread_local const bool is_main = gettid() == getpid();
  if (is_main) return;
  // PyTorch is not imported here, and another thread may be part of the way through importing it.
  const nb::handle core = PyDict_GetItemString(PyImport_GetModuleDict(), "torch._C");
  if (core && nb::hasattr(core, "init_num_threads")) core.attr("init_num_threads")();
}

}  // namespace tilewright::python
