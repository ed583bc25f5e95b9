// The built-in level-0 (L0) functions: the single steps from which aclnn functions are composed.
#include "aclnn/launches.h"
#include "aclnn/spelling.h"
#include "aclnn/views.h"
#include "aclnn_kernels/arithmetic.h"
#include "aclnn_kernels/contiguous.h"

namespace l0op {
namespace {

using namespace tilewright::ops;

/// Checks that no pointer is null, and returns the result of `work`. Returns null after any
/// failure.
template <class Work>
const aclTensor* step(const char* function, std::initializer_list<const void*> pointers,
                      aclOpExecutor* executor, const Work& work) {
  if (executor == nullptr || std::ranges::count(pointers, nullptr) != 0) {
    fail(ACLNN_ERR_PARAM_NULLPTR, "{}: an argument is null", function);
    return nullptr;
  }
  const aclTensor* result = nullptr;
  executor->tw_sequence->attempt([&] { result = work(); });
  return result;
}

const aclTensor* copy(const aclTensor* from, const aclTensor* to, aclOpExecutor* executor) {
  executor->tw_sequence->add(BuiltInStep{BuiltInStep::Kind::Copy, {from->tw_view}, to->tw_view});
  return to;
}

/// Adds a launch of the user's operator of this type, if one is registered for these dtypes, or
/// else of the built-in one. Returns the output.
const aclTensor* launch(const char* type, List list, const Request& request,
                        aclOpExecutor* executor) {
  Operator* const registered = Library::of_program().find(type);
  if (list == List::AiCore && registered != nullptr && has_row(*registered, request)) {
    add_kernel_steps(*executor->tw_sequence, *registered, request);
  } else {
    add_built_in_step(*executor->tw_sequence, list, type, request);
  }
  return request.outputs[0].tensors[0];
}

op::Shape broadcast(const aclTensor* a, const aclTensor* b) {
  op::Shape shape;
  if (op::BroadcastInferShape(a->GetViewShape(), b->GetViewShape(), shape)) return shape;
  throw Failure(ACLNN_ERR_PARAM_INVALID, "the shapes {} and {} do not broadcast", a->GetViewShape(),
                b->GetViewShape());
}

const aclTensor* binary(const char* type, const aclTensor* a, const aclTensor* b,
                        aclOpExecutor* executor) {
  return step(type, {a, b}, executor, [&] {
    return launch(type, List::AiCore,
                  Request{OP_INPUT(a, b),
                          OP_OUTPUT(executor->AllocTensor(broadcast(a, b), a->GetDataType()))},
                  executor);
  });
}

const aclTensor* axpy(const aclTensor* self, const aclTensor* other, float alpha,
                      const aclTensor* result, aclOpExecutor* executor) {
  const bool is_for_core =
      op::CheckType(self->GetDataType(), {ge::DT_FLOAT, ge::DT_FLOAT16, ge::DT_BF16, ge::DT_INT32});
  return launch("Axpy", is_for_core ? List::AiCore : List::ControlCpu,
                Request{OP_INPUT(self, other), OP_OUTPUT(result), OP_ATTR(alpha)}, executor);
}

}  // namespace

const aclTensor* Contiguous(const aclTensor* x, aclOpExecutor* executor) {
  return step(__func__, {x}, executor, [&]() -> const aclTensor* {
    // Return a new handle, since API code often changes the result's shape, and that must not
    // affect the caller's tensor.
    if (op::IsContiguous(x)) return executor->tw_make<aclTensor>(*x);
    return copy(x,
                executor->AllocTensor(x->GetViewShape(), x->GetDataType(), x->GetStorageFormat()),
                executor);
  });
}

const aclTensor* ViewCopy(const aclTensor* x, const aclTensor* y, aclOpExecutor* executor) {
  return step(__func__, {x, y}, executor, [&] {
    if (x->GetDataType() != y->GetDataType())
      throw Failure(ACLNN_ERR_PARAM_INVALID, "ViewCopy cannot turn {} into {}", x->GetDataType(),
                    y->GetDataType());
    if (!are_same(x->tw_view, y->tw_view)) return copy(x, y, executor);
    executor->tw_sequence->can_repeat = false;
    return y;
  });
}

const aclTensor* Cast(const aclTensor* x, op::DataType dtype, aclOpExecutor* executor) {
  return step(__func__, {x}, executor, [&] {
    if (x->GetDataType() == dtype) return x;
    return launch(
        "Cast", List::AiCore,
        Request{OP_INPUT(x),
                OP_OUTPUT(executor->AllocTensor(x->GetViewShape(), dtype, x->GetStorageFormat())),
                OP_ATTR(dtype)},
        executor);
  });
}

const aclTensor* Reshape(const aclTensor* x, const op::Shape& shape, aclOpExecutor* executor) {
  return step(__func__, {x}, executor, [&]() -> const aclTensor* {
    op::Shape resolved = shape;
    if (const size_t open = std::ranges::find(shape, -1) - shape.begin();
        open < shape.GetDimNum()) {
      resolved[open] = 1;
      resolved[open] = x->Numel() / std::max<int64_t>(resolved.GetShapeSize(), 1);
    }
    if (resolved.GetShapeSize() != x->Numel() ||
        std::ranges::any_of(resolved, [](int64_t extent) { return extent < 0; })) {
      throw Failure(ACLNN_ERR_PARAM_INVALID, "the shape {} cannot become {}", x->GetViewShape(),
                    shape);
    }
    const aclTensor* const dense = Contiguous(x, executor);
    return dense == nullptr ? nullptr
                            : executor->CreateView(dense, resolved, dense->GetViewOffset());
  });
}

const aclTensor* Reshape(const aclTensor* x, const aclIntArray* shape, aclOpExecutor* executor) {
  return step(__func__, {shape}, executor,
              [&] { return Reshape(x, op::Shape(shape->GetData(), shape->Size()), executor); });
}

const aclTensor* Add(const aclTensor* self, const aclTensor* other, aclOpExecutor* executor) {
  return binary(__func__, self, other, executor);
}
const aclTensor* Mul(const aclTensor* self, const aclTensor* other, aclOpExecutor* executor) {
  return binary(__func__, self, other, executor);
}
const aclTensor* Pow(const aclTensor* self, const aclTensor* exponent, aclOpExecutor* executor) {
  return binary(__func__, self, exponent, executor);
}

const aclTensor* Adds(const aclTensor* self, float value, aclOpExecutor* executor) {
  return step(__func__, {self}, executor, [&] {
    const bool is_for_core = op::CheckType(
        self->GetDataType(),
        {ge::DT_FLOAT, ge::DT_FLOAT16, ge::DT_BF16, ge::DT_INT16, ge::DT_INT32, ge::DT_INT64});
    return launch(
        "Adds", is_for_core ? List::AiCore : List::ControlCpu,
        Request{OP_INPUT(self),
                OP_OUTPUT(executor->AllocTensor(self->GetViewShape(), self->GetDataType())),
                OP_ATTR(value)},
        executor);
  });
}

const aclTensor* Axpy(const aclTensor* self, const aclTensor* other, float alpha,
                      aclOpExecutor* executor) {
  return step(__func__, {self, other}, executor, [&] {
    return axpy(self, other, alpha,
                executor->AllocTensor(broadcast(self, other), self->GetDataType()), executor);
  });
}

const aclTensor* AxpyInplace(const aclTensor* self, const aclTensor* other, float alpha,
                             aclOpExecutor* executor) {
  return step(__func__, {self, other}, executor, [&] {
    if (broadcast(self, other) == other->GetViewShape())
      return axpy(self, other, alpha, other, executor);
    throw Failure(ACLNN_ERR_PARAM_INVALID,
                  "the result has the shape {}, and cannot go in place of a tensor of the shape {}",
                  broadcast(self, other), other->GetViewShape());
  });
}

}  // namespace l0op
