// Operations that take positions from a tensor. One that is out of range fails the call.
#include "compiler/builder/layout.h"
#include "tilewright/ops.h"

namespace tilewright {
namespace {

Shape axes_of(const Shape& shape, int first, int end) {
  return {shape.begin() + first, shape.begin() + end};
}
Shape axes_from(const Shape& shape, int first) { return axes_of(shape, first, count(shape)); }

/// `x` with new axes on either side, along which it repeats.
Value repeated(const Value& x, const Shape& before, const Shape& after) {
  Value result = x;
  for (size_t i = 0; i < before.size(); ++i) result = unsqueeze(result, 0);
  for (size_t i = 0; i < after.size(); ++i) result = unsqueeze(result, -1);
  return expand(result, appended(appended(before, x.shape()), after));
}

/// The same memory, with its first axes as one.
Buffer flattened(const Buffer& buffer, int axes) {
  const Shape shape = buffer.shape();
  if (axes == 1) return buffer;
  return buffer.alias(buffer.dtype(),
                      appended({product(axes_of(shape, 0, axes))}, axes_from(shape, axes)));
}

/// Flattens `rows`, and the first axes of `source`, to lists of one length. An entry that is not
/// valid in both gets the row -1, which a scatter skips.
std::array<Value, 2> as_lists(const Value& rows, const Value& source, int axes) {
  const Shape length{product(rows.shape())};
  const Shape valid = source.valid_shape();
  const Value is_given =
      with_valid_shape(Draft::of(rows).full(axes_of(source.shape(), 0, axes), 1, DType::Bool),
                       axes_of(valid, 0, axes));
  const Value listed = reshape(pad(rows, {}, -1), length);
  return {where(reshape(is_given, length), listed, -1),
          with_valid_shape(reshape(source, appended(length, axes_from(source.shape(), axes))),
                           appended(length, axes_from(valid, axes)))};
}

/// Counts negative positions from the end. One that is still out of range stays as it is.
Value from_end(std::string_view name, const Value& positions, const Index& end) {
  if (!is(positions.dtype(), kIntegers))
    Draft::of(positions).fail(name, "the indices must be integers, but one is {}",
                              positions.dtype());
  const Value wide = cast(positions, DType::Int64);
  return where(elementwise("logical_and", {wide < 0, wide >= -end}), wide + end, wide);
}

/// Combines one index tensor for each of the first axes of `shape` into a single tensor of
/// row-major positions, as if those axes were reshaped into one. `ends` says how much of each axis
/// is valid.
Value merged_indices(std::string_view name, const std::vector<Value>& indices, const Shape& shape,
                     const Shape& ends) {
  Draft& draft = Draft::of(indices.at(0));
  Value rows = draft.full({1}, 0, DType::Int64);
  for (int axis = 0; axis < count(indices); ++axis) {
    const Value wrapped = from_end(name, indices[axis], ends[axis]);
    // Gathering from 0, 1, 2, ... changes no index, but checks each one against the length of its
    // axis.
    const Value range =
        positions_in(with_valid_shape(draft.full({shape[axis]}, 0, DType::Bool), {ends[axis]}), 0);
    rows = index_select(range, 0, wrapped, name) + rows * shape[axis];
  }
  return rows;
}

/// Reduces indexing along several neighbouring axes to indexing along one. For `x[:, i, j]`, it
/// splits the shape of `x` into the axes before, under and after the indices, and merges `i` and
/// `j` into `positions`.
struct Selection {
  Selection(std::string_view name, const Shape& whole, int axis, const std::vector<Value>& indices)
      : before(axes_of(whole, 0, axis)),
        indexed(axes_of(whole, axis, axis + count(indices))),
        after(axes_from(whole, axis + count(indices))),
        // A lone index needs no check of its own, since the gather or the scatter has one.
        positions(indices.size() == 1 ? from_end(name, indices[0], indexed[0])
                                      : merged_indices(name, indices, indexed, indexed)) {}

