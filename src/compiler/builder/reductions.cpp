// Reductions, and the operations composed from them.
#include <limits>

#include "compiler/builder/layout.h"
#include "tilewright/ops.h"

namespace tilewright {
namespace {

using ir::Op;

constexpr std::int32_t kNoPosition = std::numeric_limits<std::int32_t>::max();

/// The dtype that a reduction of `x` accumulates in.
Value widen(const Value& x) {
  return cast(x, x.dtype() == DType::Bool ? DType::UInt8 : computed_as(x.dtype()));
}

void expect_kind(std::string_view operation, const Value& x, Kinds kinds) {
  if (is(x.dtype(), kinds)) return;
  Draft::of(x).fail(operation, "needs {}, but got {}; cast it first",
                    kinds == kFloats ? "floats" : "numbers", Draft::of(x).describe(x));
}

Value reduce(std::string_view operation, Op combine, const Value& x, int axis, bool keepdim) {
  axis = checked_axis(operation, x, axis);
  expect_kind(operation, x, combine == Op::Add ? kNumbers : kAnyKind);
  const Value wide = widen(x);
  ir::Type type = Draft::of(x).type_of(wide);
  type.dims[axis] = ir::Dim::full(1);
  const Value result =
      cast(Draft::of(x).add(Op::Reduce, type, wide, ir::Reduce{combine, axis, 0}), x.dtype());
  return keepdim ? result : drop_axis(result, axis);
}

void expect_short_axis(std::string_view operation, const Value& x, int axis) {
  const Index size = x.shape()[axis];
  Draft::of(x).require(less(size, Index(kNoPosition) + 1),
                       text("{}: an axis of {} is too long for INT32 positions", operation,
                            Draft::of(x).describe(x)),
                       {size});
}

/// The least position that holds the extreme, or a NaN: then the extreme is NaN and equals nothing.
Value position_of(std::string_view operation, Op combine, const Value& x, int axis, bool keepdim) {
  axis = checked_axis(operation, x, axis);
  Draft& draft = Draft::of(x);
  expect_short_axis(operation, x, axis);
  const Value wide = widen(x);
  Value wins = wide == reduce(operation, combine, wide, axis, true);
  if (is(x.dtype(), kFloats)) wins = elementwise("logical_or", {wins, wide != wide});
  const Value positions =
      draft.add(Op::Iota, {DType::Int32, draft.type_of(x).dims}, {}, ir::Iota{0, axis});
  const Value first = amin(where(wins, positions, kNoPosition), axis, keepdim);
  return where(first == kNoPosition, 0, first);  // Nothing wins on an empty axis.
}

Value scan(std::string_view operation, Op combine, const Value& x, int axis) {
  const ir::Reduce along{combine, checked_axis(operation, x, axis), 0};
  expect_kind(operation, x, kNumbers);
  const Value wide = widen(x);
  return cast(Draft::of(x).add(Op::Scan, Draft::of(x).type_of(wide), wide, along), x.dtype());
}

/// What `mean` and `var` share: the axes that they reduce, and how many elements those span.
struct SeveralAxes {
  static SeveralAxes of(std::string_view operation, const Value& x, const std::vector<int>& axes) {
    std::set<int, std::greater<>> checked;
    for (const int axis : axes) checked.insert(checked_axis(operation, x, axis));
    Index elements = 1;
    for (const int axis : checked) elements = elements * x.valid_shape()[axis];
    return {checked, Draft::of(x).scalar(operation, elements, x.dtype())};
  }

  [[nodiscard]] Value total(Value terms, bool keepdim) const {
    for (const int axis : from_last) terms = sum(terms, axis, keepdim);
    return terms;
  }

