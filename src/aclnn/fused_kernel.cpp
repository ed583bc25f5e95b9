#include "aclnn/fused_kernel.h"

#include <map>
#include <mutex>

#include "aclnn/spelling.h"
#include "aclnn/status.h"
#include "aclnn/views.h"
#include "base/check.h"
#include "driver/dispatcher.h"
#include "tilewright/ops.h"
#include "tilewright_host/inference.h"

namespace tilewright::ops {
namespace {

using Kind = BuiltInStep::Kind;

/// The cache of kernels is emptied at this size, since programs with static sizes could otherwise
/// grow it without limit.
constexpr size_t kMostKernels = 1024;

/// The dtype in which our compiler holds elements of `dtype`. Some types that it cannot compute
/// with, such as COMPLEX64, can still be copied as unsigned integers of the same size.
DType storage_dtype(op::DataType dtype) {
  if (dtype == ge::DT_COMPLEX64) return DType::UInt64;
  if (dtype == ge::DT_COMPLEX32) return DType::UInt32;
  return dtype >= ge::DT_HIFLOAT8 && dtype <= ge::DT_FLOAT8_E8M0 ? DType::UInt8 : real_dtype(dtype);
}

op::Shape result_shape(const BuiltInStep& step) {
  op::Shape shape;
  for (const View& input : step.inputs) {
    if (!broadcast_shapes(shape, input.shape, shape))
      throw Failure(ACLNN_ERR_PARAM_INVALID, "the shapes {} and {} do not broadcast", shape,
                    input.shape);
  }
  return shape;
}

bool differ_only_in_ones(const op::Shape& a, const op::Shape& b) {
  if (a == b) return true;
  const auto without_ones = [](const op::Shape& shape) {
    std::vector<std::int64_t> extents(shape.begin(), shape.end());
    std::erase(extents, 1);
    return extents;
  };
  return without_ones(a) == without_ones(b);
}

Value converted(const Value& x, DType dtype) {
  return cast(x, dtype, CastMode::None,
              is(x.dtype(), kFloats) ? Overflow::Saturate : Overflow::Wrap);
}

Value broadcast_to(Value x, const Shape& shape) {
  while (x.rank() < count(shape)) x = unsqueeze(x, 0);
  return expand(x, shape);
}

Value compute(Kind kind, std::vector<Value> x, DType result) {
  if (kind == Kind::Copy) return converted(x[0], result);
  const DType working = x.back().dtype() == DType::Bool ? DType::UInt8 : x.back().dtype();
  for (Value& operand : x) operand = converted(operand, working);
  switch (kind) {
    case Kind::Mul: return converted(x[0] * x[1], result);
    case Kind::Pow: return converted(pow(x[0], x[1]), result);
    // Broadcast the factor first. The compiler turns a product into a fused multiply-add, with one
    // rounding, only if the product has the shape of the sum.
    case Kind::Axpy:
      return converted(x[0] + broadcast_to(x[1], (x[0] + x[1]).shape()) * x[2], result);
    default: break;
  }
  const Value sum = x[0] + x[1];
  return kind == Kind::Adds && result == DType::Int16 ? cast(sum, result) : converted(sum, result);
}

/// The data flow among some built-in steps. It numbers their views, and from that gives both the
/// program to compile and the key under which that program is cached.
class StepGraph {
 public:
  StepGraph(std::span<const BuiltInStep> steps, const std::set<const Storage*>& transient)
      : steps_(steps), transient_(transient) {
    std::map<const Storage*, op::Shape> written;
    for (const BuiltInStep& step : steps) {
      for (const View& input : step.inputs) {
        add_view(input);
        if (is_transient(input))
          is_static_ |= !differ_only_in_ones(written.at(input.storage.get()), input.shape);
      }
      add_view(step.output);
      written[step.output.storage.get()] = step.output.shape;
      is_static_ |= !differ_only_in_ones(result_shape(step), step.output.shape);
    }
  }

  using Key = std::vector<std::int64_t>;

  [[nodiscard]] Key key() const {
    Key key;
    const auto add = [&](const View& view) {
      key.push_back(is_transient(view) ? -1 - index_in(temporaries_, view.storage.get())
                                       : number_of(view));
      key.insert(key.end(), {view.dtype, static_cast<std::int64_t>(view.shape.GetDimNum())});
      for (const std::int64_t extent : view.shape) key.push_back(declared(extent));
    };
    for (const BuiltInStep& step : steps_) {
      key.push_back(static_cast<int>(step.kind));
      std::ranges::for_each(step.inputs, add);
      add(step.output);
    }
    return key;
  }

  [[nodiscard]] Program program() const {
    Builder builder("aclnn");
    std::vector<Buffer> buffers;
    for (const View& view : arguments)
      buffers.push_back(builder.argument(text("tensor{}", buffers.size()),
                                         storage_dtype(view.dtype), declared(view)));
    std::map<const Storage*, Value> values;
    for (const BuiltInStep& step : steps_) {
      std::vector<Value> operands;
      for (const View& input : step.inputs) {
        operands.push_back(is_transient(input) ? shaped(values.at(input.storage.get()), input)
                                               : buffers[number_of(input)].load());
      }
      const Value result = compute(step.kind, operands, storage_dtype(step.output.dtype));
      if (is_transient(step.output)) {
        values.insert_or_assign(step.output.storage.get(), result);
      } else {
        buffers[number_of(step.output)].assign(shaped(result, step.output));
      }
    }
    return builder.finish();
  }

