#include <nanobind/stl/optional.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"
#include "compiler/builder/shared_tensor.h"
#include "runtime/ranks/session.h"

namespace tilewright::python {

void bind_ranks(nb::module_& module) {
  using runtime::RankGroup;
  nb::class_<RankGroup>(module, "RankGroup")
      .def(nb::init<int, int, int, double>())
      .def_static("new_file", RankGroup::new_file);
  // Only torch.distributed knows a group by its name, so the runtime asks Python for it.
  runtime::find_rank_group = [](const std::string& name) {
    const nb::gil_scoped_acquire locked;
    return nb::cast<std::shared_ptr<RankGroup>>(
        nb::module_::import_("tilewright._torch.ranks").attr("group_named")(name));
  };
  nb::enum_<Comparison>(module, "Comparison")
      .value("EQ", Comparison::Equal)
      .value("NE", Comparison::NotEqual)
      .value("LT", Comparison::Less)
      .value("LE", Comparison::AtMost)
      .value("GT", Comparison::Greater)
      .value("GE", Comparison::AtLeast);
  module.def("own_rank", own_rank);
  nb::class_<SharedTensor>(module, "SharedTensor")
      .def(nb::init<const Builder&, const std::string&, std::string, const Index&, DType,
                    const Shape&>())
      .def_prop_ro("dtype", &SharedTensor::dtype)
      .def_prop_ro("shape", &SharedTensor::shape)
      .def("part", &SharedTensor::part, nb::arg(), nb::arg(), nb::arg(), nb::arg().none())
      .def("get", &SharedTensor::get)
      .def("put", &SharedTensor::put)
      .def("signal", &SharedTensor::signal)
      .def("wait", &SharedTensor::wait)
      .def("barrier", &SharedTensor::barrier)
      .def("clear_data", &SharedTensor::clear_data)
      .def("clear_signals", &SharedTensor::clear_signals);
}

}  // namespace tilewright::python
