#include "targets/cpu/saved_writer.h"

#include <algorithm>

#include "base/check.h"
#include "targets/common/source.h"

namespace tilewright::cpu {
namespace {

/// A C string. All but the plainest characters are escaped, so that a user's text stays text.
std::string c_string(std::string_view content) {
  std::string result = "\"";
  for (const unsigned char c : content) {
    const bool is_plain = c >= ' ' && c <= '~' && c != '"' && c != '\\' && c != '?';
    result += is_plain ? std::string(1, static_cast<char>(c))
                       : text("\\{}{}{}", c >> 6U, c >> 3U & 7U, c & 7U);
  }
  return result + '"';
}

struct Parameter {
  std::string name;
  std::string_view role;
  DType dtype;
  std::vector<std::int64_t> shape;
};

bool is_result(const SavedKernel& saved, int argument) {
  return argument >= saved.program.argument_count() - saved.options.results;
}

std::vector<Parameter> parameters_of(const SavedKernel& saved) {
  const ir::Program& program = saved.program;
  const std::vector<bool> is_written = written_buffers(program);
  std::vector<Parameter> parameters;
  for (int i = 0; i < program.argument_count(); ++i) {
    const ir::Buffer& buffer = program.buffers[i];
    if (buffer.is_constant) continue;
    const std::string_view role = is_result(saved, i) ? "RESULT"
                                  : is_written[i]     ? "WRITTEN"
                                                      : "READ";
    Parameter& parameter = parameters.emplace_back(Parameter{buffer.name, role, buffer.dtype, {}});
    if (std::ranges::count(saved.options.scalars, i) > 0) continue;
    for (const Index& size : program.declared_shapes[i])
      parameter.shape.push_back(size.constant().value_or(-1));
  }
  return parameters;
}

/// Writes the definition of `kSaved`. prelude/saved/tables.h says what its tables mean.
class TableWriter {
 public:
  explicit TableWriter(const SavedKernel& saved) : saved_(saved), program_(saved.program) {}

  std::string write() {
    const Plan& plan = saved_.scheduled.plan;
    out_.line("#include <tilewright/prelude/saved/tables.h>\n");
    out_.line("extern \"C\" void {}(const Launch& launch);", kEntryPoint);
    out_.line("extern \"C\" [[gnu::visibility(\"hidden\")]] const char {}[];\n", kConstantsSymbol);
    const std::vector<Parameter> parameters = parameters_of(saved_);
    write_table("tilewright_parameter", "kParameters", parameters, [](const Parameter& one) {
      return text("{{}, TILEWRIGHT_{}, TILEWRIGHT_{}, {}, {{}}}", c_string(one.name), one.role,
                  one.dtype, one.shape.size(), join(one.shape));
    });
    write_table("SavedArgument", "kArguments", arguments(), std::identity());
    write_table("SavedRequirement", "kRequirements", program_.requirements,
                [&](const ir::Requirement& one) { return spell(one); });
    write_table("int", "kShapes", shapes(), [](int one) { return one; });
    write_table("i64", "kKeptBytes", saved_.scheduled.kept,
                [](const auto& one) { return one.bytes; });
    write_table("char* const", "kFaultSites", plan.library_calls, [](const LibraryCall& one) {
      const auto* indexed = std::get_if<ir::Indexed>(&one.node.attributes);
      return c_string(indexed != nullptr ? indexed->operation : "");
    });
    const std::array bytes{number_of(plan.shared_bytes), number_of(plan.private_bytes)};
    write_evaluate();
    out_.line("const Saved tilewright::prelude::kSaved{{}, {}, {}, evaluate, {},",
              c_string(program_.name), c_string(saved_.scheduled.host.isa), kEntryPoint,
              kConstantsSymbol);
    out_.line("    kParameters, {}, kArguments, {}, kRequirements, {}, kShapes, kKeptBytes, {},",
              parameters.size(), program_.argument_count(), program_.requirements.size(),
              saved_.scheduled.kept.size());
    out_.line("    kFaultSites, {}, {}};\n", join(bytes), program_.warnings.size());
    write_exports(parameters.size());
    return out_.str();
  }

 private:
  /// The number by which the tables refer to an expression: its case in the emitted `evaluate`.
  int number_of(const Index& expression) {
    return expressions_.try_emplace(expression, count(expressions_)).first->second;
  }

  void write_table(std::string_view type, std::string_view name, const auto& rows,
                   const auto& spell_row) {
    out_.open("static const {} {}[] = {", type, name);
    for (const auto& row : rows) out_.line("{},", spell_row(row));
    out_.close("  {}};  // An array may not be empty.\n");
  }

