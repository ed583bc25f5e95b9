#include "aclnn/launches.h"

#include <cmath>

#include "aclnn/spelling.h"
#include "aclnn/views.h"
#include "base/check.h"
#include "tilewright_host/opdev_utils.h"

namespace tilewright::ops {
namespace {

using Kind = BuiltInStep::Kind;

struct BuiltIn {
  std::string_view type;
  Kind kind;
  size_t inputs;
};

constexpr auto kBuiltIns = std::to_array<BuiltIn>({{"Add", Kind::Add, 2},
                                                   {"Adds", Kind::Adds, 1},
                                                   {"Axpy", Kind::Axpy, 2},
                                                   {"Cast", Kind::Copy, 1},
                                                   {"Mul", Kind::Mul, 2},
                                                   {"Pow", Kind::Pow, 2}});

/// The scalar operand of Adds or Axpy, as a constant tensor. On the AI core it is FP32. On the
/// control CPU it is INT64 if the tensors and the value are integers, and otherwise FP64.
View scalar_for(List list, op::DataType dtype, const Request& request) {
  const Attribute* const given =
      request.attributes.empty() ? nullptr : &request.attributes[0].value;
  const auto* const whole = std::get_if<int64_t>(given);
  const auto* const real = std::get_if<double>(given);
  if (whole == nullptr && real == nullptr)
    throw Failure(ACLNN_ERR_PARAM_INVALID, "the launch needs a number as its first attribute");
  const double value = real != nullptr ? *real : static_cast<double>(*whole);
  const bool is_exact =
      op::IsIntegralType(dtype, true) && std::trunc(value) == value && std::abs(value) < 0x1p63;
  View scalar = constant_view(&value, ge::DT_DOUBLE, 1,
                              list == List::AiCore ? ge::DT_FLOAT
                              : is_exact           ? ge::DT_INT64
                                                   : ge::DT_DOUBLE);
  scalar.set_shape({});
  return scalar;
}

/// An argument for each of the operator's parameters. Those that are left out are absent.
Arguments by_parameter(const Definition& definition, const Request& request) {
  if (count(request.inputs) > definition.inputs ||
      count(request.outputs) > count(definition.parameters) - definition.inputs) {
    throw Failure(ACLNN_ERR_PARAM_INVALID,
                  "{} is launched with {} and {}, which is more than it has", definition.type,
                  count_of(count(request.inputs), "input"),
                  count_of(count(request.outputs), "output"));
  }
  Arguments arguments = request.inputs;
  arguments.resize(definition.inputs, nullptr);
  arguments.insert(arguments.end(), request.outputs.begin(), request.outputs.end());
  arguments.resize(definition.parameters.size(), nullptr);
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (std::ranges::count(arguments[i].tensors, nullptr) +
            std::ranges::count(arguments[i].scalars, nullptr) ==
        0)
      continue;
    throw Failure(ACLNN_ERR_PARAM_NULLPTR, "a member of the list '{}' is null",
                  definition.parameters[i].tw_name);
  }
  return arguments;
}

Row dtypes_of(const Arguments& arguments) {
  Row row(arguments.size());
  for (size_t i = 0; i < row.size(); ++i) {
    if (!arguments[i].tensors.empty())
      row[i] = {arguments[i].tensors[0]->GetDataType(),
                arguments[i].tensors[0]->GetStorageFormat()};
  }
  return row;
}

/// Scalars and arrays become constant tensors, of the dtype that the row gives them.
std::vector<View> views_of(const Argument& argument, const std::function<op::DataType()>& dtype) {
  std::vector<View> views;
  for (const aclTensor* tensor : argument.tensors) {
    views.push_back(tensor->tw_view);
    if (op::IsPrivateFormat(tensor->GetStorageFormat()))
      views.back().set_shape(tensor->GetStorageShape());
  }
  if (const auto* const list = std::get_if<std::vector<int64_t>>(&argument.value))
    views = {constant_view(list->data(), ge::DT_INT64, count(*list), dtype())};
  if (const auto* const list = std::get_if<std::vector<double>>(&argument.value))
    views = {constant_view(list->data(), ge::DT_DOUBLE, count(*list), dtype())};
  if (!argument.scalars.empty()) {
    std::vector<char> bytes;
    for (const aclScalar* scalar : argument.scalars) {
      std::ranges::copy(
          constant_view(scalar->GetData(), scalar->GetDataType(), 1, dtype()).storage->constant,
          std::back_inserter(bytes));
    }
    views = {constant_view(bytes.data(), dtype(), count(argument.scalars), dtype())};
  }
  return views;
}

KernelStep kernel_step_for(Operator& launched, const Request& request) {
  const Definition& definition = launched.definition();
  const Arguments arguments = by_parameter(definition, request);
  Row wanted = dtypes_of(arguments);
  for (size_t i = 0; i < arguments.size(); ++i) {
    // A scalar keeps its dtype if some row supports it. Otherwise it is converted to the dtype of
    // the row that the other arguments select.
    if (arguments[i].scalars.empty()) continue;
    wanted[i].tw_dtype = arguments[i].scalars[0]->GetDataType();
    if (definition.find_row(wanted) == nullptr) wanted[i] = {};
  }
  KernelStep step{&launched, {}, {}, {}, workspace_view({0}, ge::DT_UINT8), {}};
  for (int i = 0; i < count(arguments); ++i) {
    auto& tensors = step.invocation.tensors.emplace_back();
    for (const View& view : step.views.emplace_back(
             views_of(arguments[i], [&] { return definition.require_row(wanted)[i].tw_dtype; }))) {
      const op::Shape& origin = op::IsPrivateFormat(view.format)
                                    ? arguments[i].tensors[tensors.size()]->GetViewShape()
                                    : view.shape;
      tensors.push_back({{view.dtype, view.format},
                         {origin, view.shape},
                         view.is_dense() ? address_of(view) : nullptr});
    }
    if (definition.parameters[i].tw_is_sized_by_kernel && !arguments[i].tensors.empty() &&
        step.views[i][0].storage->kind == Storage::Kind::Callers)
      step.resized[i] = arguments[i].tensors[0];
  }
  for (const Argument& attribute : request.attributes) {
    const aclScalar* const scalar = attribute.scalars.empty() ? nullptr : attribute.scalars[0];
    step.invocation.attributes.push_back(scalar == nullptr ? attribute.value
                                         : op::IsFloatingType(scalar->GetDataType())
                                             ? Attribute(scalar->ToDouble())
                                             : scalar->ToInt64());
  }
  return step;
}

}  // namespace