  std::set<int, std::greater<>> from_last;  ///< So that dropping one does not renumber the rest.
  Value count;                              ///< Of the valid elements, in the dtype of `x`.
};

}  // namespace

Value cumsum(const Value& x, int axis) { return scan("cumsum", Op::Add, x, axis); }
Value cumprod(const Value& x, int axis) { return scan("cumprod", Op::Mul, x, axis); }

Value argsort(const Value& x, int axis, bool descending, const std::optional<Index>& count) {
  const std::string_view operation = count ? "topk" : "argsort";
  axis = checked_axis(operation, x, axis);
  expect_short_axis(operation, x, axis);
  Draft& draft = Draft::of(x);
  ir::Type type{DType::Int32, draft.type_of(x).dims};
  if (ir::Dim& dim = type.dims[axis]; count) {
    const Index kept = draft.resolve_shape(operation, {*count})[0];
    draft.require(less(kept, dim.capacity + 1),
                  text("topk: cannot take {} elements along axis {} of {}", draft.describe(kept),
                       axis, draft.describe(x)),
                  {dim.capacity});
    dim = {kept, min(kept, dim.extent)};
  }
  return draft.add(Op::Sort, type, widen(x), ir::Sort{axis, descending});
}

std::array<Value, 2> topk(const Value& x, const Index& count, int axis, bool largest) {
  const Value positions = argsort(x, axis, largest, count);
  return {gather(x, axis, positions, "topk"), positions};
}

Value mean(const Value& x, const std::vector<int>& axes, bool keepdim) {
  expect_kind("mean", x, kAnyKind);
  const DType dtype = is(x.dtype(), kFloats) ? x.dtype() : DType::Float32;
  const Value wide = cast(x, computed_as(dtype));
  const auto over = SeveralAxes::of("mean", wide, axes);
  return cast(over.total(wide, keepdim) / over.count, dtype);
}

Value var(const Value& x, const std::vector<int>& axes, double correction, bool keepdim) {
  expect_kind("var", x, kFloats);
  const Value wide = widen(x);
  const auto over = SeveralAxes::of("var", wide, axes);
  const Value centred = wide - over.total(wide, true) / over.count;
  const Value freedom = maximum(over.count - correction, 0);
  return cast(over.total(centred * centred, keepdim) / freedom, x.dtype());
}

Value sum(const Value& x, int axis, bool keepdim) {
  return reduce("sum", Op::Add, x, axis, keepdim);
}
Value prod(const Value& x, int axis, bool keepdim) {
  return reduce("prod", Op::Mul, x, axis, keepdim);
}
Value amax(const Value& x, int axis, bool keepdim) {
  return reduce("amax", Op::Maximum, x, axis, keepdim);
}
Value amin(const Value& x, int axis, bool keepdim) {
  return reduce("amin", Op::Minimum, x, axis, keepdim);
}

Value argmax(const Value& x, int axis, bool keepdim) {
  return position_of("argmax", Op::Maximum, x, axis, keepdim);
}
Value argmin(const Value& x, int axis, bool keepdim) {
  return position_of("argmin", Op::Minimum, x, axis, keepdim);
}

Value softmax(const Value& x, int axis) {
  expect_kind("softmax", x, kFloats);
  axis = checked_axis("softmax", x, axis);
  const Value wide = widen(x);
  // The result does not depend on the shift, so its gradient would only be a costly zero.
  const Value e = exp(wide - without_gradient(amax(wide, axis, true)));
  return cast(e / sum(e, axis, true), x.dtype());
}

Value rms_norm(const Value& x, const std::optional<Value>& gamma, double epsilon) {
  expect_kind("rms_norm", x, kFloats);
  const int axis = checked_axis("rms_norm", x, -1);
  const Value wide = widen(x);
  const Value mean_square = sum(wide * wide, axis, true) / x.valid_shape()[axis];
  Value result = wide * rsqrt(mean_square + epsilon);
  if (gamma) {
    expect_kind("rms_norm", *gamma, kFloats);
    const auto both = broadcast("rms_norm", {result, cast(*gamma, wide.dtype())});
    result = both[0] * both[1];
  }
  return cast(result, x.dtype());
}

}  // namespace tilewright
