#include "driver/eager.h"

#include <nanobind/stl/vector.h>

#include "base/dtypes.h"
#include "bindings.h"

namespace tilewright::python {
namespace {

/// The valid elements, in row-major order.
nb::bytes contents_of(const driver::EagerCall& call, const Value& value) {
  const reference::Box& box = call.box_of(value);
  const int bytes = bytes_of(value.dtype());
  std::vector<char> contents(reference::volume(box.extents) * bytes);
  char* next = contents.data();
  reference::for_each_point(box.extents, [&](const reference::Point& point) {
    box.at(point).store(std::exchange(next, next + bytes));
  });
  return nb::bytes(contents.data(), contents.size());
}

/// Gives a constant that was declared late its elements, from row-major bytes.
void fill(const driver::EagerCall& call, const Buffer& constant, const nb::bytes& contents) {
  std::copy_n(contents.c_str(), contents.size(), static_cast<char*>(call.memory_of(constant).data));
}

}  // namespace

void bind_eager(nb::module_& module) {
  nb::class_<driver::EagerCall>(module, "EagerCall")
      .def("value_of", &driver::EagerCall::value_of)
      .def("count_step", &driver::EagerCall::count_step)
      .def("fill", fill)
      .def("contents_of", contents_of);
}

}  // namespace tilewright::python
