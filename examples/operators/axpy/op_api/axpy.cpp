#include "axpy.h"

#include "aclnn_kernels/common/op_error_check.h"
#include "opdev/aicpu/aicpu_task.h"
#include "opdev/make_op_executor.h"

using namespace op;

namespace l0op {

OP_TYPE_REGISTER(Axpy);

/// The AI core takes the dtypes of the operator's rows, and the control CPU the rest.
static const aclTensor* Launch(const aclTensor* self, const aclTensor* other, float alpha,
                               const aclTensor* out, aclOpExecutor* executor) {
  L0_DFX(Axpy, self, other, alpha, out);
  static internal::AicpuTaskSpace space("Axpy");
  const aclnnStatus status =
      CheckType(self->GetDataType(),
                {DataType::DT_BF16, DataType::DT_FLOAT16, DataType::DT_FLOAT, DataType::DT_INT32})
          ? ADD_TO_LAUNCHER_LIST_AICORE(Axpy, OP_INPUT(self, other), OP_OUTPUT(out), OP_ATTR(alpha))
          : ADD_TO_LAUNCHER_LIST_AICPU(Axpy, OP_ATTR_NAMES({"alpha"}), OP_INPUT(self, other),
                                       OP_OUTPUT(out), OP_ATTR(alpha));
  return status == ACLNN_SUCCESS ? out : nullptr;
}

const aclTensor* Axpy(const aclTensor* self, const aclTensor* other, float alpha,
                      aclOpExecutor* executor) {
  Shape shape;
  OP_CHECK_BROADCAST_AND_INFER_SHAPE(self, other, shape, return nullptr);
  return Launch(self, other, alpha, executor->AllocTensor(shape, self->GetDataType()), executor);
}

const aclTensor* AxpyInplace(const aclTensor* self, const aclTensor* other, float alpha,
                             aclOpExecutor* executor) {
  Shape shape;
  OP_CHECK_BROADCAST_AND_INFER_SHAPE(self, other, shape, return nullptr);
  OP_CHECK_SHAPE_NOT_EQUAL_WITH_EXPECTED_SIZE(other, shape, return nullptr);
  return Launch(self, other, alpha, other, executor);
}

}  // namespace l0op
