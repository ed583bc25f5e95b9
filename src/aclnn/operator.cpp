#include "aclnn/operator.h"

#include <numeric>

#include "aclnn/attributes.h"
#include "aclnn/kernel_source.h"
#include "aclnn/recording.h"
#include "aclnn/spelling.h"
#include "aclnn/status.h"
#include "aclnn/vendor_types.h"
#include "base/check.h"
#include "base/scalar.h"
#include "chip/harness.h"

namespace tilewright::ops {
namespace {

constexpr size_t kLeastTilingCapacity = 64 << 10;
/// A kernel that decides an output's shape reports it in this many words: the rank, and then the
/// extents.
constexpr size_t kShapeWords = 9;

Row dtypes_of(const Invocation& invocation) {
  Row row;
  for (const auto& tensors : invocation.tensors)
    row.push_back(tensors.empty() ? gert::Tensor() : tensors[0]);
  return row;
}

npu::Shaped memory_of(const gert::Tensor& tensor, std::string name) {
  const gert::Shape& shape = tensor.GetStorageShape();
  npu::Allocation memory{static_cast<char*>(tensor.tw_data),
                         static_cast<std::int64_t>(tensor.GetSize()), std::move(name)};
  memory.rounding = npu::end_if_allocated(memory.data, memory.bytes);
  return {std::move(memory), {shape.begin(), shape.end()}};
}

void fill(const gert::Tensor& tensor, std::uint64_t value) {
  const std::optional<DType> dtype = find_type(tensor.tw_dtype)->dtype;
  const Scalar element =
      Scalar::from_integer(dtype.value_or(DType::UInt8), static_cast<std::int64_t>(value));
  for (size_t byte = 0; byte < tensor.GetSize(); byte += bytes_of(element.dtype()))
    element.store(static_cast<char*>(tensor.tw_data) + byte);
}

}  // namespace

/// Prepares a call of one of the operator's callbacks. While it lives, it holds the operator's
/// lock, makes the operator's chip current, and owns the Node that the callback's context reads.
class Operator::CallbackScope {
 public:
  CallbackScope(Operator& owner, const Invocation& invocation)
      : lock_(owner.mutex_),
        chip_(owner.chip()),
        attributes_(owner.definition_.attributes, invocation.attributes) {
    node.type = owner.definition_.type.c_str();
    node.attributes = attributes_.view();
    node.platform = &owner.platform_;
    for (int i = 0; i < count(invocation.tensors); ++i) {
      const bool is_output = owner.definition_.is_output(i);
      Ports& ports = is_output ? node.outputs : node.inputs;
      ports.parameters.push_back({ports.tensors.size(), invocation.tensors[i].size()});
      for (gert::Tensor tensor : invocation.tensors[i]) {
        if (is_output || !owner.is_readable(i)) tensor.tw_data = nullptr;
        ports.tensors.push_back(tensor);
      }
    }
  }

  template <class Context>
  void call(ge::graphStatus (*callback)(Context*), Context& context, aclnnStatus status,
            const char* step) {
    const ErrorTrap errors;
    try {
      if (callback(&context) == ge::GRAPH_SUCCESS) return;
    } catch (const std::exception& error) {
      throw Failure(status, "the {} of {} throws: {}", step, node.type, error.what());
    }
    const std::string shapes = join(node.inputs.tensors, ", ", [](const gert::Tensor& input) {
      return text("{}{}", input.tw_dtype, input.GetStorageShape());
    });
    throw Refusal(status, "the {} of {} refuses {}{}", step, node.type, shapes, errors.lines);
  }

  Node node;

