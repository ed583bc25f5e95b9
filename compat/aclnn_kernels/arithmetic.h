// The built-in steps that compute. Operands have one dtype, and broadcast. Each gives its result,
// or null. A program that defines one of these replaces ours.
#pragma once

#include "opdev/make_op_executor.h"

namespace l0op {

const aclTensor* Add(const aclTensor* self, const aclTensor* other, aclOpExecutor* executor);
const aclTensor* Mul(const aclTensor* self, const aclTensor* other, aclOpExecutor* executor);
const aclTensor* Pow(const aclTensor* self, const aclTensor* exponent, aclOpExecutor* executor);
const aclTensor* Adds(const aclTensor* self, float value, aclOpExecutor* executor);
/// self + alpha * other.
const aclTensor* Axpy(const aclTensor* self, const aclTensor* other, float alpha,
                      aclOpExecutor* executor);
/// The same, written to `other`.
const aclTensor* AxpyInplace(const aclTensor* self, const aclTensor* other, float alpha,
                             aclOpExecutor* executor);

}  // namespace l0op