  std::vector<View> arguments;

 private:
  static int index_in(const std::vector<const Storage*>& all, const Storage* one) {
    return static_cast<int>(std::ranges::find(all, one) - all.begin());
  }
  [[nodiscard]] bool is_transient(const View& view) const {
    return transient_.contains(view.storage.get());
  }
  [[nodiscard]] int number_of(const View& view) const {
    return static_cast<int>(
        std::ranges::find_if(arguments, [&](const View& other) { return are_same(view, other); }) -
        arguments.begin());
  }
  void add_view(const View& view) {
    if (is_transient(view)) return temporaries_.push_back(view.storage.get());
    if (number_of(view) == count(arguments)) arguments.push_back(view);
  }

  /// The size to declare for an axis. Sizes are dynamic where possible, so that one build serves
  /// many shapes. But 1 stays static, because only a static size of 1 broadcasts.
  [[nodiscard]] std::int64_t declared(std::int64_t extent) const {
    return is_static_ || extent == 1 ? extent : kDynamic;
  }
  [[nodiscard]] std::vector<std::int64_t> declared(const View& view) const {
    std::vector<std::int64_t> shape;
    for (const std::int64_t extent : view.shape) shape.push_back(declared(extent));
    return shape;
  }

  [[nodiscard]] Value shaped(const Value& value, const View& view) const {
    Shape dynamic = value.shape();
    std::erase_if(dynamic, [](const Index& extent) { return extent.constant().has_value(); });
    Shape shape;
    auto next = dynamic.begin();
    for (const std::int64_t extent : declared(view))
      shape.push_back(extent == kDynamic ? *next++ : Index(extent));
    return reshape(value, shape);
  }

  std::span<const BuiltInStep> steps_;
  const std::set<const Storage*>& transient_;
  std::vector<const Storage*> temporaries_;
  bool is_static_ = false;
};

Kernel kernel_for(const StepGraph& graph) {
  static std::mutex mutex;
  static auto& kernels =
      *new std::map<StepGraph::Key, Kernel>;  // A program may use it as it exits.
  const StepGraph::Key key = graph.key();
  const std::scoped_lock lock(mutex);
  if (const auto known = kernels.find(key); known != kernels.end()) return known->second;
  if (kernels.size() >= kMostKernels) kernels.clear();
  return kernels.emplace(key, Kernel(graph.program())).first->second;
}

}  // namespace

void check_step(const BuiltInStep& step) {
  const bool only_moves = step.kind == Kind::Copy && step.inputs[0].dtype == step.output.dtype;
  const auto check_view = [&](const View& view) {
    bytes_reached(view);
    only_moves ? storage_dtype(view.dtype) : real_dtype(view.dtype);
    if (view.shape.GetDimNum() > kMaxRank)
      throw Failure(ACLNN_ERR_PARAM_INVALID, "the shape {} has more than {} axes", view.shape,
                    kMaxRank);
  };
  std::ranges::for_each(step.inputs, check_view);
  check_view(step.output);
  if (step.kind != Kind::Copy && step.kind != Kind::Adds &&
      step.inputs[0].dtype != step.inputs[1].dtype) {
    throw Failure(ACLNN_ERR_PARAM_INVALID, "the operands are {} and {}, and must have one dtype",
                  step.inputs[0].dtype, step.inputs[1].dtype);
  }
  const op::Shape shape = result_shape(step);
  if (step.kind == Kind::Copy ? shape.GetShapeSize() != step.output.shape.GetShapeSize()
                              : !differ_only_in_ones(shape, step.output.shape)) {
    throw Failure(ACLNN_ERR_PARAM_INVALID,
                  "a result of the shape {} cannot go to a tensor of the shape {}", shape,
                  step.output.shape);
  }
}

FusedKernel::FusedKernel(std::span<const BuiltInStep> steps,
                         const std::set<const Storage*>& transient) {
  StepGraph graph(steps, transient);
  kernel_ = kernel_for(graph);
  arguments_ = std::move(graph.arguments);
}

std::vector<TensorRef> FusedKernel::tensors() const {
  std::vector<TensorRef> tensors;
  for (const View& view : arguments_)
    tensors.emplace_back(address_of(view), storage_dtype(view.dtype),
                         std::span(view.shape.begin(), view.shape.end()), view.strides);
  return tensors;
}

void FusedKernel::prepare() const {
  Dispatcher& dispatcher = Dispatcher::of(*kernel_);
  dispatcher.find_or_build(dispatcher.bind(tensors()));
}

void FusedKernel::run() const { (*kernel_)(tensors()); }

}  // namespace tilewright::ops