  /// The tensor's shape, with one axis of `size` in place of the indexed ones.
  [[nodiscard]] Shape around(const Index& size) const {
    return appended(appended(before, {size}), after);
  }

  Shape before;
  Shape indexed;
  Shape after;
  Value positions;
};

}  // namespace

std::vector<ir::Dim> indexed_dims(std::string_view operation, const Value& x, int axis,
                                  const Value& positions) {
  Draft& draft = Draft::of(x);
  const ir::Type type = draft.type_of(x);
  ir::Type result = draft.type_of(positions);
  if (!is(result.dtype, kIntegers) || result.rank() != type.rank()) {
    draft.fail(operation, "the index must be integers of the rank of {}, but it is {}",
               draft.describe(x), draft.describe(positions));
  }
  for (int i = 0; i < type.rank(); ++i) {
    if (i == axis) continue;
    ir::Dim& dim = result.dims[i];
    draft.require(1 - less(type.dims[i].capacity, dim.capacity),
                  text("{}: the index {} is larger than {} on axis {}", operation,
                       draft.describe(positions), draft.describe(x), i),
                  {dim.capacity, type.dims[i].capacity});
    dim.extent = min(dim.extent, type.dims[i].extent);
  }
  return result.dims;
}

Value positions_in(const Value& x, int axis) {
  Draft& draft = Draft::of(x);
  return draft.add(ir::Op::Iota, {DType::Int64, draft.type_of(x).dims}, {},
                   ir::Iota{0, checked_axis("positions_in", x, axis)});
}

Value gather(const Value& x, int axis, const Value& positions, std::string_view name) {
  axis = checked_axis(name, x, axis);
  return Draft::of(x).add(ir::Op::Gather, {x.dtype(), indexed_dims(name, x, axis, positions)},
                          std::array{x, positions}, ir::Indexed{axis, std::string(name)});
}

Value index_select(const Value& x, int axis, const Value& positions, std::string_view name) {
  axis = checked_axis(name, x, axis);
  const Shape before = axes_of(x.shape(), 0, axis);
  // All but the last axis of the positions become axes of `x` too, along which it repeats.
  const Shape extra = axes_of(positions.shape(), 0, checked_axis(name, positions, -1));
  Value table = x;
  for (size_t i = 0; i < extra.size(); ++i) table = unsqueeze(table, axis);
  table = expand(table, appended(appended(before, extra), axes_from(x.shape(), axis)));
  return gather(table, axis + count(extra),
                repeated(positions, before, axes_from(x.shape(), axis + 1)), name);
}

Value gather_pages(const Value& cache, const Value& tokens, const Value& block_table,
                   const Index& block_size, std::string_view name) {
  Draft& draft = Draft::of(cache);
  if (tokens.rank() != 2 || tokens.shape()[0].constant().value_or(1) != 1)
    draft.fail(name, "the indices must have the shape [1, k], not {}",
               draft.describe(tokens.shape()));
  if (provably_at_most(block_size, 0))
    draft.fail(name, "the block size cannot be {}", draft.describe(block_size));
  const Value wide = cast(tokens, DType::Int64);
  const Value blocks = cast(
      gather(block_table, 1, elementwise("floor_div", {wide, block_size}), name), DType::Int64);
  const Value rows = blocks * block_size + wide % block_size;
  const Index length = rows.shape()[1];
  const Value listed = reshape(view(rows, {1, length}, {0, 0}), {length});
  return index_select(cache, 0, with_valid_shape(listed, {product(rows.valid_shape())}), name);
}

Value one_hot(const Value& classes, const Index& count) {
  Draft& draft = Draft::of(classes);
  const Shape valid = appended(classes.valid_shape(), {count});
  const Value blank =
      with_valid_shape(draft.full(appended(classes.shape(), {count}), 0, DType::Int64), valid);
  const Value positions = unsqueeze(classes, -1);
  const Value ones = draft.full(positions.shape(), 1, DType::Int64);
  const Buffer result = draft.declare_local(DType::Int64, blank.shape());
  result.store(blank, Shape(valid.size()));
  result.scatter(-1, positions, ones, {.name = "one_hot"});
  return written_part(result, valid);
}

void index_add(const Buffer& target, int axis, const Value& positions, const Value& source) {
  Draft& draft = Draft::of(target);
  axis = checked_axis("index_add", target.load(), axis);
  if (positions.rank() != 1)
    draft.fail("index_add", "the index must have one axis, but its shape is {}",
               draft.describe(positions.shape()));
  if (source.rank() != count(target.shape()))
    draft.fail("index_add", "the source {} must have the rank of {}", draft.describe(source),
               draft.describe(target.shape()));
  const Value spread =
      repeated(positions, axes_of(source.shape(), 0, axis), axes_from(source.shape(), axis + 1));
  target.scatter(axis, spread, source, {.mode = ScatterMode::Add, .name = "index_add"});
}

void index_put(const Buffer& target, const std::vector<Value>& indices, const Value& values,
               bool accumulate, const std::optional<Shape>& valid_shape) {
  const std::string name = "index_put_";
  Draft& draft = Draft::of(target);
  const Shape shape = target.shape();
  const Shape ends = valid_shape.value_or(shape);
  if (indices.empty() || indices.size() > shape.size() || ends.size() != shape.size())
    draft.fail(name, "{} index tensors do not suit the shape {}", indices.size(),
               draft.describe(shape));
  Value rows = merged_indices(name, indices, shape, ends);
  const Shape row_shape = axes_from(shape, count(indices));
  Value source =
      where(draft.full(appended(rows.shape(), row_shape), 1, DType::Bool), values, values);
  if (rows.rank() > 1) {
    const auto lists = as_lists(rows, source, rows.rank());
    rows = lists[0];
    source = lists[1];
  }
  const Value spread = repeated(rows, {}, row_shape);
  flattened(target, count(indices))
      .scatter(
          0, spread, source,
          {accumulate ? ScatterMode::Add : ScatterMode::Replace, /*skip_negative=*/true, name});
}

Value index_along(const Value& x, int axis, const std::vector<Value>& indices) {
  const Selection selection("index", x.shape(), axis, indices);
  return index_select(reshape(x, selection.around(product(selection.indexed))), axis,
                      selection.positions, "index");
}

void index_put_along(const Buffer& target, int axis, const std::vector<Value>& indices,
                     const Value& values, bool accumulate) {
  const Selection selection("index_put_", target.shape(), axis, indices);
  const Index length = product(selection.positions.shape());
  const Buffer merged =
      indices.size() == 1
          ? target
          : target.alias(target.dtype(), selection.around(product(selection.indexed)));
  merged.scatter(
      axis, repeated(reshape(selection.positions, {length}), selection.before, selection.after),
      reshape(values, selection.around(length)),
      {.mode = accumulate ? ScatterMode::Add : ScatterMode::Replace, .name = "index_put_"});
}

void scatter_update(const Buffer& cache, const Value& slots, const Value& source) {
  Draft& draft = Draft::of(cache);
  const Shape shape = cache.shape();
  const int rank = count(shape);
  if ((rank != 2 && rank != 4) || slots.rank() != 2 || source.rank() != rank) {
    draft.fail("scatter_update", "needs ranks of 2, 2 and 2 or 4, 2 and 4, but got {}, {} and {}",
               draft.describe(shape), draft.describe(slots.shape()),
               draft.describe(source.shape()));
  }
  const auto [rows, listed] = as_lists(cast(slots, DType::Int64), source, rank - 1);
  flattened(cache, rank - 1)
      .scatter(0, repeated(rows, {}, {shape.back()}), listed,
               {.skip_negative = true, .name = "scatter_update"});
}

}  // namespace tilewright
