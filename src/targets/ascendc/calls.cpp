#include "targets/ascendc/calls.h"

#include "base/check.h"
#include "targets/common/source.h"

namespace tilewright::ascendc {

using enum TileOp::Kind;

Id Calls::add(TileOp op) {
  op.line = line;
  op.section = count(program.sweeps) - 1;
  program.ops.push_back(std::move(op));
  return count(program.ops) - 1;
}

void Calls::begin_section(bool sweeps) {
  program.sweeps.push_back(sweeps);
  broadcasts_.clear();
}

Id Calls::constant(const Scalar& value) {
  const bool is_lowest = value.dtype() == DType::Int32 && value.integer() == INT32_MIN;
  return add({.kind = Expression,
              .dtype = value.dtype(),
              .text = is_lowest ? "INT32_MIN" : targets::literal(value),
              .constant = value});
}

AxisSet Calls::axes_of(const std::vector<Id>& ids) const {
  AxisSet axes = 0;
  for (const Id id : ids) axes |= program.ops[id].axes;
  return axes;
}

std::optional<Id> Calls::as_scalar(Id x, AxisSet among) {
  if ((*this)[x].is_scalar()) return x;
  if ((*this)[x].axes != 0 || among == 0) return std::nullopt;
  const auto [known, is_new] = broadcasts_.try_emplace({x, 0});
  if (is_new) known->second = add({Fetch, (*this)[x].dtype, 0, {x}});
  return known->second;
}

Id Calls::broadcast(Id x, AxisSet axes) {
  x = as_number(x);
  const DType dtype = (*this)[x].dtype;
  if (const auto scalar = as_scalar(x, axes))
    return add({Call, dtype, axes, {*scalar}, "Duplicate"});
  if ((*this)[x].axes == axes) return x;
  if (const auto known = broadcasts_.find({x, axes}); known != broadcasts_.end())
    return known->second;
  // Broadcasting copies whole 32-byte blocks, which only the padded last axis guarantees. So if the
  // result lacks that axis, broadcast along it too, and then take the first element of each row.
  const bool has_rows = (axes & geometry_.last()) != 0;
  const std::vector args =
      has_rows ? std::vector{x} : std::vector{broadcast(x, axes | geometry_.last()), spare(axes)};
  const Id result = add({.kind = has_rows ? Broadcast : FirstOfRows,
                         .dtype = dtype,
                         .axes = axes,
                         .args = args,
                         .works_in_place = false});
  return broadcasts_[{x, axes}] = result;
}

Id Calls::copy(Id x) {
  x = tensor(x);
  return add({Copy, (*this)[x].dtype, (*this)[x].axes, {x}});
}

Id Calls::view(Id x, DType dtype) {
  if (const auto value = (*this)[x].constant) {
    std::uint64_t bits = 0;
    value->store(&bits);
    if (dtype == DType::Int32) return constant(Scalar::load(dtype, &bits));
  }
  x = tensor(x);
  return add({View, dtype, (*this)[x].axes, {x}});
}

Id Calls::cast(Id x, DType dtype, CastMode mode, const char* api) {
  x = tensor(x);
  return add({Call,
              dtype,
              (*this)[x].axes,
              {x},
              api,
              text("RoundMode::{}", kCastModeNames.at(static_cast<size_t>(mode)))});
}

Id Calls::call(const std::string& api, std::vector<Id> args, bool is_high_level) {
  const AxisSet axes = axes_of(args);
  for (Id& arg : args) arg = broadcast(arg, axes);
  return add({.kind = Call,
              .dtype = (*this)[args[0]].dtype,
              .axes = axes,
              .args = args,
              .text = api,
              .works_in_place = !is_high_level});
}

Id Calls::arithmetic(const std::string& api, Id a, Id b) {
  a = as_number(a);
  b = as_number(b);
  if ((*this)[a].is_scalar() || ((*this)[a].axes == 0 && (*this)[b].axes != 0)) std::swap(a, b);
  const auto scalar = as_scalar(b, (*this)[a].axes);
  if (!scalar) return call(api, {a, b});
  a = tensor(a);
  return add({Call, (*this)[a].dtype, (*this)[a].axes, {a, *scalar}, api + "s"});
}

Id Calls::negated(Id x) {
  if (const auto value = (*this)[x].constant)
    return constant(ir::compute(ir::Op::Neg, {&*value, 1}));
  return times(x, is_float(x) ? real(-1) : integer(-1));
}

Id Calls::minus(Id a, Id b) {
  const bool has_scalar = (*this)[a].is_scalar() || (*this)[b].axes == 0;
  return has_scalar ? plus(a, negated(b)) : call("Sub", {a, b});
}

Id Calls::bitwise(const char* api, std::vector<Id> args) {
  const bool is_mask = (*this)[args[0]].is_mask;
  const AxisSet axes = axes_of(args);
  for (Id& arg : args) arg = is_mask ? arg : broadcast(arg, axes);
  return add({.kind = Call,
              .dtype = (*this)[args[0]].dtype,
              .axes = axes,
              .args = args,
              .text = api,
              .is_mask = is_mask,
              .lanes = DType::UInt16});
}

Id Calls::shifted(Id x, int count, bool is_signed) {
  x = tensor(x);
  // The chip's left shift of a signed number keeps the sign bit, so left shifts are always
  // unsigned.
  const DType lanes = is_signed && count < 0 ? DType::Int32 : DType::UInt32;
  const Id amount = constant(Scalar::from_integer(lanes, std::abs(count)));
  return add({.kind = Call,
              .dtype = DType::Int32,
              .axes = (*this)[x].axes,
              .args = {x, amount},
              .text = count > 0 ? "ShiftLeft" : "ShiftRight",
              .lanes = lanes});
}

Id Calls::compare(const char* relation, Id a, Id b) {
  const AxisSet axes = axes_of({a, b});
  const auto scalar = as_scalar(b = as_number(b), axes);
  const std::vector args{broadcast(a, axes), scalar ? *scalar : broadcast(b, axes)};
  return add({.kind = Call,
              .dtype = DType::UInt8,
              .axes = axes,
              .args = args,
              .text = scalar ? "CompareScalar" : "Compare",
              .mode = text("CMPMODE::{}", relation),
              .is_mask = true,
              .works_in_place = false});
}

// The chip compares integers only for equality.
Id Calls::at_most(Id a, Id b) {
  return is_float(a) ? compare("LE", a, b) : equal(smaller(a, b), a);
}
Id Calls::less(Id a, Id b) { return is_float(a) ? compare("LT", a, b) : is_not(at_most(b, a)); }

Id Calls::as_mask(Id truth, AxisSet axes) {
  if ((*this)[truth].is_mask && (*this)[truth].axes == axes) return truth;
  return compare("GT", broadcast(truth, axes), real(0));
}

Id Calls::as_number(Id x) { return (*this)[x].is_mask ? select(x, real(1), real(0)) : x; }

Id Calls::logic(const char* api, Id a, Id b) {
  const AxisSet axes = axes_of({a, b});
  return bitwise(api, {as_mask(a, axes), as_mask(b, axes)});
}

Id Calls::select(Id truth, Id yes, Id no) {
  const AxisSet axes = axes_of({truth, yes, no});
  const Id bits = as_mask(truth, axes);
  no = as_number(no);
  // Select accepts only floats, but just copies their bits, so integer tensors are passed as FP32.
  const auto scalar = is_float(no) ? as_scalar(no, axes) : std::nullopt;
  const std::vector args{bits, broadcast(yes, axes), scalar ? *scalar : broadcast(no, axes)};
  return add({.kind = Call,
              .dtype = (*this)[no].dtype,
              .axes = axes,
              .args = args,
              .text = "Select",
              .mode = text("SELMODE::VSEL_TENSOR_{}_MODE", scalar ? "SCALAR" : "TENSOR"),
              .lanes = DType::Float32});
}

}  // namespace tilewright::ascendc