Request::Request(std::initializer_list<Group> groups) {
  for (const auto& [role, arguments] : groups) {
    if (role == Group::Role::Inputs) inputs = arguments;
    if (role == Group::Role::Outputs) outputs = arguments;
    if (role == Group::Role::Attributes) attributes = arguments;
  }
}

bool has_row(const Operator& launched, const Request& request) {
  const Definition& definition = launched.definition();
  return count(request.inputs) <= definition.inputs &&
         definition.find_row(dtypes_of(by_parameter(definition, request))) != nullptr;
}

void add_kernel_steps(StepSequence& sequence, Operator& launched, const Request& request) {
  KernelStep step = kernel_step_for(launched, request);
  static_cast<void>(launched.row_of(step.invocation));
  if (!launched.has_work(step.invocation)) return;
  step.tiling = launched.tile(step.invocation);
  launched.kernel(step.tiling);
  step.workspace.set_shape({step.tiling.workspace});

  // A kernel sees only addresses, so it gets a dense copy of a strided tensor.
  std::vector<std::pair<View, View>> copies;
  std::vector<BuiltInStep> copies_back;
  for (int i = 0; i < count(step.views); ++i) {
    for (View& view : step.views[i]) {
      if (view.is_dense()) continue;
      auto copy = std::ranges::find_if(
          copies, [&](const auto& pair) { return are_same(pair.first, view); });
      if (copy == copies.end()) {
        copy = copies.emplace(copy, view, workspace_view(view.shape, view.dtype, view.format));
        sequence.add(BuiltInStep{Kind::Copy, {view}, copy->second});
      }
      if (launched.definition().is_output(i))
        copies_back.push_back({Kind::Copy, {copy->second}, view});
      view = copy->second;
    }
  }
  sequence.add(std::move(step));
  for (BuiltInStep& copy : copies_back) sequence.add(std::move(copy));
}

