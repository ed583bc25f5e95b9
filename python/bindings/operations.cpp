#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"
#include "compiler/builder/layout.h"
#include "tilewright/device_limits.h"
#include "tilewright/ops.h"

namespace tilewright::python {
namespace {

std::vector<Value> listed(const std::array<Value, 2>& values) {
  return {values.begin(), values.end()};
}

}  // namespace

void bind_operations(nb::module_& module) {
  module.def("elementwise", [](std::string_view name,
                               const nb::typed<nb::list, std::variant<Value, Number>>& given) {
    std::vector<Operand> operands;
    for (const nb::handle operand : given) {
      operands.push_back(nb::isinstance<Value>(operand) ? Operand(nb::cast<Value>(operand))
                                                        : Operand(nb::cast<Number>(operand)));
    }
    return elementwise(name, operands);
  });
  module.def("error_bound", [](std::string_view name) {
    const ir::OpInfo* row = ir::find_primitive(name);
    return row == nullptr ? std::nullopt : std::optional(row->max_ulp);
  });
  module.def("cast", cast)
      .def("round", round)
      .def("sum", sum)
      .def("prod", prod)
      .def("amax", amax)
      .def("amin", amin)
      .def("argmax", argmax)
      .def("argmin", argmin)
      .def("softmax", softmax)
      .def("rms_norm", rms_norm, nb::arg("x"), nb::arg("gamma").none(), nb::arg("epsilon"))
      .def("cumsum", cumsum)
      .def("cumprod", cumprod)
      .def("argsort", argsort, nb::arg("x"), nb::arg("axis"), nb::arg("descending"),
           nb::arg("count").none())
      .def("matmul", nb::overload_cast<const Value&, const Value&>(matmul))
      .def("view", view, nb::arg("x"), nb::arg("shape"), nb::arg("offsets"),
           nb::arg("valid_shape").none())
      .def("as_copy", Draft::as_copy)
      .def("written_part", written_part)
      .def("checked_slice", checked_slice)
      .def("index_along", index_along)
      .def("index_put_along", index_put_along)
      .def("permute", permute)
      .def("unsqueeze", unsqueeze)
      .def("expand", expand)
      .def("reshape", reshape)
      .def("reinterpret", reinterpret)
      .def("concat", concat)
      .def("gather", gather)
      .def("mean", mean)
      .def("without_gradient", without_gradient)
      .def("slice", slice, nb::arg(), nb::arg(), nb::arg().none(), nb::arg().none(), nb::arg())
      .def("stretched", stretched)
      .def("philox",
           [](const std::vector<Value>& x) {
             const auto words = philox({x.at(0), x.at(1), x.at(2), x.at(3)}, {x.at(4), x.at(5)});
             return std::vector(words.begin(), words.end());
           })
      .def("quant_mx", [](const Value& x, DType dtype, bool rounds_up,
                          int axis) { return listed(quant_mx(x, dtype, rounds_up, axis)); })
      .def("var", var)
      .def("topk", [](const Value& x, const Index& count, int axis,
                      bool largest) { return listed(topk(x, count, axis, largest)); })
      .def("quantize", quantize, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none())
      .def("dequantize", dequantize, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none())
      .def("prelu", prelu)
      .def("transpose", transpose)
      .def("tril", tril)
      .def("triu", triu)
      .def("gathermask", gathermask)
      .def("interleave", [](const Value& x, const Value& y) { return listed(interleave(x, y)); })
      .def("deinterleave", [](const Value& x) { return listed(deinterleave(x)); })
      .def("index_select", index_select)
      .def("gather_pages", gather_pages)
      .def("one_hot", one_hot)
      .def("index_add", index_add)
      .def("index_put", index_put)
      .def("scatter_update", scatter_update);
  module.def("pad", [](const Value& x, const std::vector<std::pair<Index, Index>>& given,
                       const Value& filler) {
    std::vector<Margins> margins;
    for (const auto& [before, after] : given) margins.push_back({before, after});
    return pad(x, margins, filler);
  });
  nb::class_<Margins>(module, "Margins").def(nb::init<Index, Index>());
  nb::class_<Sliding>(module, "Sliding")
      .def(nb::init<std::vector<std::int64_t>, std::vector<Margins>, std::vector<std::int64_t>>());
  nb::class_<ConvOptions>(module, "ConvOptions")
      .def(nb::init<Sliding, std::int64_t, std::optional<Value>, bool>(), nb::arg(), nb::arg(),
           nb::arg().none(), nb::arg());
  module.def("conv", conv)
      .def("max_pool", max_pool)
      .def("avg_pool", avg_pool)
      .def("positions_in", positions_in);
  nb::class_<MatmulOptions>(module, "MatmulOptions")
      .def(nb::init<bool, bool, CastMode, std::optional<Value>, std::optional<float>,
                    std::optional<Value>, bool>(),
           nb::arg("transpose_a"), nb::arg("transpose_b"), nb::arg("rounding"),
           nb::arg("bias").none(), nb::arg("scale").none(), nb::arg("column_scales").none(),
           nb::arg("relu"));
  module.def("scaled_mm", scaled_mm);
  module.def("finished_matmul",
             nb::overload_cast<const Value&, const Value&, DType, const MatmulOptions&>(matmul));
}

void bind_device_limits(nb::module_& module) {
  using Sizes = std::vector<std::int64_t>;
  nb::class_<Footprint>(module, "Footprint").def(nb::init<Sizes, DType, bool>());
  nb::class_<Breach>(module, "Breach")
      .def_ro("rule", &Breach::rule)
      .def_ro("message", &Breach::message);
  nb::class_<VectorOperation>(module, "VectorOperation")
      .def(nb::init<std::string, std::vector<Footprint>, Footprint, int>());
  nb::class_<CubeTiles>(module, "CubeTiles")
      .def(nb::init<std::array<std::int64_t, 2>, std::array<std::int64_t, 3>,
                    std::array<std::int64_t, 2>, bool>());
  nb::class_<CubeOperation>(module, "CubeOperation")
      .def(nb::init<Footprint, Footprint, DType, bool, bool, bool, bool, bool>(), nb::arg("a"),
           nb::arg("b"), nb::arg("result"), nb::arg("transposes_a"), nb::arg("has_bias"),
           nb::arg("has_column_scales"), nb::arg("has_scale_or_relu"), nb::arg("has_matrix_size"));
  module.def(
      "check_vector_limits",
      nb::overload_cast<const VectorOperation&, const std::optional<Sizes>&, std::string_view>(
          check_limits),
      nb::arg(), nb::arg().none(), nb::arg());
  module.def(
      "check_cube_limits",
      nb::overload_cast<const CubeOperation&, const std::optional<CubeTiles>&, std::string_view>(
          check_limits),
      nb::arg(), nb::arg().none(), nb::arg());
}

}  // namespace tilewright::python
