// Generates the aclnn functions of a registered operator, and defines the function that the
// generated code calls.
#include "aclnn/launches.h"
#include "base/check.h"
#include "base/visibility.h"
#include "tilewright_host/opdev_utils.h"

namespace tilewright::ops {
namespace {

/// A C type, and how to read an argument of it.
struct CType {
  std::string_view spelling;
  Argument (*read)(const void* address);
};

template <class T>
constexpr CType c_type(std::string_view spelling) {
  return {spelling, [](const void* address) { return Argument(*static_cast<const T*>(address)); }};
}

constexpr CType kInts = c_type<const aclIntArray*>("const aclIntArray*");
constexpr CType kFloatArray = c_type<const aclFloatArray*>("const aclFloatArray*");
constexpr CType kBools = c_type<const aclBoolArray*>("const aclBoolArray*");
/// Indexed by AttributeKind. A list of lists has no C type, so such an attribute always takes its
/// default.
constexpr std::array kAttributeCTypes{c_type<int64_t>("int64_t"),
                                      c_type<double>("double"),
                                      c_type<bool>("bool"),
                                      c_type<const char*>("const char*"),
                                      kInts,
                                      kFloatArray,
                                      kBools};

struct ApiParameter {
  Group::Role role;
  int index;  ///< Among the definition's parameters, or its attributes.
  CType c_type;
  std::string_view name;
};

CType c_type_of(const Definition& definition, int index, bool takes_tensors) {
  const ::ops::OpParamDef& own = definition.parameters[index];
  const op::DataType dtype = definition.rows[0][index].tw_dtype;
  if (own.tw_option == ::ops::DYNAMIC) return c_type<const aclTensorList*>("const aclTensorList*");
  if (own.tw_is_scalar_list) return c_type<const aclScalarList*>("const aclScalarList*");
  if (own.tw_is_scalar) return c_type<const aclScalar*>("const aclScalar*");
  if (own.tw_is_readable && !takes_tensors)
    return dtype == ge::DT_BOOL ? kBools : op::IsFloatingType(dtype) ? kFloatArray : kInts;
  return c_type<const aclTensor*>("const aclTensor*");
}

std::vector<ApiParameter> parameters_of(const Definition& definition, bool takes_tensors) {
  std::vector<ApiParameter> parameters;
  for (int i = 0; i < count(definition.parameters); ++i) {
    if (definition.input_behind(i)) continue;
    parameters.push_back({definition.is_output(i) ? Group::Role::Outputs : Group::Role::Inputs, i,
                          c_type_of(definition, i, takes_tensors),
                          definition.parameters[i].tw_name});
  }
  auto place = parameters.begin() + definition.inputs;
  for (int i = 0; i < count(definition.attributes); ++i) {
    const ::ops::OpAttrDef& own = definition.attributes[i];
    if (own.tw_kind == AttributeKind::ListListInt) continue;
    place = 1 + parameters.insert(
                    place, {Group::Role::Attributes, i,
                            kAttributeCTypes.at(static_cast<size_t>(own.tw_kind)), own.tw_name});
  }
  return parameters;
}

/// A C identifier for the parameter, whose own name may be a keyword or contain any character.
std::string identifier(const ApiParameter& parameter) {
  std::string name(parameter.name);
  std::erase_if(name, [](char letter) { return std::isalnum(letter & 0xff) == 0; });
  return text("{}{}_{}", parameter.role == Group::Role::Attributes ? "attribute" : "tensor",
              parameter.index, name);
}

void write_functions(const Definition& definition, const std::string& function, Writer& header,
                     Writer& source) {
  const auto define = [&](const std::string& signature, const std::string& body) {
    header.line("{};", signature);
    // Weak, so that a hand-written function of this name wins.
    source.line("__attribute__((weak)) {} { {} }", signature, body);
  };
  for (const bool takes_tensors : {false, true}) {
    if (takes_tensors &&
        std::ranges::none_of(definition.parameters, &::ops::OpParamDef::tw_is_readable))
      break;
    const std::vector<ApiParameter> parameters = parameters_of(definition, takes_tensors);
    define(
        text(
            "aclnnStatus {}{}GetWorkspaceSize({}uint64_t* workspaceSize, aclOpExecutor** executor)",
            function, takes_tensors ? "Tensor" : "",
            join(parameters, "",
                 [](const ApiParameter& one) {
                   return text("{} {}, ", one.c_type.spelling, identifier(one));
                 })),
        text("const void* arguments[] = {{}nullptr}; return tilewright_plan_operator(__func__, "
             "\"{}\", {}, arguments, workspaceSize, executor);",
             join(parameters, "",
                  [](const ApiParameter& one) { return text("&{}, ", identifier(one)); }),
             definition.type, int{takes_tensors}));
  }
  define(text("aclnnStatus {}(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor, "
              "aclrtStream stream)",
              function),
         "return CommonOpExecutorRun(workspace, workspaceSize, executor, stream);");
}

void write_api(const Path& folder, const std::string& prefix, const Definition& definition) {
  Writer header;
  Writer source;
  header.line(
      "#pragma once\n#include \"aclnn/acl_meta.h\"\n#ifdef __cplusplus\nextern \"C\" {\n#endif");
  source.line(
      "#include \"aclnn/acl_meta.h\"\naclnnStatus CommonOpExecutorRun(void*, uint64_t, "
      "aclOpExecutor*, aclrtStream);");
  source.line(
      "extern \"C\" {\naclnnStatus tilewright_plan_operator(const char*, const char*, bool, const "
      "void* const*, uint64_t*, aclOpExecutor**);");
  write_functions(definition, prefix + definition.type, header, source);
  header.line("#ifdef __cplusplus\n}\n#endif");
  source.line("}");
  const std::string stem = text("{}_{}", prefix, snake_case(definition.type));
  if (!write_file(folder / (stem + ".h"), header.str()) ||
      !write_file(folder / (stem + ".cpp"), source.str())) {
    throw UserError(text("cannot write in '{}'", folder.string()));
  }
}

}  // namespace

/// The main function of the helper program that `tilewright cc` links with an operator folder's
/// host code. Its arguments are a folder to write to, and the prefix of the functions to generate.
TW_CALLED_BY_NAME int tilewright_write_api(int /*argc*/, char** argv) {
  Library& library = Library::of_program();
  return int{guarded("tilewright cc", [&] {
               for (const std::string& type : library.types())
                 write_api(argv[1], argv[2], library.find(type)->definition());
             }) != ACLNN_SUCCESS};
}

/// Phase one of every generated GetWorkspaceSize function. `arguments[i]` is the address of that
/// function's parameter i.
TW_CALLED_BY_NAME aclnnStatus tilewright_plan_operator(const char* function, const char* type,
                                                       bool takes_tensors,
                                                       const void* const* arguments,
                                                       uint64_t* workspace_size,
                                                       aclOpExecutor** executor) {
  return guarded(function, [&] {
    Operator* const launched = Library::of_program().find(type);
    if (launched == nullptr)
      throw Failure(ACLNN_ERR_INNER_FIND_KERNEL_ERROR, "{} is not registered", type);
    const Definition& definition = launched->definition();
    Request request;
    request.inputs.resize(definition.inputs, nullptr);
    request.outputs.resize(definition.parameters.size() - definition.inputs, nullptr);
    request.attributes.resize(definition.attributes.size(), nullptr);
    Arguments bound_inputs;
    for (const ApiParameter& one : parameters_of(definition, takes_tensors)) {
      const Argument given = one.c_type.read(*arguments++);
      if (one.role == Group::Role::Attributes) request.attributes[one.index] = given;
      if (one.role == Group::Role::Outputs) request.outputs[one.index - definition.inputs] = given;
      if (one.role != Group::Role::Inputs) continue;
      request.inputs[one.index] = given;
      if (one.c_type.spelling.starts_with("const aclTensor")) bound_inputs.push_back(given);
    }
    for (int i = definition.inputs; i < count(definition.parameters); ++i) {
      if (const auto input = definition.input_behind(i))
        request.outputs[i - definition.inputs] = request.inputs[*input];
    }
    if (const aclnnStatus status =
            begin_phase_one(function, bound_inputs, request.outputs, workspace_size, executor))
      throw Failure(status, "nothing is planned");
    UniqueExecutor owned(function);
    add_kernel_steps(*owned->tw_sequence, *launched, request);
    *workspace_size = owned->GetWorkspaceSize();
    owned.ReleaseTo(executor);
  });
}

}  // namespace tilewright::ops
