// The built-in level-2 functions: public aclnn functions, composed of the steps in level0.cpp.
#include <cfloat>

#include "aclnn/spelling.h"
#include "aclnn/step_sequence.h"
#include "aclnn/views.h"
#include "aclnn_kernels/arithmetic.h"
#include "aclnn_kernels/contiguous.h"
#include "aclnnop/aclnn_add.h"
#include "aclnnop/aclnn_pow_tensor_tensor.h"
#include "base/scalar.h"
#include "op_api/aclnn_check.h"
#include "op_api/op_api_def.h"

namespace {

using namespace tilewright::ops;
using op::DataType;

template <class... Args>
void require(bool holds, std::string_view pattern, const Args&... args) {
  if (!holds) throw Failure(ACLNN_ERR_PARAM_INVALID, pattern, args...);
}

void check(const aclScalar* scalar, const char* name) {
  if (scalar == nullptr) throw Failure(ACLNN_ERR_PARAM_NULLPTR, "{} is null", name);
  real_dtype(scalar->GetDataType());
}

void check(const aclTensor* tensor, const char* name) {
  if (tensor == nullptr) throw Failure(ACLNN_ERR_PARAM_NULLPTR, "{} is null", name);
  real_dtype(tensor->GetDataType());
  require(!op::CheckType(tensor->GetDataType(), {ge::DT_UINT16, ge::DT_UINT32, ge::DT_UINT64}),
          "{} cannot be {}", name, tensor->GetDataType());
  require(tensor->GetViewShape().GetDimNum() <= op::MAX_SUPPORT_DIMS_NUMS,
          "{} has the shape {}, and the limit is {} axes", name, tensor->GetViewShape(),
          op::MAX_SUPPORT_DIMS_NUMS);
}

/// Builds the steps of a binary function such as aclnnAdd: make the operands contiguous, cast them,
/// compute, and cast and copy the result to `out`.
class Composition {
 public:
  Composition(aclOpExecutor* executor, const aclTensor* self, const aclTensor* out)
      : executor_(executor), self_(self), out_(out) {}

  /// Sets the dtype to compute in. Checks that it can be cast to `out`'s, and that `self` and
  /// `other` broadcast to `out`'s shape.
  void compute_in(DataType dtype, const op::Shape& other) {
    dtype_ = dtype;
    require(op::CanCast(dtype, out_->GetDataType()),
            "the result is {}, which cannot be cast to the output's {}", dtype,
            out_->GetDataType());
    op::Shape shape;
    require(op::BroadcastInferShape(self_->GetViewShape(), other, shape),
            "the shapes {} and {} do not broadcast", self_->GetViewShape(), other);
    require(shape == out_->GetViewShape(), "the result has the shape {}, and the output {}", shape,
            out_->GetViewShape());
  }

  void add(const aclTensor* other, const aclScalar* alpha) {
    require(op::CanCast(alpha->GetDataType(), dtype_ == ge::DT_BOOL ? ge::DT_INT64 : dtype_),
            "alpha is {}, which cannot be cast to {}", alpha->GetDataType(), dtype_);
    if (out_->IsEmpty()) return;
    const aclTensor* const a = operand(self_);
    const aclTensor* const b = operand(other);
    if (alpha->ToDouble() == 1) return store(l0op::Add(a, b, executor_));
    if (op::CheckType(dtype_,
                      {ge::DT_FLOAT, ge::DT_FLOAT16, op::IsRegBase() ? ge::DT_BF16 : ge::DT_INT32}))
      return store(l0op::Axpy(a, b, alpha->ToFloat(), executor_));
    store(l0op::Add(a, non_null(l0op::Mul(b, operand(alpha), executor_)), executor_));
  }

  void raise_to(const aclTensor* exponent) {
    if (out_->IsEmpty()) return;
    const aclTensor* const base = operand(self_);
    store(l0op::Pow(base, operand(exponent), executor_));
  }

  const aclTensor* operand(const aclScalar* scalar) const {
    const aclTensor* const tensor = non_null(executor_->ConvertToTensor(scalar, dtype_));
    return executor_->CreateView(tensor, {}, 0);
  }

 private:
  const aclTensor* non_null(const aclTensor* tensor) const {
    if (tensor != nullptr) return tensor;
    const aclnnStatus cause = executor_->tw_sequence->failure;
    throw Failure(cause != ACLNN_SUCCESS ? cause : ACLNN_ERR_INNER_NULLPTR,
                  "a step could not be planned");
  }
  const aclTensor* operand(const aclTensor* tensor) const {
    return non_null(l0op::Cast(non_null(l0op::Contiguous(tensor, executor_)), dtype_, executor_));
  }
  void store(const aclTensor* result) const {
    non_null(l0op::ViewCopy(non_null(l0op::Cast(non_null(result), out_->GetDataType(), executor_)),
                            out_, executor_));
  }

