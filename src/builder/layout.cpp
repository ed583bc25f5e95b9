#include "builder/layout.h"

#include <algorithm>
#include <numeric>

#include "tilewright/ops.h"

namespace tilewright {
namespace {

using ir::Dim;
using ir::Op;
using ir::Type;

/// `x` made valid throughout, with zeros where it was not.
Value pad_with_zeros(const Value& x) {
  Draft& draft = Draft::of(x);
  const Shape shape = x.shape();
  if (shape == x.valid_shape()) return x;
  const Buffer padded = draft.declare_local(x.dtype(), shape);
  padded.assign(draft.add(Op::Constant, Type::full(x.dtype(), shape), {},
                          Scalar::from_integer(x.dtype(), 0)));
  padded.store(x, Shape(shape.size()));
  return padded.load();
}

Value broadcast_to(Value x, const std::vector<Dim>& dims) {
  Draft& draft = Draft::of(x);
  const Type type = draft.type_of(x);
  const int added = count(dims) - type.rank();
  std::vector<int> sources(dims.size(), ir::kNoAxis);
  std::vector<Dim> result = dims;
  std::vector<Dim> readable = type.dims;
  for (int axis = 0; axis < type.rank(); ++axis) {
    if (type.dims[axis].capacity == 1 && dims[added + axis].capacity != 1) {
      readable[axis].extent = 1;
    } else {
      sources[added + axis] = axis;
      result[added + axis] = type.dims[axis];
    }
  }
  if (std::ranges::count(sources, ir::kNoAxis) == 0) return x;
  // An axis of size 1 may be empty at run time, and then there is nothing in memory to repeat.
  if (readable != type.dims) x = crop(pad_with_zeros(x), readable, Shape(readable.size()));
  return draft.add(Op::Arrange, {type.dtype, result}, x, ir::Arrange{sources});
}

/// The sources for an Arrange from one shape to the other, if they differ only in unit axes.
std::optional<std::vector<int>> match_ignoring_units(const Shape& from, const Shape& to) {
  std::vector<int> sources;
  int next = 0;
  const auto skip_units = [&] {
    while (next < count(from) && from[next] == 1) ++next;
  };
  for (const Index& size : to) {
    skip_units();
    if (size != 1 && (next == count(from) || from[next] != size)) return std::nullopt;
    sources.push_back(size == 1 ? ir::kNoAxis : next++);
  }
  skip_units();
  return next == count(from) ? std::optional(sources) : std::nullopt;
}

}  // namespace

int checked_axis(std::string_view operation, const Value& x, int axis) {
  const int rank = x.rank();
  if (axis < -rank || axis >= rank) {
    Draft::of(x).fail(operation, "there is no axis {} in {}", axis, Draft::of(x).describe(x));
  }
  return axis < 0 ? axis + rank : axis;
}

std::vector<Value> broadcast(std::string_view operation, const std::vector<Value>& operands) {
  Draft& draft = Draft::of(operands[0]);
  const std::string shapes =
      join(operands, " and ", [&](const Value& x) { return draft.describe(x.shape()); });
  const std::string complaint = text("{}: the shapes {} do not broadcast", operation, shapes);
  std::vector<Dim> dims;
  for (const Value& operand : operands) {
    const Type type = draft.type_of(operand);
    if (type.rank() > count(dims))
      dims.insert(dims.begin(), type.rank() - count(dims), Dim::full(1));
    auto dim = dims.end() - type.rank();
    for (const Dim& own : type.dims) {
      if (dim->capacity == 1) {
        *dim = own;
      } else if (own.capacity != 1 &&
                 !draft.unify(dim->capacity, own.capacity, complaint + " (only a static 1 does)")) {
        throw UserError(draft.location(), complaint);
      }
      ++dim;
    }
  }
  std::vector<Value> result;
  for (Dim& dim : dims) dim = {draft.resolve(dim.capacity), draft.resolve(dim.extent)};
  for (const Value& operand : operands) result.push_back(broadcast_to(operand, dims));
  return result;
}

Value drop_axis(const Value& x, int axis) {
  Type type = Draft::of(x).type_of(x);
  std::vector<int> sources(type.dims.size());
  std::iota(sources.begin(), sources.end(), 0);
  sources.erase(sources.begin() + axis);
  type.dims.erase(type.dims.begin() + axis);
  return Draft::of(x).add(Op::Arrange, type, x, ir::Arrange{sources});
}

Value crop(const Value& x, std::vector<Dim> dims, std::vector<Index> offsets) {
  return Draft::of(x).add(Op::View, {x.dtype(), std::move(dims)}, x, ir::View{std::move(offsets)});
}

Value view(const Value& x, const Shape& shape, const std::vector<Index>& offsets) {
  Draft& draft = Draft::of(x);
  if (count(shape) != x.rank() || count(offsets) != x.rank()) {
    draft.fail("view", "the shape {} and the offsets {} need one entry for each axis of {}",
               draft.describe(shape), draft.describe(offsets), draft.describe(x));
  }
  const Shape sizes = draft.resolve_shape("view", shape);
  const Shape valid = x.valid_shape();
  std::vector<Dim> dims;
  std::vector<Index> starts;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Index& start = starts.emplace_back(draft.resolve(offsets[axis]));
    dims.push_back({sizes[axis], less(-1, start) * min(max(valid[axis] - start, 0), sizes[axis])});
  }
  return crop(x, dims, starts);
}

Value permute(const Value& x, const std::vector<int>& axes) {
  Draft& draft = Draft::of(x);
  const Type type = draft.type_of(x);
  Type result{type.dtype, {}};
  std::vector<int> sources;
  for (const int axis : axes) {
    sources.push_back(checked_axis("permute", x, axis));
    result.dims.push_back(type.dims[sources.back()]);
  }
  if (count(axes) != type.rank() ||
      std::set(sources.begin(), sources.end()).size() != axes.size()) {
    draft.fail("permute", "[{}] does not name each axis of {} once", join(axes), draft.describe(x));
  }
  return draft.add(Op::Arrange, result, x, ir::Arrange{sources});
}

Value reshape(const Value& x, const Shape& shape) {
  Draft& draft = Draft::of(x);
  Shape sizes = draft.resolve_shape("reshape", shape);
  const std::string complaint = text("reshape: {} and {} differ in their number of elements",
                                     draft.describe(x.shape()), draft.describe(sizes));
  if (!draft.unify(product(x.shape()), product(sizes), complaint))
    throw UserError(draft.location(), complaint);
  for (Index& size : sizes) size = draft.resolve(size);
  const Type type = Type::full(x.dtype(), sizes);
  if (const auto sources = match_ignoring_units(x.shape(), sizes)) {
    return draft.add(Op::Arrange, type, pad_with_zeros(x), ir::Arrange{*sources});
  }
  return draft.add(Op::Reshape, type, pad_with_zeros(x));
}

}  // namespace tilewright
