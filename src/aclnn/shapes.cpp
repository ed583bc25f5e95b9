// The vendor's shape helpers.
#include <cstring>

#include "aclnn/spelling.h"
#include "aclnn/status.h"
#include "aclnn/vendor_types.h"
#include "base/scalar.h"
#include "log/log.h"
#include "tilewright_host/inference.h"
#include "tilewright_host/opdev_utils.h"

namespace tilewright::ops {

bool broadcast_shapes(const gert::Shape& a, const gert::Shape& b, gert::Shape& result) {
  const bool a_is_longer = a.GetDimNum() >= b.GetDimNum();
  gert::Shape longer = a_is_longer ? a : b;
  const gert::Shape& shorter = a_is_longer ? b : a;
  size_t axis = longer.GetDimNum() - shorter.GetDimNum();
  for (const int64_t extent : shorter) {
    int64_t& met = longer[axis++];
    if (extent == 1) continue;
    if (met == 1 || met == ge::UNKNOWN_DIM) met = extent;
    if (met != extent && extent != ge::UNKNOWN_DIM) return false;
  }
  result = longer;
  return true;
}

ge::graphStatus reduce_shape(const gert::Shape* shape, const std::vector<int64_t>& axes,
                             bool keeps_axes, gert::Shape* result) {
  const auto rank = static_cast<int64_t>(shape->GetDimNum());
  const int64_t limit = std::max<int64_t>(rank, 1);
  std::vector<bool> is_reduced(limit);
  for (const int64_t axis : axes) {
    if (axis < -limit || axis >= limit) {
      log(Severity::Error, text("the shape {} has no axis {}", *shape, axis));
      return ge::GRAPH_FAILED;
    }
    is_reduced[(axis + limit) % limit] = true;
  }
  gert::Shape reduced;
  for (int64_t axis = 0; axis < rank; ++axis) {
    if (keeps_axes || !is_reduced[axis]) reduced.AppendDim(is_reduced[axis] ? 1 : (*shape)[axis]);
  }
  *result = reduced;
  return ge::GRAPH_SUCCESS;
}

bool read_integers(const gert::Tensor* tensor, std::vector<int64_t>& values) {
  if (tensor == nullptr || !op::IsIntegralType(tensor->GetDataType())) return false;
  if (tensor->GetAddr() == nullptr && tensor->GetShapeSize() > 0) return false;
  const DType dtype = *find_type(tensor->GetDataType())->dtype;
  for (int64_t i = 0; i < tensor->GetShapeSize(); ++i) {
    values.push_back(static_cast<int64_t>(
        Scalar::load(dtype, tensor->GetData<char>() + i * bytes_of(dtype)).integer()));
  }
  return true;
}

}  // namespace tilewright::ops

namespace Ops::Base {

using namespace tilewright::ops;

std::string ToString(const gert::Shape& shape) { return to_text(shape); }

ge::graphStatus InferShape4Elewise(gert::InferShapeContext* context) {
  return InferShape4Broadcast(context, 1);
}
ge::graphStatus InferShape4Broadcast(gert::InferShapeContext* context) {
  return InferShape4Broadcast(context, 2);
}

ge::graphStatus InferShape4Broadcast(gert::InferShapeContext* context, size_t inputs) {
  gert::Shape* const result = context->GetOutputShape(0);
  OP_CHECK_NULL_WITH_CONTEXT(context, result);
  *result = {};
  for (size_t i = 0; i < inputs; ++i) {
    const gert::Shape* const input = context->GetInputShape(i);
    OP_CHECK_NULL_WITH_CONTEXT(context, input);
    OP_CHECK_IF(!broadcast_shapes(*result, *input, *result),
                OP_LOGE(context, "the shapes %s and %s do not broadcast", to_text(*result),
                        to_text(*input)),
                return ge::GRAPH_FAILED);
  }
  return ge::GRAPH_SUCCESS;
}

ge::graphStatus InferShape4Reduce(gert::InferShapeContext* context) {
  const gert::Shape* const input = context->GetInputShape(0);
  gert::Shape* const result = context->GetOutputShape(0);
  std::vector<int64_t> axes;
  OP_CHECK_IF(
      input == nullptr || result == nullptr || !read_integers(context->GetInputTensor(1), axes),
      OP_LOGE(context, "a reduction needs an input, readable axes and an output"),
      return ge::GRAPH_FAILED);
  const bool reduces_all = axes.empty();
  while (reduces_all && axes.size() < input->GetDimNum()) axes.push_back(std::ssize(axes));
  const bool* const keeps_axes = context->GetAttrs()->GetBool(0);
  return reduce_shape(input, axes, keeps_axes != nullptr && *keeps_axes, result);
}

}  // namespace Ops::Base

namespace op {

bool BroadcastInferShape(const gert::Shape& a, const gert::Shape& b, gert::Shape& result) {
  return tilewright::ops::broadcast_shapes(a, b, result);
}
ge::AscendString ToString(const gert::Shape& shape) { return to_text(shape).c_str(); }
ge::AscendString ToString(const Strides& strides) {
  return ToString(gert::Shape(strides.data(), strides.size()));
}

}  // namespace op
