// Writes the files of an exported operator's folder, and in particular its host code.
#include <algorithm>

#include "base/check.h"
#include "targets/ascendc/writer.h"

namespace tilewright::ascendc {
namespace {

std::string vendor_name(DType dtype) {
  switch (dtype) {
    case DType::Float32: return "FLOAT";
    case DType::Float16: return "FLOAT16";
    case DType::Float64: return "DOUBLE";
    default: return to_text(dtype);
  }
}

/// Replaces the characters that are unsafe in a C string literal or in a printf format.
std::string as_message(std::string words) {
  std::ranges::replace_if(
      words, [](char c) { return c < ' ' || c == '"' || c == '\\' || c == '%' || c == '?'; }, '_');
  return words;
}

class HostWriter {
 public:
  HostWriter(const ir::Program& program, const Schedule& schedule, const Interface& interface)
      : program_(program), schedule_(schedule), interface_(interface) {}

  [[nodiscard]] std::string definition() const {
    Writer out;
    out.line("#include \"register/op_def_registry.h\"\n\nnamespace ops {\n");
    out.open("class {} : public OpDef {", interface_.type);
    out.reopen(" public:");
    out.open("explicit {}(const char* name) : OpDef(name) {", interface_.type);
    for_each_port([&](const char* side, int, ir::BufferId id) {
      out.line(
          "this->{}(\"{}\").ParamType(REQUIRED).DataType({ge::DT_{}}).Format({ge::FORMAT_ND}){};",
          side, interface_.names[id], vendor_name(program_.buffers[id].dtype),
          *side == 'I' ? ".AutoContiguous()" : "");
    });
    out.line("this->AICore().AddConfig(\"{}\");", schedule_.chip.config);
    out.close();
    out.close("};");
    out.line("\nOP_ADD({});\n\n}  // namespace ops", interface_.type);
    return out.str();
  }

  /// The source of the shape inference. It sets an output's shape only if every size is a constant
  /// or a size of some input.
  [[nodiscard]] std::string inference() const {
    Writer out;
    out.line("#include \"register/op_impl_registry.h\"\n\nnamespace ops {\n");
    out.open(
        "static ge::graphStatus InferShape([[maybe_unused]] gert::InferShapeContext* context) {");
    for (int i = 0; i < count(interface_.outputs); ++i) {
      std::vector<std::string> sizes;
      for (const Index& size : program_.buffers[interface_.outputs[i]].shape)
        sizes.push_back(size_from_inputs(size));
      if (std::ranges::count(sizes, "") == 0)
        out.line("*context->GetOutputShape({}) = gert::Shape({{}});", i, join(sizes));
    }
    out.line("return ge::GRAPH_SUCCESS;");
    out.close();
    out.line("\nIMPL_OP_INFERSHAPE({}).InferShape(InferShape);\n\n}  // namespace ops",
             interface_.type);
    return out.str();
  }

  [[nodiscard]] std::string tiling() const {
    Writer body;
    body.open("static ge::graphStatus Tile(gert::TilingContext* context) {");
    read_shapes(body);
    for (const auto* requirements : {&program_.requirements, &schedule_.requirements}) {
      for (const ir::Requirement& one : *requirements)
        refuse_unless(body, to_text(one.holds), one.complaint);
    }
    body.line("");
    const std::vector<Index>& choices = schedule_.choices.definitions();
    for (int id = 0; id < count(choices); ++id) body.line("const i64 t{} = {};", id, choices[id]);
    body.line("const platform_ascendc::PlatformAscendC platform(context->GetPlatformInfo());");
    body.line("const i64 blocks = min({}, platform.GetCoreNum{}());", schedule_.blocks,
              schedule_.is_mixed() ? "Aic" : "Aiv");
    body.line("*context->GetTilingData<{}TilingData>() = {blocks{}};", interface_.type,
              join(interface_.fields, "", [](Symbol field) { return ", " + to_text(field); }));
    body.line("context->GetWorkspaceSizes(1)[0] = {};",
              schedule_.workspace == 0 && !schedule_.is_mixed()
                  ? "0"
                  : text("platform.GetLibApiWorkSpaceSize() + {}", schedule_.workspace));
    if (calls_sync_all(schedule_, interface_))
      body.line("context->SetScheduleMode(1);  // SyncAll needs all the cores to start together.");
    body.line("return context->SetBlockDim(blocks);");
    body.close();

    std::string support = support_for(body.str());
    constexpr std::string_view kOnDevice = "__aicore__ ";
    for (size_t at = 0; (at = support.find(kOnDevice)) != std::string::npos;)
      support.replace(at, kOnDevice.size(), "static ");
    return text(
        "#include \"../op_kernel/{}_tiling_data.h\"\n#include \"log/log.h\"\n#include "
        "\"register/op_impl_registry.h\"\n#include "
        "\"tiling/platform/platform_ascendc.h\"\n\nnamespace optiling "
        "{\n\n{}{}\nIMPL_OP_OPTILING({}).Tiling(Tile, sizeof({}TilingData));\n\n}  // namespace "
        "optiling\n",
        interface_.entry, support, body.str(), interface_.type, interface_.type);
  }

