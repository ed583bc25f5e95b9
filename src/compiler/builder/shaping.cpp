// Operations that pad, mask or reorder a value, composed from views and selections.
#include <numeric>

#include "compiler/builder/layout.h"
#include "tilewright/ops.h"

namespace tilewright {
namespace {

Value triangle(std::string_view operation, const Value& x, const Index& diagonal,
               std::string_view comparison) {
  const Value rows = positions_in(x, checked_axis(operation, x, -2));
  return where(elementwise(comparison, {positions_in(x, -1) - rows, diagonal}), x, 0);
}

/// Element `phase` of each `period` along the last axis.
Value every(std::string_view operation, const Value& x, int period, int phase) {
  Draft& draft = Draft::of(x);
  const int last = checked_axis(operation, x, -1);
  Shape shape = x.shape();
  Shape valid = x.valid_shape();
  if (shape[last].constant().value_or(0) % period != 0)
    draft.fail(operation, "the last axis of {} must be a multiple of {}", draft.describe(shape),
               period);
  shape[last] = shape[last] / period;
  valid[last] = (valid[last] - phase + period - 1) / period;
  Shape offsets(shape.size());
  offsets.emplace_back(phase);
  const Value picked = view(reshape(x, appended(shape, {period})), appended(shape, {1}), offsets);
  return with_valid_shape(reshape(picked, shape), valid);
}

}  // namespace

Value transpose(const Value& x, int axis, int other) {
  std::vector<int> axes(x.rank());
  std::iota(axes.begin(), axes.end(), 0);
  std::swap(axes[checked_axis("transpose", x, axis)], axes[checked_axis("transpose", x, other)]);
  return permute(x, axes);
}

Value pad(const Value& x, const std::vector<Margins>& margins, const Operand& filler) {
  Draft& draft = Draft::of(x);
  if (count(margins) > x.rank())
    draft.fail("pad", "there are margins for {} axes, but {} has fewer", margins.size(),
               draft.describe(x));
  std::vector<Margins> all(x.rank() - margins.size());
  all.insert(all.end(), margins.begin(), margins.end());
  const Shape valid = x.valid_shape();
  Shape sizes = x.shape();
  Shape offsets;
  for (int axis = 0; axis < x.rank(); ++axis) {
    sizes[axis] = sizes[axis] + all[axis].before + all[axis].after;
    offsets.push_back(-all[axis].before);
  }
  Value padded = view(Draft::as_copy(x), sizes, offsets, sizes);
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Value place = positions_in(padded, axis) - all[axis].before;
    padded = where(elementwise("logical_and", {place >= 0, place < valid[axis]}), padded, filler);
  }
  return padded;
}

Value tril(const Value& x, const Index& diagonal) { return triangle("tril", x, diagonal, "le"); }
Value triu(const Value& x, const Index& diagonal) { return triangle("triu", x, diagonal, "ge"); }

Value gathermask(const Value& x, int pattern) {
  if (pattern < 1 || pattern > 7)
    Draft::of(x).fail("gathermask", "the pattern must be from 1 to 7, but it is {}", pattern);
  if (pattern == 7) return every("gathermask", x, 1, 0);
  return pattern <= 2 ? every("gathermask", x, 2, pattern - 1)
                      : every("gathermask", x, 4, pattern - 3);
}

std::array<Value, 2> interleave(const Value& x, const Value& y) {
  const int last = checked_axis("interleave", x, -1);
  const auto doubled = [last](Shape shape) {
    shape[last] = shape[last] * 2;
    return shape;
  };
  const Value pairs = concat({unsqueeze(x, -1), unsqueeze(y, -1)}, -1);
  const Value both = with_valid_shape(reshape(pairs, doubled(x.shape())), doubled(x.valid_shape()));
  const auto half = [&](const Index& start) {
    return Draft::as_copy(view(both, x.shape(), appended(Shape(last), {start})));
  };
  return {half(0), half(x.shape()[last])};
}

std::array<Value, 2> deinterleave(const Value& x) {
  return {every("deinterleave", x, 2, 0), every("deinterleave", x, 2, 1)};
}

Value prelu(const Value& x, const Value& slopes) {
  Draft& draft = Draft::of(x);
  if (slopes.rank() != 1)
    draft.fail("prelu", "the weight must have one axis, but its shape is {}",
               draft.describe(slopes.shape()));
  const Shape along_channels = appended(slopes.shape(), Shape(std::max(x.rank() - 2, 0), 1));
  return elementwise("lrelu", {x, reshape(slopes, along_channels)});
}

}  // namespace tilewright