 private:
  std::scoped_lock<std::mutex> lock_;
  ChipScope chip_;
  PackedAttributes attributes_;
};

Operator::Operator(const Registration& registration, std::span<const TilingStruct> structs)
    : registration_(registration),
      structs_(structs.begin(), structs.end()),
      platform_{chip_for(registration)},
      definition_(*registration.definition, platform_.chip) {}

bool Operator::is_readable(int input) const {
  return definition_.parameters[input].tw_is_readable ||
         registration_.callbacks.readable.contains(input);
}

std::vector<bool> Operator::infer_shapes(Invocation& invocation) {
  CallbackScope scope(*this, invocation);
  gert::InferShapeContext context(scope.node);
  for (gert::Tensor& output : scope.node.outputs.tensors)
    output.tw_shape.MutableOriginShape().tw_is_set = false;
  std::vector<bool> are_set;
  if (const auto infer = registration_.callbacks.infer_shape)
    scope.call(infer, context, ACLNN_ERR_INNER_INFERSHAPE_ERROR, "shape inference");
  size_t index = 0;
  for (int i = definition_.inputs; i < count(invocation.tensors); ++i) {
    const ::ops::OpParamDef& own = definition_.parameters[i];
    const bool follows =
        own.tw_follows == ::ops::FollowType::ALL || own.tw_follows == ::ops::FollowType::SHAPE;
    const auto leader = std::ranges::find(definition_.parameters, follows ? own.tw_leader : "",
                                          &::ops::OpParamDef::tw_name) -
                        definition_.parameters.begin();
    for (gert::Tensor& output : invocation.tensors[i]) {
      if (!context.GetOutputShape(index)->tw_is_set && leader < definition_.inputs &&
          !invocation.tensors[leader].empty()) {
        *context.GetOutputShape(index) = invocation.tensors[leader][0].GetOriginShape();
      }
      gert::Shape shape = *context.GetOutputShape(index++);
      are_set.push_back(std::exchange(shape.tw_is_set, true));
      output.tw_shape = {shape, shape};
    }
  }
  return are_set;
}

void Operator::infer_dtypes(Invocation& invocation) {
  const Row given = dtypes_of(invocation);
  const Row* row = &definition_.require_row(given);
  const auto prefer = [&](const auto& dtype_of_output) {
    Row wanted = given;
    for (int i = definition_.inputs; i < count(wanted); ++i) {
      if (wanted[i].tw_dtype == ge::DT_UNDEFINED)
        wanted[i].tw_dtype = dtype_of_output(i - definition_.inputs);
    }
    if (const Row* const found = definition_.find_row(wanted)) row = found;
  };
  prefer([&](int) { return (*row)[0].tw_dtype; });
  if (const auto infer = registration_.callbacks.infer_dtype) {
    CallbackScope scope(*this, invocation);
    gert::InferDataTypeContext context(scope.node);
    // A failure is ignored, since the definition's rows decide, as on the device.
    const ErrorTrap ignored;
    if (infer(&context) == ge::GRAPH_SUCCESS)
      prefer([&](int output) {
        return context.GetOutputDataType(scope.node.outputs.find(output, 0));
      });
  }
  for (size_t i = 0; i < row->size(); ++i) {
    for (gert::Tensor& tensor : invocation.tensors[i]) {
      if (tensor.tw_dtype == ge::DT_UNDEFINED) tensor.tw_dtype = (*row)[i].tw_dtype;
      tensor.tw_format = (*row)[i].tw_format;
    }
  }
}

bool Operator::has_work(const Invocation& invocation) const {
  const auto outputs = std::span(invocation.tensors).subspan(definition_.inputs);
  return definition_.launches_when_empty || outputs.empty() ||
         std::ranges::any_of(outputs, [](const auto& tensors) {
           return std::ranges::any_of(
               tensors, [](const gert::Tensor& one) { return one.GetShapeSize() != 0; });
         });
}

const Row& Operator::row_of(const Invocation& invocation) const {
  for (int i = 0; i < count(invocation.tensors); ++i) {
    const auto& tensors = invocation.tensors[i];
    const ::ops::OpParamDef& own = definition_.parameters[i];
    if (tensors.empty() && own.tw_option != ::ops::OPTIONAL)
      throw Failure(ACLNN_ERR_PARAM_NULLPTR, "'{}' is null or empty, and {} needs it", own.tw_name,
                    definition_.type);
    if (tensors.size() > 1 && own.tw_option != ::ops::DYNAMIC)
      throw Failure(ACLNN_ERR_PARAM_INVALID, "'{}' is one tensor, and not a list", own.tw_name);
    for (const gert::Tensor& tensor : tensors) {
      if (tensor.tw_dtype != tensors[0].tw_dtype)
        throw Failure(ACLNN_ERR_PARAM_INVALID, "the list '{}' mixes {} with {}", own.tw_name,
                      tensors[0].tw_dtype, tensor.tw_dtype);
    }
  }
  return definition_.require_row(dtypes_of(invocation));
}

Tiling Operator::tile(const Invocation& invocation) {
  const Row& row = row_of(invocation);
  const Callbacks& callbacks = registration_.callbacks;
  if (callbacks.tiling == nullptr)
    throw Failure(ACLNN_ERR_INNER_FIND_KERNEL_ERROR, "{} has no tiling function for the {}",
                  definition_.type, chip().name);
  CallbackScope scope(*this, invocation);
  if (!compile_info_ && callbacks.parse != nullptr) {
    std::shared_ptr<void> info = callbacks.make_compile_info();
    scope.node.compile_info = info.get();
    gert::TilingParseContext context(scope.node);
    scope.call(callbacks.parse, context, ACLNN_ERR_INNER_TILING_ERROR, "TilingParse");
    compile_info_ = std::move(info);
  }
  scope.node.compile_info = compile_info_.get();
  gert::TilingContext context(scope.node, std::max(callbacks.tiling_bytes, kLeastTilingCapacity));
  scope.call(callbacks.tiling, context, ACLNN_ERR_INNER_TILING_ERROR, "tiling");

  const gert::TilingData& data = *context.GetRawTilingData();
  const size_t workspace = std::reduce(context.tw_workspaces.begin(), context.tw_workspaces.end());
  if (data.GetDataSize() > data.GetCapacity() || workspace >> npu::kAllocationShift != 0) {
    throw Failure(ACLNN_ERR_INNER,
                  "the tiling of {} asks for {} bytes of tiling data, and {} of workspace",
                  definition_.type, data.GetDataSize(), workspace);
  }
  return {&row,
          {static_cast<const char*>(data.GetData()), data.GetDataSize()},
          context.GetTilingKey(),
          context.GetBlockDim(),
          static_cast<std::int64_t>(workspace),
          context.GetLocalMemorySize()};
}

const CoreKernel& Operator::kernel(const Tiling& tiling) {
  const auto declarations = tiling_declarations(definition_.type, structs_, tiling.key);
  const std::scoped_lock lock(kernels_mutex_);
  for (auto [built, last] = kernels_.equal_range(tiling.row); built != last; ++built) {
    const auto& [key, kernel] = built->second;
    if (key == tiling.key ||
        (!kernel.is_template() && kernel.source().declarations == declarations))
      return kernel;
  }
  CoreKernel::Source source = kernel_source(definition_, registration_.origin, chip(), *tiling.row);
  source.key = tiling.key;
  source.declarations = declarations;
  try {
    return kernels_.emplace(tiling.row, std::pair(tiling.key, CoreKernel(source)))->second.second;
  } catch (const UserError& error) {
    throw Failure(ACLNN_ERR_INNER_FIND_KERNEL_ERROR, "{}", error.what());
  }
}

npu::Report Operator::launch(Invocation& invocation, const Tiling& tiling, char* workspace,
                             const npu::Options& options) {
  const CoreKernel& built = kernel(tiling);
  const auto recording = record_if_asked(definition_, registration_.origin, chip(), invocation);
  std::vector<CoreKernel::Argument> arguments;
  std::vector<gert::Tensor*> sized_by_kernel;
  for (int i = 0; i < count(invocation.tensors); ++i) {
    const ::ops::OpParamDef& own = definition_.parameters[i];
    std::vector<npu::Shaped> list;
    for (gert::Tensor& tensor : invocation.tensors[i]) {
      list.push_back(memory_of(
          tensor, text("{} '{}'", definition_.is_output(i) ? "output" : "input", own.tw_name)));
      if (own.tw_initial) fill(tensor, *own.tw_initial);
      if (own.tw_is_sized_by_kernel) sized_by_kernel.push_back(&tensor);
    }
    if (own.tw_option == ::ops::DYNAMIC) {
      arguments.emplace_back(std::move(list));
    } else {
      arguments.push_back(list.empty() ? CoreKernel::Argument(nullptr)
                                       : CoreKernel::Within{list[0].memory});
    }
  }
  std::vector<std::int64_t> shapes(sized_by_kernel.size() * kShapeWords);
  if (!shapes.empty())
    arguments.emplace_back(CoreKernel::Within{
        {reinterpret_cast<char*>(shapes.data()), std::ssize(shapes) * 8, "the output shapes"}});
  // The workspace should start with an area that is reserved for the system. If the operator asked
  // for less than that, assume that it counted only its own bytes.
  const std::int64_t reserved =
      tiling.workspace >= chip().system_workspace ? chip().system_workspace : 0;
  arguments.emplace_back(CoreKernel::Workspace{
      tiling.workspace - reserved, workspace == nullptr ? nullptr : workspace + reserved});
  arguments.emplace_back(tiling.data);

  npu::Options for_operator = options;
  for_operator.outputs_may_be_oversized = true;
  for_operator.thread_setup.local_bytes = tiling.local_bytes;
  for_operator.lacks_system_workspace = reserved == 0;
  npu::Report report = built.launch(arguments, tiling.blocks, tiling.key, for_operator);
  for (npu::Finding& finding : recording ? std::span(report.findings) : std::span<npu::Finding>())
    finding.notes.push_back({{}, "this launch is recorded in " + recording->string()});
  for (size_t i = 0; i < sized_by_kernel.size(); ++i) {
    const std::int64_t* const words = &shapes[i * kShapeWords];
    const gert::Shape shape(words + 1, std::min<size_t>(words[0] & INT32_MAX, kShapeWords - 1));
    if (shape.GetShapeSize() < 0 || shape.GetShapeSize() > sized_by_kernel[i]->GetShapeSize()) {
      throw Failure(ACLNN_ERR_INNER, "the kernel of {} gives an output of {} the shape {}",
                    definition_.type, sized_by_kernel[i]->GetStorageShape(), shape);
    }
    sized_by_kernel[i]->tw_shape = {shape, shape};
  }
  return report;
}

}  // namespace tilewright::ops