void add_built_in_step(StepSequence& sequence, List list, std::string_view type,
                       const Request& request) {
  const auto* const built_in = std::ranges::find(kBuiltIns, type, &BuiltIn::type);
  if (built_in == kBuiltIns.end()) {
    throw Failure(ACLNN_ERR_INNER_FIND_KERNEL_ERROR,
                  "{} is not {}one of the built-in operators: {}", type,
                  list == List::AiCore ? "registered (see `tilewright cc --op`), nor " : "",
                  join(kBuiltIns, ", ", [](const BuiltIn& one) { return one.type; }));
  }
  const auto view_at = [&](const Arguments& arguments, size_t index) {
    if (index < arguments.size() && arguments[index].tensors.size() == 1 &&
        arguments[index].tensors[0] != nullptr)
      return arguments[index].tensors[0]->tw_view;
    throw Failure(ACLNN_ERR_PARAM_NULLPTR, "a tensor of {} is null or missing", type);
  };
  BuiltInStep step{built_in->kind, {}, view_at(request.outputs, 0)};
  for (size_t i = 0; i < built_in->inputs; ++i) step.inputs.push_back(view_at(request.inputs, i));
  if (step.kind == Kind::Adds || step.kind == Kind::Axpy)
    step.inputs.push_back(scalar_for(list, step.inputs[0].dtype, request));
  sequence.add(std::move(step));
}

aclnnStatus add_launch(aclOpExecutor* executor, List list, const char* type,
                       std::initializer_list<Group> groups) {
  if (executor == nullptr)
    return fail(ACLNN_ERR_PARAM_NULLPTR, "the executor for {} is null", type);
  StepSequence& sequence = *executor->tw_sequence;
  return sequence.attempt([&] {
    Operator* const registered = list == List::AiCore ? Library::of_program().find(type) : nullptr;
    if (registered == nullptr) return add_built_in_step(sequence, list, type, Request(groups));
    add_kernel_steps(sequence, *registered, Request(groups));
  });
}

aclnnStatus infer_shape(aclOpExecutor* executor, const char* type,
                        std::initializer_list<Group> groups) {
  if (executor == nullptr)
    return fail(ACLNN_ERR_PARAM_NULLPTR, "the executor for {} is null", type);
  return executor->tw_sequence->attempt([&] {
    Operator* const registered = Library::of_program().find(type);
    if (registered == nullptr)
      throw Failure(ACLNN_ERR_INNER_INFERSHAPE_ERROR,
                    "{} is not registered, so it has no shape inference", type);
    const Request request(groups);
    Invocation invocation = kernel_step_for(*registered, request).invocation;
    registered->infer_shapes(invocation);
    for (size_t i = 0; i < request.outputs.size(); ++i) {
      auto inferred = invocation.tensors[registered->definition().inputs + i].begin();
      for (const aclTensor* output : request.outputs[i].tensors) {
        const op::Shape& shape = inferred++->GetOriginShape();
        if (shape != output->GetViewShape()) output->SetViewShape(shape);
        output->SetStorageShape(shape);
        output->SetOriginalShape(shape);
      }
    }
  });
}

}  // namespace tilewright::ops
