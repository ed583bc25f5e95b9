#include <algorithm>
#include <cmath>

#include "compiler/builder/layout.h"
#include "compiler/builder/narrow.h"
#include "compiler/ir/print.h"
#include "tilewright/ops.h"

namespace tilewright {
namespace {

/// Whether the shapes have one rank and no axis on which they are known to differ.
bool may_be_equal(const Shape& a, const Shape& b) {
  return std::ranges::equal(a, b, [](const Index& x, const Index& y) { return equal(x, y) != 0; });
}

void expect_same_dtype(std::string_view operation, const Buffer& buffer, const Value& value) {
  Draft& draft = Draft::of(buffer);
  if (draft.type_of(value).dtype == buffer.dtype()) return;
  draft.fail(operation, "cannot store {} in '{}', which is {}; cast it first",
             draft.describe(value), draft.buffer(buffer).name, buffer.dtype());
}

/// Runs `body` in the scope that was just entered, and leaves that whatever happens.
Draft::Scope complete(Draft& draft, const std::function<void()>& body) {
  try {
    if (body) body();
  } catch (...) {
    draft.leave();
    throw;
  }
  return draft.leave();
}

/// 0, 1, 2 and so on, with an element for each step of a range.
Value counts_for(Draft& draft, double start, double end, double step) {
  const double steps = (end - start) / step;
  if (!(steps > 0 && steps < 0x1p59))
    draft.fail("arange", "there is no range from {} to {} in steps of {}", start, end, step);
  return positions_in(draft.full({static_cast<std::int64_t>(std::ceil(steps))}, 0, DType::Float32),
                      0);
}

}  // namespace

DType Value::dtype() const { return draft_->type_of(*this).dtype; }
int Value::rank() const { return draft_->type_of(*this).rank(); }
Shape Value::shape() const { return draft_->type_of(*this).capacities(); }
Shape Value::valid_shape() const { return draft_->type_of(*this).extents(); }

DType Buffer::dtype() const { return draft_->buffer(*this).dtype; }
Shape Buffer::shape() const { return draft_->buffer(*this).shape; }

Value Buffer::load() const {
  return draft_->add(ir::Op::Load, ir::Type::full(dtype(), shape()), {}, ir::Load{id_});
}

Index Buffer::read(const std::vector<Index>& position) const {
  const ir::Buffer buffer = draft_->buffer(*this);
  if (!is(buffer.dtype, kIntegers) || position.size() != buffer.shape.size()) {
    draft_->fail("read", "needs an integer tensor and an index for each axis, but got {}{} and {}",
                 buffer.dtype, draft_->describe(buffer.shape), draft_->describe(position));
  }
  ir::Read read{{}, id_, position};
  for (Index& index : read.position) index = draft_->resolve(index);
  read.symbol = draft_->bind(Symbol::Kind::Read);
  draft_->append({read});
  return index_of(read.symbol);
}

void Buffer::assign(const Value& value) const {
  if (differ_in_packing(value.dtype(), dtype())) return assign(reinterpret(value, dtype()));
  expect_same_dtype("assign", *this, value);
  const Shape own = shape();
  // A ragged tile may be larger than the buffer that its valid box fills.
  const Shape valid = value.valid_shape();
  const bool by_valid_box = value.shape() != own && valid != value.shape() &&
                            may_be_equal(own, valid) &&
                            std::ranges::all_of(valid, is_known_at_launch);
  const Shape given = by_valid_box ? valid : value.shape();
  const Shape origin(own.size());
  if (draft_->in_loop() && own.size() == given.size()) return store(value, origin);

  const std::string complaint =
      text("assign: cannot store shape {} in '{}', of shape {}", draft_->describe(given),
           draft_->buffer(*this).name, draft_->describe(own));
  bool fits = true;
  const bool flat = !may_be_equal(own, given);
  if (flat) {
    fits = draft_->unify(product(given), product(own), complaint);
  } else {
    for (size_t axis = 0; axis < own.size(); ++axis)
      fits &= draft_->unify(given[axis], own[axis], complaint);
  }
  if (!fits) throw UserError(draft_->location(), complaint);
  store(flat ? reshape(value, shape()) : value, origin);
}

void Buffer::store(const Value& value, const std::vector<Index>& offsets) const {
  if (differ_in_packing(value.dtype(), dtype())) return store(reinterpret(value, dtype()), offsets);
  expect_same_dtype("assemble", *this, value);
  const ir::Buffer buffer = draft_->buffer(*this);
  ir::Type type = draft_->type_of(value);
  if (type.dims.size() != buffer.shape.size() || offsets.size() != buffer.shape.size()) {
    draft_->fail("assemble", "the source {}, the offsets {} and '{}' {} must have one rank",
                 draft_->describe(value.shape()), draft_->describe(offsets), buffer.name,
                 draft_->describe(buffer.shape));
  }
  std::vector<Index> skipped;
  std::vector<Index> starts;
  for (int axis = 0; axis < type.rank(); ++axis) {
    Index offset = draft_->resolve(offsets[axis]);
    if (offset.constant()) offset = max(offset, -kFarthest);
    skipped.push_back(max(-offset, 0));
    starts.push_back(max(offset, 0));
    Index& extent = type.dims[axis].extent;
    extent = max(min(extent - skipped.back(), buffer.shape[axis] - starts.back()), 0);
  }
  draft_->append(
      {ir::Store{id_, starts, draft_->id_of(crop(value, type.dims, skipped)), draft_->location()}});
}

void Buffer::accumulate(const Value& value, const std::vector<Index>& offsets) const {
  expect_same_dtype("atomic_add", *this, value);
  draft_->serialise_loops();
  store(view(load(), value.shape(), offsets) + value, offsets);
}

void Buffer::scatter(int axis, const Value& positions, const Value& source,
                     const Scattering& how) const {
  expect_same_dtype(how.name, *this, source);
  const Value target = load();
  ir::Indexed indexed{checked_axis(how.name, target, axis), how.name, std::nullopt,
                      how.skip_negative};
  if (how.mode != ScatterMode::Replace) {
    if (dtype() == DType::Bool) draft_->fail(how.name, "cannot add or multiply in BOOL");
    indexed.combine = how.mode == ScatterMode::Add ? ir::Op::Add : ir::Op::Mul;
    draft_->serialise_loops();
  }
  std::vector<ir::Dim> dims = indexed_dims(how.name, target, indexed.axis, positions);
  const std::vector<ir::Dim> available = indexed_dims(how.name, source, ir::kNoAxis, positions);
  for (size_t i = 0; i < dims.size(); ++i)
    dims[i].extent = min(dims[i].extent, available[i].extent);
  const Value scattered =
      draft_->add(ir::Op::Scatter, {dtype(), dims}, std::array{source, positions}, indexed);
  draft_->append(
      {ir::Store{id_, Shape(dims.size()), draft_->id_of(scattered), draft_->location()}});
}

Buffer Buffer::alias(DType dtype, const Shape& shape) const {
  const Shape sizes = draft_->resolve_shape("reshape", shape);
  const std::string complaint =
      text("reshape: {}{} and {}{} differ in size", this->dtype(), draft_->describe(this->shape()),
           dtype, draft_->describe(sizes));
  if (!draft_->unify(product(this->shape()) * bytes_of(this->dtype()),
                     product(sizes) * bytes_of(dtype), complaint)) {
    throw UserError(draft_->location(), complaint);
  }
  return draft_->declare_alias(*this, dtype, sizes);
}

std::string Program::text() const { return to_text(*body_); }

Builder::Builder(std::string name, const SourceLocation& where)
    : draft_(std::make_shared<Draft>(std::move(name), where)) {}

Buffer Builder::argument(std::string name, DType dtype, const std::vector<std::int64_t>& shape) {
  return draft_->declare_argument(std::move(name), dtype, shape);
}

Buffer Builder::constant(std::string name, DType dtype, const std::vector<std::int64_t>& shape) {
  return draft_->declare_argument(std::move(name), dtype, shape, /*is_constant=*/true);
}

Buffer Builder::result(std::string name, const Value& value) {
  const Shape valid = value.valid_shape();
  if (draft_->depth() > 1) draft_->fail(name, "a result cannot be declared in a loop or a branch");
  if (!std::ranges::all_of(valid, is_known_at_launch)) {
    draft_->fail(name,
                 "a result is allocated before the run, so its valid shape {} may depend only on "
                 "the sizes of the arguments; `fillpad` makes all of it valid",
                 draft_->describe(valid));
  }
  Buffer buffer = draft_->declare_result(std::move(name), value.dtype(), valid);
  buffer.store(value, Shape(valid.size()));
  return buffer;
}

Buffer Builder::local(DType dtype, const Shape& shape) {
  const Value zeros = full(shape, 0, dtype);
  Buffer buffer = draft_->declare_local(dtype, zeros.shape());
  buffer.assign(zeros);
  return buffer;
}

Value Builder::full(const Shape& shape, const Number& value, DType dtype) {
  return draft_->full(shape, value, dtype);
}

Value Builder::arange(std::int32_t start, std::int32_t end, std::int32_t step) {
  return cast(counts_for(*draft_, start, end, step), DType::Int32) * step + start;
}

Value Builder::arange(double start, double end, double step) {
  return cast(cast(counts_for(*draft_, start, end, step), DType::Float64) * step + start,
              DType::Float32);
}

Value Builder::range(const Index& start, const Index& end, std::int64_t step) {
  check_step(*draft_, "arange", step);
  const Index length = draft_->resolve(steps_between(start, end, step));
  const auto most = bound_at_launch(length);
  if (!most) {
    draft_->fail("arange", "the length {} has no bound before the run; give one with min",
                 describe(length));
  }
  const Value counts = positions_in(with_valid_shape(full({*most}, 0, DType::Bool), {length}), 0);
  return cast(counts, DType::Int32) * step + start;
}

void Builder::loop(const Index& start, const Index& stop, std::int64_t step,
                   const std::function<void(const Index&)>& body, bool parallel) {
  check_step(*draft_, "loop", step);
  const Index trips = steps_between(start, stop, step);
  const Index counter = draft_->enter_loop(parallel);
  draft_->add_loop(complete(*draft_,
                            [&] {
                              if (body) body(start + counter * step);
                            }),
                   trips);
}

void Builder::branch(const Index& condition, const std::function<void()>& then,
                     const std::function<void()>& otherwise) {
  draft_->enter({});
  Draft::Scope first = complete(*draft_, then);
  draft_->enter({});
  draft_->add_branch(condition, std::move(first), complete(*draft_, otherwise));
}

void Builder::require_equal(const Index& a, const Index& b) {
  const Shape sizes = draft_->resolve_shape("require_equal", {a, b});
  const std::string complaint = text("{} and {} must be equal", describe(a), describe(b));
  if (!draft_->unify(sizes[0], sizes[1], complaint)) throw UserError(draft_->location(), complaint);
}

std::string Builder::describe(const Index& index) const { return draft_->describe(index); }

void Builder::locate(SourceLocation where) { draft_->locate(std::move(where)); }

Program Builder::finish() { return Program(std::make_shared<ir::Program>(draft_->finish())); }

}  // namespace tilewright