  std::vector<std::string> arguments() {
    std::vector<std::string> rows;
    int known_sizes = 0;
    for (int i = 0; i < program_.argument_count(); ++i) {
      std::vector<std::string> are_dynamic;
      std::vector<int> sizes;
      for (int axis = 0; axis < count(program_.declared_shapes[i]); ++axis) {
        const Index& size = program_.buffers[i].shape[axis];
        const auto is_unknown = [&](Symbol symbol) { return symbol.id >= known_sizes; };
        if (is_result(saved_, i) && any_symbol(size, is_unknown))
          throw UserError(text("save: the size {} does not follow from the inputs' shapes",
                               program_.describe(size)));
        are_dynamic.push_back(literal(!program_.declared_shapes[i][axis].constant()));
        sizes.push_back(number_of(is_result(saved_, i) ? size : saved_.examples[i].shape[axis]));
      }
      known_sizes += static_cast<int>(std::ranges::count(are_dynamic, "true"));
      rows.push_back(text("{{}, {}, {{}}, {{}}}", saved_.offsets[i], sizes.size(),
                          join(are_dynamic), join(sizes)));
    }
    return rows;
  }

  std::string spell(const ir::Requirement& requirement) {
    std::vector<std::string> names;
    std::vector<int> values;
    for (const Index& size : requirement.shown) {
      if (size.constant() || names.size() == 2) continue;
      names.push_back(c_string(program_.describe(size)));
      values.push_back(number_of(size));
    }
    return text("{{}, {}, {{}}, {{}}}", number_of(requirement.holds),
                c_string(requirement.complaint), join(names), join(values));
  }

  std::vector<int> shapes() {
    std::set<std::vector<Index>> distinct;
    for (const ir::Node& node : program_.nodes) distinct.insert(node.type.capacities());
    for (const ir::Buffer& buffer : program_.buffers) distinct.insert(buffer.shape);
    std::vector<int> axes;
    for (const std::vector<Index>& shape : distinct) {
      if (std::ranges::all_of(shape, [](const Index& size) { return size.constant().has_value(); }))
        continue;
      for (const Index& size : shape) axes.push_back(number_of(size));
      axes.push_back(-1);
    }
    axes.push_back(-2);
    return axes;
  }

  void write_evaluate() {
    const auto name = [](Symbol size) { return text("sizes[{}]", size.id); };
    out_.open("static i64 evaluate(int expression, const i64* sizes) {");
    out_.open("switch (expression) {");
    for (const auto& [expression, number] : expressions_)
      out_.line("case {}: return {};", number, to_text(expression, name));
    out_.close();
    out_.line("return 0;");
    out_.close("}\n");
  }

  void write_exports(size_t parameters) {
    const std::string& prefix = saved_.prefix;
    out_.line("#pragma GCC visibility push(default)");
    out_.open("extern \"C\" {");
    out_.line(
        "int {}_describe(tilewright_tensor* tensors, int count) { return saved::describe(tensors, "
        "count); }",
        prefix);
    out_.line(
        "int {}_run(const tilewright_tensor* tensors, int count) { return saved::run(tensors, "
        "count); }",
        prefix);
    out_.line("const char* {}_error() { return saved::error(); }", prefix);
    out_.line("void {}_release() { saved::release(); }", prefix);
    out_.line(
        "extern const tilewright_interface tilewright_saved{TILEWRIGHT_SAVED_VERSION, {}, "
        "kParameters, {},",
        parameters, c_string(saved_.options.nesting));
    out_.line("    saved::check_cpu, saved::describe, saved::run, saved::error, saved::release};");
    out_.close();
    out_.line("#pragma GCC visibility pop");
  }

  const SavedKernel& saved_;
  const ir::Program& program_;
  std::map<Index, int> expressions_;
  Writer out_;
};

}  // namespace

std::string write_saved_header(const SavedKernel& saved) {
  const std::string& prefix = saved.prefix;
  const std::vector<Parameter> parameters = parameters_of(saved);
  Writer out;
  out.line("{} It needs the instruction set '{}'.", kSavedBanner, saved.scheduled.host.isa);
  out.line("#pragma once\n\n{}",
           read_installed(installation() / "include/tilewright/prelude/saved/interface.h"));
  out.line("#ifdef __cplusplus\nextern \"C\" {\n#endif\n");
  out.line(
      "// Each call takes these tensors, in this order. A size of -1 may differ between calls.");
  for (int i = 0; i < count(parameters); ++i) {
    const auto& [name, role, dtype, shape] = parameters[i];
    out.line("//   {}. {}: {}[{}], {}", i, sanitise(name), dtype, join(shape), role);
  }
  out.line("enum { {}_tensor_count = {} };\n", prefix, parameters.size());
  out.line(
      "// These two return a tilewright_status. Any number of threads may call them at once.\n");
  out.line(
      "// Sets the dtype, rank and shape of each RESULT, from the other tensors. It reads no "
      "data.");
  out.line("int {}_describe(tilewright_tensor* tensors, int count);", prefix);
  out.line("// The first call also packs the weights for the processor.");
  out.line("int {}_run(const tilewright_tensor* tensors, int count);\n", prefix);
  out.line("// Says why this thread's latest failure happened.");
  out.line("const char* {}_error(void);", prefix);
  out.line("// Frees the packed weights. A later call packs them again.");
  out.line("void {}_release(void);\n", prefix);
  out.line("#ifdef __cplusplus\n}\n#endif");
  return out.str();
}

std::string write_saved_tables(const SavedKernel& saved) { return TableWriter(saved).write(); }

}  // namespace tilewright::cpu