  aclOpExecutor* executor_;
  const aclTensor* self_;
  const aclTensor* out_;
  DataType dtype_ = ge::DT_UNDEFINED;
};

template <class Compose>
aclnnStatus phase_one(const char* function, const Arguments& inputs, const aclTensor* self,
                      const aclTensor* out, uint64_t* workspace_size, aclOpExecutor** executor,
                      const Compose& compose) {
  if (const aclnnStatus status = begin_phase_one(function, inputs, {out}, workspace_size, executor))
    return status;
  UniqueExecutor owned(function);
  return guarded(function, [&] {
    check(self, "self");
    check(out, "out");
    Composition composition(owned.get(), self, out);
    compose(composition);
    *workspace_size = owned->GetWorkspaceSize();
    owned.ReleaseTo(executor);
  });
}

bool survives_rounding(const aclScalar* scalar, DataType dtype) {
  const double value = scalar->ToFloat();
  return !(std::abs(tilewright::Scalar::from_real(real_dtype(dtype), value).real() - value) >
           FLT_EPSILON);
}

DataType dtype_with_scalar(DataType self, const aclScalar* other, const aclScalar* alpha,
                           DataType out) {
  const DataType scalar = other->GetDataType();
  if (op::IsFloatingType(self)) {
    const bool widens = op::IsRegBase() && op::TypeSize(self) == 2 &&
                        !(survives_rounding(other, self) && survives_rounding(alpha, self));
    return widens ? ge::DT_FLOAT : self;
  }
  if (!op::IsFloatingType(scalar)) return self == ge::DT_BOOL ? scalar : self;
  return op::IsRegBase() || (scalar == ge::DT_DOUBLE && out == ge::DT_FLOAT) ? ge::DT_FLOAT
                                                                             : scalar;
}

aclnnStatus phase_one_of_add(const char* function, const aclTensor* self, const aclTensor* other,
                             const aclScalar* alpha, const aclTensor* out, uint64_t* workspace_size,
                             aclOpExecutor** executor) {
  return phase_one(function, {self, other}, self, out, workspace_size, executor,
                   [&](Composition& sum) {
                     check(other, "other");
                     check(alpha, "alpha");
                     sum.compute_in(op::PromoteType(self->GetDataType(), other->GetDataType()),
                                    other->GetViewShape());
                     sum.add(other, alpha);
                   });
}

aclnnStatus phase_one_of_adds(const char* function, const aclTensor* self, const aclScalar* other,
                              const aclScalar* alpha, const aclTensor* out,
                              uint64_t* workspace_size, aclOpExecutor** executor) {
  return phase_one(function, {self}, self, out, workspace_size, executor, [&](Composition& sum) {
    check(other, "other");
    check(alpha, "alpha");
    sum.compute_in(dtype_with_scalar(self->GetDataType(), other, alpha, out->GetDataType()), {});
    sum.add(sum.operand(other), alpha);
  });
}

aclnnStatus phase_one_of_pow(const char* function, const aclTensor* self, const aclTensor* exponent,
                             const aclTensor* out, uint64_t* workspace_size,
                             aclOpExecutor** executor) {
  return phase_one(
      function, {self, exponent}, self, out, workspace_size, executor, [&](Composition& power) {
        check(exponent, "exponent");
        const DataType dtype = op::PromoteType(self->GetDataType(), exponent->GetDataType());
        require(dtype != ge::DT_BOOL, "self and exponent cannot both be {}", dtype);
        power.compute_in(dtype, exponent->GetViewShape());
        power.raise_to(exponent);
      });
}

}  // namespace

aclnnStatus aclnnAddGetWorkspaceSize(const aclTensor* self, const aclTensor* other,
                                     const aclScalar* alpha, aclTensor* out,
                                     uint64_t* workspaceSize, aclOpExecutor** executor) {
  return phase_one_of_add(__func__, self, other, alpha, out, workspaceSize, executor);
}
aclnnStatus aclnnInplaceAddGetWorkspaceSize(const aclTensor* selfRef, const aclTensor* other,
                                            const aclScalar* alpha, uint64_t* workspaceSize,
                                            aclOpExecutor** executor) {
  return phase_one_of_add(__func__, selfRef, other, alpha, selfRef, workspaceSize, executor);
}
aclnnStatus aclnnAddsGetWorkspaceSize(const aclTensor* self, const aclScalar* other,
                                      const aclScalar* alpha, aclTensor* out,
                                      uint64_t* workspaceSize, aclOpExecutor** executor) {
  return phase_one_of_adds(__func__, self, other, alpha, out, workspaceSize, executor);
}
aclnnStatus aclnnInplaceAddsGetWorkspaceSize(const aclTensor* selfRef, const aclScalar* other,
                                             const aclScalar* alpha, uint64_t* workspaceSize,
                                             aclOpExecutor** executor) {
  return phase_one_of_adds(__func__, selfRef, other, alpha, selfRef, workspaceSize, executor);
}
aclnnStatus aclnnPowTensorTensorGetWorkspaceSize(const aclTensor* self, const aclTensor* exponent,
                                                 aclTensor* out, uint64_t* workspaceSize,
                                                 aclOpExecutor** executor) {
  return phase_one_of_pow(__func__, self, exponent, out, workspaceSize, executor);
}
aclnnStatus aclnnInplacePowTensorTensorGetWorkspaceSize(const aclTensor* selfRef,
                                                        const aclTensor* exponent,
                                                        uint64_t* workspaceSize,
                                                        aclOpExecutor** executor) {
  return phase_one_of_pow(__func__, selfRef, exponent, selfRef, workspaceSize, executor);
}

#define TW_PHASE_TWO(function)                                                           \
  aclnnStatus function(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor, \
                       aclrtStream stream) {                                             \
    return CommonOpExecutorRun(workspace, workspaceSize, executor, stream);              \
  }
TW_PHASE_TWO(aclnnAdd)
TW_PHASE_TWO(aclnnInplaceAdd)
TW_PHASE_TWO(aclnnAdds)
TW_PHASE_TWO(aclnnInplaceAdds)
TW_PHASE_TWO(aclnnPowTensorTensor)
TW_PHASE_TWO(aclnnInplacePowTensorTensor)
