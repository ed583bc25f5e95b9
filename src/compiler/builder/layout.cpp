#include "compiler/builder/layout.h"

#include <algorithm>
#include <numeric>

#include "compiler/builder/narrow.h"
#include "tilewright/ops.h"
#include "tilewright/tensor_ref.h"

namespace tilewright {
namespace {

using ir::Dim;
using ir::Op;
using ir::Type;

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
  if (std::ranges::count(sources, ir::kNoAxis) == 0) return Draft::as_copy(x);
  // An axis of size 1 may be empty at run time, and then there is nothing in memory to repeat.
  if (readable != type.dims) x = window(x, readable, Shape(readable.size()));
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

Shape appended(Shape shape, const Shape& more) {
  shape.insert(shape.end(), more.begin(), more.end());
  return shape;
}

Value with_valid_shape(const Value& x, const Shape& valid_shape) {
  return view(x, x.shape(), Shape(x.rank()), valid_shape);
}

Value drop_axis(const Value& x, int axis) {
  Type type = Draft::of(x).type_of(x);
  std::vector<int> sources(type.dims.size());
  std::iota(sources.begin(), sources.end(), 0);
  sources.erase(sources.begin() + axis);
  type.dims.erase(type.dims.begin() + axis);
  return Draft::of(x).add(Op::Arrange, type, x, ir::Arrange{sources});
}

Value window(const Value& x, const std::vector<Dim>& dims, const Shape& offsets) {
  const Shape valid = x.valid_shape();
  bool inside = true;
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    inside &= provably_at_most(0, offsets[axis]) &&
              provably_at_most(dims[axis].extent, max(valid[axis] - offsets[axis], 0));
  }
  return Draft::of(x).add(inside ? Op::View : Op::Window, {x.dtype(), dims}, x, ir::View{offsets});
}

Value pad_with_zeros(const Value& x) {
  return window(x, Type::full(x.dtype(), x.shape()).dims, Shape(x.rank()));
}

Value without_gradient(const Value& x) {
  Draft& draft = Draft::of(x);
  return draft.add(Op::View, draft.type_of(x), x, ir::View{Shape(x.rank()), true});
}

Value crop(const Value& x, std::vector<Dim> dims, std::vector<Index> offsets) {
  return Draft::of(x).add(Op::View, {x.dtype(), std::move(dims)}, x, ir::View{std::move(offsets)});
}

Value view(const Value& x, const Shape& shape, const std::vector<Index>& offsets,
           const std::optional<Shape>& valid_shape) {
  Draft& draft = Draft::of(x);
  for (const Shape& given : {shape, offsets, valid_shape.value_or(shape)}) {
    if (count(given) != x.rank())
      draft.fail("view", "{} needs one entry for each axis of {}", draft.describe(given),
                 draft.describe(x));
  }
  const Shape sizes = draft.resolve_shape("view", shape);
  const Shape available = x.valid_shape();
  std::vector<Dim> dims;
  Shape starts;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Index& start = starts.emplace_back(draft.resolve(offsets[axis]));
    const Index wanted =
        valid_shape ? draft.resolve((*valid_shape)[axis]) : available[axis] - start;
    dims.push_back({sizes[axis], min(max(wanted, 0), sizes[axis])});
  }
  // A valid shape may widen an earlier view again, and then it shows that view's source.
  if (const auto earlier = valid_shape ? draft.viewed_by(x) : std::nullopt) {
    std::ranges::transform(starts, earlier->second, starts.begin(), std::plus());
    return view(earlier->first, sizes, starts, valid_shape);
  }
  return Draft::as_view_of(x, window(x, dims, starts));
}

Value written_part(const Buffer& buffer, const Shape& valid_shape) {
  return Draft::as_copy(
      view(buffer.load(), buffer.shape(), Shape(valid_shape.size()), valid_shape));
}

Value unsqueeze(const Value& x, int axis) {
  Draft& draft = Draft::of(x);
  Type type = draft.type_of(x);
  const int rank = type.rank() + 1;
  if (axis < -rank || axis >= rank || rank > kMaxRank)
    draft.fail("unsqueeze", "cannot add axis {} to {}", axis, draft.describe(x));
  if (axis < 0) axis += rank;
  std::vector<int> sources(type.dims.size());
  std::iota(sources.begin(), sources.end(), 0);
  sources.insert(sources.begin() + axis, ir::kNoAxis);
  type.dims.insert(type.dims.begin() + axis, Dim::full(1));
  return draft.add(Op::Arrange, type, x, ir::Arrange{sources});
}

Value expand(const Value& x, const Shape& shape) {
  Draft& draft = Draft::of(x);
  const Shape sizes = draft.resolve_shape("expand", shape);
  const std::string complaint =
      text("expand: cannot repeat {} to {}", draft.describe(x.shape()), draft.describe(sizes));
  const auto fits = [&](const Index& own, const Index& size) {
    return own == 1 || draft.unify(own, size, complaint);
  };
  if (!std::ranges::equal(x.shape(), sizes, fits)) throw UserError(draft.location(), complaint);
  return broadcast_to(x, Type::full(x.dtype(), sizes).dims);
}

Value reinterpret(const Value& x, DType dtype) {
  Draft& draft = Draft::of(x);
  const int last = checked_axis("view", x, -1);
  if (is(x.dtype(), kNarrow)) return reinterpret(to_bytes(x), dtype);
  if (is(dtype, kNarrow)) return from_bytes(reinterpret(x, DType::UInt8), dtype);
  if (dtype == x.dtype()) return Draft::as_copy(x);
  const auto scaled = [&](Shape shape) {
    shape[last] = shape[last] * bytes_of(x.dtype()) / bytes_of(dtype);
    return shape;
  };
  const Buffer bytes = draft.declare_local(x.dtype(), x.shape());
  bytes.store(x, Shape(x.rank()));
  return written_part(bytes.alias(dtype, scaled(x.shape())), scaled(x.valid_shape()));
}

Value concat(const std::vector<Value>& pieces, int axis) {
  if (pieces.empty()) throw UserError("concat: there are no tensors");
  Draft& draft = Draft::of(pieces[0]);
  axis = checked_axis("concat", pieces[0], axis);
  Shape shape = pieces[0].shape();
  Shape valid = pieces[0].valid_shape();
  shape[axis] = 0;
  for (const Value& piece : pieces) {
    const std::string complaint = text("concat: {} and {} must agree in all but axis {}",
                                       draft.describe(pieces[0]), draft.describe(piece), axis);
    const Type type = draft.type_of(piece);
    bool agrees = type.dtype == pieces[0].dtype() && type.rank() == count(shape);
    for (int i = 0; agrees && i < type.rank(); ++i) {
      agrees = i == axis || draft.unify(shape[i], type.dims[i].capacity, complaint);
      valid[i] = min(valid[i], type.dims[i].extent);
    }
    if (!agrees) throw UserError(draft.location(), complaint);
    valid[axis] = shape[axis] = shape[axis] + type.dims[axis].capacity;
  }
  shape = draft.resolve_shape("concat", shape);
  std::vector<Value> filled;
  for (const Value& piece : pieces) {
    std::vector<Dim> dims = draft.type_of(piece).dims;
    dims[axis].extent = dims[axis].capacity;
    filled.push_back(window(piece, dims, Shape(shape.size())));
  }
  Type type{pieces[0].dtype(), {}};
  for (size_t i = 0; i < shape.size(); ++i)
    type.dims.push_back({shape[i], draft.resolve(valid[i])});
  return draft.add(Op::Concat, type, filled, ir::Concat{axis});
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
