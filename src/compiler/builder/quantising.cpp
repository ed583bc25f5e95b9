// Conversions to and from scaled integers.
#include "compiler/builder/layout.h"
#include "tilewright/ops.h"

namespace tilewright {
namespace {

/// FP32 factors that repeat along `axis`.
Value factors_along(std::string_view operation, const Value& factors, int axis) {
  if (axis != -1 && axis != -2)
    Draft::of(factors).fail(operation, "the axis must be -1 or -2, but it is {}", axis);
  return unsqueeze(cast(factors, DType::Float32), axis);
}

}  // namespace

Value to_nearest(const Value& x, DType dtype) {
  return x.dtype() == dtype ? x : cast(x, dtype, CastMode::Rint, Overflow::Saturate);
}

Value quantize(const Value& x, const Value& scales, DType dtype, int axis,
               const std::optional<Value>& zero_points) {
  const Value wide = cast(x, DType::Float32);
  const Value scaled = wide * factors_along("quantize", scales, axis);
  return to_nearest(zero_points ? scaled + factors_along("quantize", *zero_points, axis) : scaled,
                    dtype);
}

Value dequantize(const Value& x, const Value& scales, DType dtype, int axis,
                 const std::optional<Value>& zero_points) {
  Value wide = cast(x, DType::Float32);
  if (zero_points) wide = wide + factors_along("dequantize", *zero_points, axis);
  return to_nearest(wide * factors_along("dequantize", scales, axis), dtype);
}

}  // namespace tilewright
