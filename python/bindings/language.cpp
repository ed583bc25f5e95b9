#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "base/dtypes.h"
#include "base/polynomial.h"
#include "bindings.h"
#include "compiler/builder/layout.h"
#include "tilewright/ops.h"

namespace tilewright::python {
namespace {

void bind_enums(nb::module_& module) {
  nb::enum_<DType> dtypes(module, "DType");
  for (const DTypeInfo& row : kDTypes) dtypes.value(std::string(row.name).c_str(), row.dtype);
  for (const DTypeInfo& row : kNarrowDTypes) dtypes.value(std::string(row.name).c_str(), row.dtype);
  module.def("is_narrow", [](DType dtype) { return is(dtype, kNarrow); });
  module.def("numpy_name_of", [](DType dtype) { return info(dtype).numpy_name; });
  module.def("bytes_of", bytes_of).def("is_float", [](DType dtype) { return is(dtype, kFloats); });
  nb::enum_<ScatterMode>(module, "ScatterMode")
      .value("NONE", ScatterMode::Replace)
      .value("ADD", ScatterMode::Add)
      .value("MULTIPLY", ScatterMode::Multiply);
  nb::enum_<CastMode>(module, "CastMode")
      .value("CAST_NONE", CastMode::None)
      .value("CAST_RINT", CastMode::Rint)
      .value("CAST_ROUND", CastMode::Round)
      .value("CAST_FLOOR", CastMode::Floor)
      .value("CAST_CEIL", CastMode::Ceil)
      .value("CAST_TRUNC", CastMode::Trunc)
      .value("CAST_ODD", CastMode::Odd);
  nb::enum_<Overflow>(module, "SaturationMode")
      .value("OFF", Overflow::Wrap)
      .value("ON", Overflow::Saturate);
}

void bind_index(nb::module_& module) {
  using Binary = Index (*)(const Index&, const Index&);
  nb::class_<Index>(module, "Index")
      .def(nb::init<std::int64_t>())
      .def("constant", &Index::constant)
      .def("is_symbol", [](const Index& index) { return as_symbol(index).has_value(); })
      .def("weight", weight_of)
      .def("bound_at_launch", bound_at_launch)
      .def("add", Binary{operator+})
      .def("sub", Binary{operator-})
      .def("mul", Binary{operator*})
      .def("div", Binary{operator/})
      .def("mod", Binary{operator%})
      .def("min", Binary{min})
      .def("max", Binary{max})
      .def("less", less)
      .def("equal", equal)
      .def("bitwise_and", bitwise_and)
      .def("__str__", [](const Index& index) { return to_text(index); });
  nb::class_<Number>(module, "Number")
      .def(nb::init<std::int64_t>())
      .def(nb::init<std::uint64_t>())
      .def(nb::init<double>())
      .def(nb::init<Index>());
}

/// Exposes a method of Draft as a method of Builder. The public C++ API takes the body of a loop or
/// a branch as a callback. A Python `for` or `if` is no callback, so the front end needs Draft's
/// methods to enter and leave scopes itself.
template <class Result, class... Args>
auto on_draft(Result (Draft::*method)(Args...)) {
  return [method](const Builder& builder, Args... args) {
    return (Draft::of(builder).*method)(std::move(args)...);
  };
}

void bind_builder(nb::module_& module) {
  nb::class_<Value>(module, "Value")
      .def_prop_ro("dtype", &Value::dtype)
      .def_prop_ro("shape", &Value::shape)
      .def_prop_ro("valid_shape", &Value::valid_shape);
  nb::class_<Buffer>(module, "Buffer")
      .def_prop_ro("dtype", &Buffer::dtype)
      .def_prop_ro("shape", &Buffer::shape)
      .def("load", &Buffer::load)
      .def("assign", &Buffer::assign)
      .def("store", &Buffer::store)
      .def("store_strided", &Buffer::store_strided)
      .def("read", &Buffer::read)
      .def("accumulate", &Buffer::accumulate)
      .def("alias", &Buffer::alias)
      .def("scatter",
           [](const Buffer& buffer, int axis, const Value& positions, const Value& source,
              ScatterMode mode, bool skip_negative, const std::string& name) {
             buffer.scatter(axis, positions, source, {mode, skip_negative, name});
           });
  nb::class_<Draft::Scope>(module, "Scope").def(nb::init<>());
  nb::class_<Program>(module, "Program").def("__str__", &Program::text);
  nb::class_<Builder>(module, "Builder")
      .def("__init__", [](Builder* self, const std::string& name, const std::filesystem::path& file,
                          int line) { new (self) Builder(name, {file, line}); })
      .def("argument", &Builder::argument)
      .def("constant", &Builder::constant)
      .def("result", &Builder::result)
      .def("declare_result", on_draft(&Draft::declare_result))
      .def("declare_late_constant", on_draft(&Draft::declare_late_constant))
      .def("absorb", on_draft(&Draft::absorb))
      .def("absorb_reads", on_draft(&Draft::absorb_reads))
      .def("range", &Builder::range)
      .def("uniform", &Builder::uniform)
      .def("normal", &Builder::normal)
      .def("declare_local", on_draft(&Draft::declare_local))
      .def("enter", on_draft(&Draft::enter))
      .def("leave", on_draft(&Draft::leave))
      .def("enter_loop", on_draft(&Draft::enter_loop))
      .def("add_loop", on_draft(&Draft::add_loop))
      .def("add_branch", on_draft(&Draft::add_branch))
      .def("pin", on_draft(&Draft::pin))
      .def("warn_if", on_draft(&Draft::warn_if))
      .def("warn_at",
           [](const Builder& builder, const std::string& file, int line, const Index& condition,
              std::string message) {
             Draft::of(builder).warn_at({file, line}, condition, std::move(message));
           })
      .def("warn_of_padding", on_draft(&Draft::warn_of_padding))
      .def("count_unrolled_loops", on_draft(&Draft::count_unrolled_loops))
      .def("in_loop", [](const Builder& builder) { return Draft::of(builder).in_loop(); })
      .def("discard_statements", on_draft(&Draft::discard_statements))
      .def("in_scope", [](const Builder& builder,
                          const Index& index) { return Draft::of(builder).in_scope(index); })
      .def("same", [](const Builder& builder, const Index& a,
                      const Index& b) { return Draft::of(builder).rename(a - b) == 0; })
      .def("depth", [](const Builder& builder) { return Draft::of(builder).depth(); })
      .def("in_outer_scopes",
           [](const Builder& builder, const Index& index, int depth) {
             return Draft::of(builder).in_outer_scopes(index, depth);
           })
      .def_static("is_known_at_launch", is_known_at_launch)
      .def("full", &Builder::full)
      .def("arange_of_integers",
           nb::overload_cast<std::int32_t, std::int32_t, std::int32_t>(&Builder::arange))
      .def("arange_of_floats", nb::overload_cast<double, double, double>(&Builder::arange))
      .def("require", on_draft(&Draft::require))
      .def("require_equal", &Builder::require_equal)
      .def("describe", &Builder::describe)
      .def("locate", [](Builder& builder, const std::string& file,
                        int line) { builder.locate({file, line}); })
      .def("finish", &Builder::finish);
}

}  // namespace

void bind_language(nb::module_& module) {
  bind_enums(module);
  bind_index(module);
  bind_builder(module);
}

}  // namespace tilewright::python
