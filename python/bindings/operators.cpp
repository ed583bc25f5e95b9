#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <bit>

#include "aclnn/kernel_source.h"
#include "aclnn/operator.h"
#include "aclnn/vendor_types.h"
#include "arrays.h"
#include "base/text.h"
#include "tilewright_host/matmul_tiling.h"

namespace tilewright::python {
namespace {

using namespace ops;

/// The fields of a TCubeTiling, in their order, or none if no tiling suits.
std::vector<std::pair<std::string_view, int>> cube_tiling(int m, int n, int k, int dtype, int cores,
                                                          bool has_bias, const tiling::Chip& chip) {
  ProductWishes wishes;
  wishes.a.dtype = wishes.b.dtype = static_cast<matmul_tiling::DataType>(dtype);
  wishes.m.extent = m;
  wishes.n.extent = n;
  wishes.k.extent = k;
  wishes.l1 = chip.l1;
  wishes.l0a = chip.l0a;
  wishes.l0b = chip.l0b;
  wishes.l0c = chip.l0c;
  wishes.bias_table = chip.bias != 0 ? chip.bias : chip.l0c;
  wishes.cores = std::min(cores, chip.vector_cores);
  wishes.given.isBias = has_bias ? 1 : 0;
  npu::CubeTiling chosen;
  if (!choose_cube_tiling(wishes, chosen)) return {};
#define TW_NAMED(name) {#name, chosen.name},
  return {TW_CUBE_TILING_FIELDS(TW_NAMED)};
#undef TW_NAMED
}

void bind_definition(nb::module_& module) {
  using Parameter = ::ops::OpParamDef;
  nb::class_<Parameter>(module, "OpParameter")
      .def_ro("name", &Parameter::tw_name)
      .def_prop_ro("is_optional",
                   [](const Parameter& one) { return one.tw_option == ::ops::OPTIONAL; })
      .def_prop_ro("is_list", [](const Parameter& one) { return one.tw_option == ::ops::DYNAMIC; })
      .def_ro("is_scalar", &Parameter::tw_is_scalar)
      .def_ro("is_sized_by_kernel", &Parameter::tw_is_sized_by_kernel);
  nb::enum_<AttributeKind>(module, "AttributeKind")
      .value("INT", AttributeKind::Int)
      .value("FLOAT", AttributeKind::Float)
      .value("BOOL", AttributeKind::Bool)
      .value("STRING", AttributeKind::String)
      .value("LIST_INT", AttributeKind::ListInt)
      .value("LIST_FLOAT", AttributeKind::ListFloat)
      .value("LIST_BOOL", AttributeKind::ListBool)
      .value("LIST_LIST_INT", AttributeKind::ListListInt);
  using Attr = ::ops::OpAttrDef;
  nb::class_<Attr>(module, "OpAttribute")
      .def_ro("name", &Attr::tw_name)
      .def_ro("default", &Attr::tw_default)
      .def_ro("kind", &Attr::tw_kind);
  nb::class_<Definition>(module, "OpDefinition")
      .def_ro("type", &Definition::type)
      .def_ro("parameters", &Definition::parameters)
      .def_ro("entry", &Definition::entry)
      .def_ro("inputs", &Definition::inputs)
      .def_ro("attributes", &Definition::attributes)
      .def("input_behind", &Definition::input_behind)
      .def_prop_ro("rows", [](const Definition& definition) {
        std::vector<std::vector<int>> rows;
        for (const Row& row : definition.rows) {
          std::ranges::transform(row, std::back_inserter(rows.emplace_back()),
                                 &gert::CompileTimeTensorDesc::tw_dtype);
        }
        return rows;
      });
}

}  // namespace

void bind_operators(nb::module_& module) {
  bind_definition(module);
  nb::class_<VendorType>(module, "VendorType")
      .def_ro("number", &VendorType::number)
      .def_ro("name", &VendorType::name)
      .def_ro("in_kernels", &VendorType::in_kernels)
      .def_ro("in_numpy", &VendorType::in_numpy);
  module.def("vendor_types", [] { return std::vector(kVendorTypes.begin(), kVendorTypes.end()); });
  // The caller keeps the memory alive.
  nb::class_<gert::Tensor>(module, "OpTensor")
      .def(
          "__init__",
          [](gert::Tensor* self, std::optional<int> dtype, const std::vector<std::int64_t>& extents,
             std::uintptr_t address) {
            if (extents.size() > gert::Shape::kMaxDimNum)
              throw UserError(text("a tensor has rank {}, and the limit is {}", extents.size(),
                                   gert::Shape::kMaxDimNum));
            const gert::Shape shape(extents.data(), extents.size());
            new (self) gert::Tensor{{static_cast<ge::DataType>(dtype.value_or(ge::DT_UNDEFINED))},
                                    {shape, shape},
                                    std::bit_cast<void*>(address)};
          },
          nb::arg().none(), nb::arg(), nb::arg())
      .def_prop_ro("dtype", [](const gert::Tensor& tensor) { return int{tensor.tw_dtype}; })
      .def_prop_ro("shape", [](const gert::Tensor& tensor) {
        return std::vector(tensor.GetStorageShape().begin(), tensor.GetStorageShape().end());
      });
  nb::class_<Invocation>(module, "Invocation")
      .def(nb::init<std::vector<std::vector<gert::Tensor>>, std::vector<Attribute>>())
      .def_ro("tensors", &Invocation::tensors, nb::rv_policy::copy);
  nb::class_<Tiling>(module, "OpTiling")
      .def_prop_ro(
          "data",
          [](const Tiling& tiling) { return nb::bytes(tiling.data.data(), tiling.data.size()); })
      .def_ro("key", &Tiling::key)
      .def_ro("blocks", &Tiling::blocks)
      .def_ro("workspace", &Tiling::workspace);

  nb::class_<Operator>(module, "Op")
      .def_prop_ro("definition", &Operator::definition)
      .def_prop_ro("chip", &Operator::chip)
      .def("is_readable", &Operator::is_readable)
      .def("infer_dtypes", &Operator::infer_dtypes)
      .def("infer_shapes", &Operator::infer_shapes)
      .def("has_work", &Operator::has_work)
      .def("tile", &Operator::tile)
      .def(
          "build", [](Operator& self, const Tiling& tiling) { self.kernel(tiling); }, Unlocked())
      .def(
          "launch",
          [](Operator& self, Invocation& invocation, const Tiling& tiling,
             const npu::Options& options) {
            return self.launch(invocation, tiling, nullptr, options);
          },
          Unlocked());
  nb::class_<Library>(module, "OpLibrary")
      .def_static("load", &Library::load, nb::rv_policy::reference, Unlocked())
      .def("types", &Library::types)
      .def("find", &Library::find, nb::rv_policy::reference);

  module.def("include_flags", include_flags)
      .def("note_write", [](nb::handle array) { note_writes({&array, 1}); })
      .def("snake_case", snake_case)
      .def("cube_tiling", cube_tiling)
      .def("known_chip", tiling::known_chip)
      .def("dtype_name", [](int number) {
        const VendorType* const type = find_type(number);
        return type != nullptr ? type->name : "UNDEFINED";
      });
}

}  // namespace tilewright::python
