// The rules about shapes that operations share.
#pragma once

#include "base/visibility.h"
#include "compiler/builder/draft.h"

namespace tilewright {

/// Beyond any tensor, and yet safe to negate and to add to a size.
inline constexpr std::int64_t kFarthest = std::int64_t{1} << 62;

inline void check_step(Draft& draft, std::string_view operation, std::int64_t step) {
  if (step == 0 || step > kFarthest || step < -kFarthest)
    draft.fail(operation, "the step cannot be {}", step);
}

/// The length of Python's range(start, stop, step).
inline Index steps_between(const Index& start, const Index& stop, std::int64_t step) {
  return ceil_div(max(step > 0 ? stop - start : start - stop, 0), step > 0 ? step : -step);
}

/// Checks `axis` against the value's rank, and counts it from the front.
int checked_axis(std::string_view operation, const Value& x, int axis);

/// Repeats the operands along missing axes and axes of static size 1, until all have one shape.
std::vector<Value> broadcast(std::string_view operation, const std::vector<Value>& operands);

Shape appended(Shape shape, const Shape& more);
/// The same shape, with another valid box.
Value with_valid_shape(const Value& x, const Shape& valid_shape);

/// Converts to the nearest value that `dtype` holds, so an integer saturates.
Value to_nearest(const Value& x, DType dtype);

/// Repeats each element along `axis`, so that [a, b] becomes [a, a, b, b]. All of it is valid.
TW_FOR_BINDINGS Value stretched(const Value& x, int axis, const Index& times);

/// Removes an axis whose extent is 1.
Value drop_axis(const Value& x, int axis);

/// The axes of `positions`, as far as `x` is valid on all but `axis`.
std::vector<ir::Dim> indexed_dims(std::string_view operation, const Value& x, int axis,
                                  const Value& positions);

/// The leading box of a buffer, the rest of which was never written. No view can widen it again.
TW_FOR_BINDINGS Value written_part(const Buffer& buffer, const Shape& valid_shape);

/// `length` elements along `axis`, `step` apart. Unlike a view, it may not overhang `x`: the launch
/// checks that, so it fuses even where the sizes are dynamic.
TW_FOR_BINDINGS Value checked_slice(const Value& x, int axis, const Index& start,
                                    const Index& length, const Index& step);

/// NumPy's `x[:, i, j]`, where `axis` is the first that is indexed. The indices broadcast, and a
/// negative one counts from the end.
TW_FOR_BINDINGS Value index_along(const Value& x, int axis, const std::vector<Value>& indices);
/// NumPy's `target[:, i, j] = values`, or `+= values` if it accumulates. The values have the shape
/// that `index_along` would give.
TW_FOR_BINDINGS void index_put_along(const Buffer& target, int axis,
                                     const std::vector<Value>& indices, const Value& values,
                                     bool accumulate);

/// The box with `dims` at `offsets`, with zeros for whatever is not valid in `x`.
Value window(const Value& x, const std::vector<ir::Dim>& dims, const Shape& offsets);

/// `x` made valid throughout, with zeros where it was not.
Value pad_with_zeros(const Value& x);

/// The box with `dims` at `offsets`, which the caller has shown to be valid in `x`.
Value crop(const Value& x, std::vector<ir::Dim> dims, std::vector<Index> offsets);

}  // namespace tilewright
