#pragma once

#include "opdev/op_executor.h"

namespace l0op {

/// Plans self + alpha * other. It gives null if the shapes do not broadcast.
const aclTensor* Axpy(const aclTensor* self, const aclTensor* other, float alpha,
                      aclOpExecutor* executor);
/// The same, written to `other`, which must have the result's shape.
const aclTensor* AxpyInplace(const aclTensor* self, const aclTensor* other, float alpha,
                             aclOpExecutor* executor);

}  // namespace l0op
