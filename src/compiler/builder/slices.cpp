// Python's slices, with any step, for reading and for writing.
#include <algorithm>
#include <numeric>

#include "compiler/builder/layout.h"
#include "tilewright/ops.h"

namespace tilewright {
namespace {

/// Applies Python's rules to the start or the stop of a slice of `size` elements: a negative
/// position counts from the end, and the result is clamped. With a negative step, a result of -1
/// means "before the first element".
Index clamped(const Index& position, const Index& size, std::int64_t step) {
  const Index counted = position + size * less(position, 0);
  return step > 0 ? min(max(counted, 0), size) : min(max(counted, -1), size - 1);
}

/// The box with `type` whose elements along `axis` start at `first` and lie `step` apart.
Value stepped(const Value& x, const ir::Type& type, int axis, const Index& first,
              const Index& step) {
  Shape offsets(type.rank());
  offsets[axis] = first;
  if (step == 1) return crop(x, type.dims, offsets);
  ir::Strided strided{std::vector<int>(type.rank()), Shape(type.rank(), 1), offsets};
  std::iota(strided.sources.begin(), strided.sources.end(), 0);
  strided.steps[axis] = step;
  return Draft::of(x).add(ir::Op::Strided, type, x, strided);
}

}  // namespace

Value slice(const Value& x, int axis, const std::optional<Index>& start,
            const std::optional<Index>& stop, std::int64_t step) {
  Draft& draft = Draft::of(x);
  axis = checked_axis("slice", x, axis);
  check_step(draft, "slice", step);
  ir::Type type = draft.type_of(x);
  const auto [capacity, size] = type.dims[axis];
  const Index first = start ? clamped(draft.resolve(*start), size, step) : step > 0 ? 0 : size - 1;
  const Index end = stop ? clamped(draft.resolve(*stop), size, step) : step > 0 ? size : -1;
  const Index length = steps_between(first, end, step);
  const Index most = ceil_div(capacity, std::abs(step));
  type.dims[axis] =
      is_known_at_launch(length) ? ir::Dim::full(length) : ir::Dim{most, min(length, most)};
  return stepped(x, type, axis, max(first, 0), step);
}

Value checked_slice(const Value& x, int axis, const Index& start, const Index& length,
                    const Index& step) {
  Draft& draft = Draft::of(x);
  axis = checked_axis("narrow", x, axis);
  const Value whole = pad_with_zeros(x);
  ir::Type type = draft.type_of(whole);
  const Shape given = draft.resolve_shape("narrow", {start, length, step});
  const Index& size = type.dims[axis].capacity;
  const Index last = given[0] + (given[1] - 1) * given[2];
  draft.require(less(last, size), "narrow: the slice ends outside the tensor", {last, size});

  type.dims[axis] = ir::Dim::full(given[1]);
  return stepped(whole, type, axis, given[0], given[2]);
}

Value stretched(const Value& x, int axis, const Index& times) {
  axis = checked_axis("repeat", x, axis);
  Shape spread = x.shape();
  Shape merged = spread;
  spread.insert(spread.begin() + axis + 1, times);
  merged[axis] = merged[axis] * times;
  return reshape(expand(unsqueeze(x, axis + 1), spread), merged);
}

void Buffer::store_strided(const Value& value, const std::vector<Index>& offsets,
                           const std::vector<std::int64_t>& steps) const {
  const int rank = value.rank();
  if (count(offsets) != rank || count(steps) != rank || count(shape()) != rank)
    draft_->fail("assemble", "the source, the offsets, the steps and the target differ in rank");
  // The IR has no strided store. So this stores the whole box that the slice spans: each element of
  // the value is repeated `step` times, and the buffer's old contents are chosen for the gaps.
  Value spread = value;
  Shape starts = offsets;
  Shape spans = value.valid_shape();
  Shape strides(rank, 1);
  for (int axis = 0; axis < rank; ++axis) {
    check_step(*draft_, "slice", steps[axis]);
    const Index distance = spans[axis] - 1;
    if (steps[axis] < 0) {
      spread = slice(spread, axis, {}, {}, -1);
      starts[axis] = starts[axis] + distance * steps[axis];
    }
    if (std::abs(steps[axis]) == 1 || value.shape()[axis] == 1) continue;
    // Any step past the end of the axis reaches one element, and the box must not grow with it.
    strides[axis] = min(std::abs(steps[axis]), max(shape()[axis], 1));
    spans[axis] = max(distance * strides[axis] + 1, 0);
  }
  for (int axis = 0; axis < rank; ++axis) {
    if (strides[axis] != 1) spread = stretched(spread, axis, strides[axis]);
  }
  spread = with_valid_shape(Draft::as_copy(spread), spans);
  const Value old = view(load(), spread.shape(), starts, spans);
  for (int axis = 0; axis < rank; ++axis) {
    if (strides[axis] == 1) continue;
    // Another step of a parallel loop may write the gaps between our read and our write.
    draft_->serialise_loops();
    spread = where(positions_in(spread, axis) % strides[axis] == 0, spread, old);
  }
  store(spread, starts);
}

}  // namespace tilewright