  /// The source of reference.py. It adapts the shapes that `tilewright op check` suggests to those
  /// that the kernel declares.
  [[nodiscard]] std::string shapes() const {
    const std::string rows = join(interface_.inputs, "", [&](ir::BufferId id) {
      return text("    [{}],\n", join(program_.buffers[id].shape, ", ", [](const Index& size) {
                    return text(size.constant() ? "{}" : "\"{}\"", size);
                  }));
    });
    return text(R"("""What `tilewright op check` tries the operator on."""

DECLARED = [
{}]


def shapes(suggested):
    """Each dynamic size is what the first input that has it was offered."""
    sizes = {}
    for axes, offered in zip(DECLARED, suggested):
        for axis, size in zip(reversed(axes), [*reversed(offered), 3, *[1] * len(axes)]):
            sizes.setdefault(axis, size if isinstance(axis, str) else axis)
    return [tuple(sizes[axis] for axis in axes) for axes in DECLARED]
)",
                rows, "{}");
  }

 private:
  template <class Visit>
  void for_each_port(const Visit& visit) const {
    for (int i = 0; i < count(interface_.inputs); ++i) visit("Input", i, interface_.inputs[i]);
    for (int i = 0; i < count(interface_.outputs); ++i) visit("Output", i, interface_.outputs[i]);
  }

  [[nodiscard]] std::string size_from_inputs(const Index& size) const {
    if (size.constant()) return to_text(size);
    for (int i = 0; i < count(interface_.inputs); ++i) {
      const std::vector<Index>& shape = program_.buffers[interface_.inputs[i]].shape;
      const auto axis = std::ranges::find(shape, size);
      if (axis != shape.end())
        return text("context->GetInputShape({})->GetDim({})", i, axis - shape.begin());
    }
    return "";
  }

  static void refuse_unless(Writer& out, const std::string& condition,
                            const std::string& complaint) {
    out.line("OP_CHECK_IF(!({}), OP_LOGE(context, \"{}\"), return ge::GRAPH_FAILED);", condition,
             as_message(complaint));
  }

  void read_shapes(Writer& out) const {
    std::set<ir::BufferId> seen;
    for_each_port([&](const char* side, int index, ir::BufferId id) {
      if (!seen.insert(id).second) return;
      const std::string name = interface_.names[id] + "_shape";
      const std::vector<Index>& declared = program_.declared_shapes[id];
      out.line("const gert::Shape& {} = context->Get{}Shape({})->GetStorageShape();", name, side,
               index);
      for (int axis = 0; axis < count(declared); ++axis) {
        if (!declared[axis].constant())
          out.line("const i64 {} = {}.GetDim({});", declared[axis], name, axis);
      }
      refuse_unless(out, text("{} == gert::Shape({{}})", name, join(declared)),
                    text("{} must have the shape [{}]", interface_.names[id],
                         join(declared, ", ", [](const Index& size) {
                           return size.constant() ? to_text(size) : "any";
                         })));
    });
  }

  const ir::Program& program_;
  const Schedule& schedule_;
  const Interface& interface_;
};

}  // namespace

std::map<std::string, std::string> operator_files(const ir::Program& program,
                                                  const Schedule& schedule,
                                                  const Interface& interface) {
  const HostWriter host(program, schedule, interface);
  const std::string& stem = interface.entry;
  return {
      {"CMakeLists.txt", text("add_all_modules_sources(OPTYPE {} ACLNNTYPE aclnn)\n", stem)},
      {text("op_host/{}_def.cpp", stem), host.definition()},
      {text("op_host/{}_infershape.cpp", stem), host.inference()},
      {text("op_host/{}_tiling.cpp", stem), host.tiling()},
      {text("op_kernel/{}_tiling_data.h", stem),
       "#pragma once\n\n#include <cstdint>\n\n" + tiling_struct(interface)},
      {text("op_kernel/{}.cpp", stem),
       kernel_source(schedule, interface, text("#include \"{}_tiling_data.h\"\n", stem))},
      {"reference.py", host.shapes()},
  };
}

}  // namespace tilewright::ascendc
