#include "targets/ascendc/primitives.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/text.h"

namespace tilewright::ascendc {
namespace {

using ir::Op;
using Args = const std::vector<Id>&;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

Id copy_sign(Calls& c, Id size, Id sign) {
  const Id sign_bit = c.shifted(c.shifted(c.view(sign, DType::Int32), -31), 31);
  return c.view(c.bitwise("Or", {c.view(c.magnitude(size), DType::Int32), sign_bit}),
                DType::Float32);
}

Id is_infinite(Calls& c, Id x) { return c.equal(c.magnitude(x), c.real(kInfinity)); }

/// Kahan's formula: with u = 1 + x rounded, log1p(x) = log(u) * x / (u - 1), in which the rounding
/// error of u cancels.
Id log1p(Calls& c, Id x) {
  const Id u = c.plus(x, c.real(1));
  const Id result = c.times(c.call("Ln", {u}), c.divide(x, c.minus(u, c.real(1))));
  return c.select(c.either(c.equal(u, c.real(1)), c.equal(u, c.real(kInfinity))), x, result);
}

/// Kahan's formula: with u = exp(x), expm1(x) = (u - 1) * x / log(u). From |x| = 1 up, the plain u
/// - 1 is accurate.
Id expm1(Calls& c, Id x) {
  const Id u = c.call("Exp", {x});
  const Id plain = c.minus(u, c.real(1));
  const Id near =
      c.select(c.equal(u, c.real(1)), x, c.times(plain, c.divide(x, c.call("Ln", {u}))));
  return c.select(c.less(c.magnitude(x), c.real(1)), near, plain);
}

/// Computed from log1p, since the chip's Atanh is defined only up to |x| = 0.99.
Id atanh(Calls& c, Id x) {
  const Id size = c.magnitude(x);
  return copy_sign(
      c, c.times(log1p(c, c.divide(c.plus(size, size), c.minus(c.real(1), size))), c.real(0.5)), x);
}

/// Power with the exponent 1/3, and then one Newton step to correct for the rounding of that
/// exponent.
Id cbrt(Calls& c, Id x) {
  const Id size = c.magnitude(x);
  const Id guess = c.call("Power", {size, c.real(1.0 / 3)}, true);
  const Id step = c.times(c.minus(c.divide(size, c.times(guess, guess)), guess), c.real(1.0 / 3));
  return copy_sign(c, c.select(c.equal(step, step), c.plus(guess, step), guess), x);
}

Id hypot(Calls& c, Id x, Id y) {
  const Id longer = c.larger(c.magnitude(x), c.magnitude(y));
  const Id ratio = c.divide(c.smaller(c.magnitude(x), c.magnitude(y)), longer);
  const Id result = c.times(longer, c.call("Sqrt", {c.plus(c.times(ratio, ratio), c.real(1))}));
  return c.select(c.either(is_infinite(c, x), is_infinite(c, y)), c.real(kInfinity),
                  c.select(c.equal(longer, c.real(0)), longer, result));
}

Id atan2(Calls& c, Id y, Id x) {
  const Id rise = c.magnitude(y);
  const Id run = c.magnitude(x);
  const Id slope = c.select(c.equal(rise, run), c.select(c.equal(run, c.real(0)), run, c.real(1)),
                            c.divide(rise, run));
  const Id angle = c.call("Atan", {slope}, true);
  const Id is_left = c.less(copy_sign(c, c.real(1), x), c.real(0));
  return copy_sign(c, c.select(is_left, c.minus(c.real(std::numbers::pi), angle), angle), y);
}

struct Division {
  Id quotient;
  Id rest;
};

/// Truncating division. The chip divides only floats, so this estimates the quotient in FP32,
/// refines it once from the remainder, and then corrects it by at most 1. It works on -|a| and
/// -|b|, since INT32_MIN has no positive counterpart.
Division divide_integers(Calls& c, Id a, Id b) {
  const Id zero = c.integer(0);
  const Id divisor = c.smaller(b, c.negated(b));
  const Id real_divisor = c.cast(divisor, DType::Float32, CastMode::Rint);
  Division d{zero, c.smaller(a, c.negated(a))};
  const auto take = [&](Id units) {
    d = {c.plus(d.quotient, units), c.minus(d.rest, c.times(units, divisor))};
  };
  for (int i = 0; i < 2; ++i) {
    take(c.cast(c.divide(c.cast(d.rest, DType::Float32, CastMode::Rint), real_divisor),
                DType::Int32, CastMode::Trunc));
  }
  take(c.select(c.less(zero, d.rest), c.integer(-1),
                c.select(c.at_most(d.rest, divisor), c.integer(1), zero)));
  const auto sign = [&](Id x) { return c.larger(c.smaller(x, c.integer(1)), c.integer(-1)); };
  return {c.times(d.quotient, c.times(sign(a), sign(b))),
          c.times(c.negated(d.rest), c.times(sign(a), c.magnitude(sign(b))))};
}

/// True where the remainder of a truncating division and the divisor have opposite signs, so that a
/// floored division gives a different result.
Id is_past_floor(Calls& c, Id rest, Id divisor) {
  const Id zero = c.zero_like(rest);
  return c.either(c.both(c.less(rest, zero), c.less(zero, divisor)),
                  c.both(c.less(zero, rest), c.less(divisor, zero)));
}

Id floor_div(Calls& c, Id a, Id b) {
  const Division d = divide_integers(c, a, b);
  return c.select(is_past_floor(c, d.rest, b), c.plus(d.quotient, c.integer(-1)), d.quotient);
}

Id fmod(Calls& c, Id a, Id b) {
  return c.is_float(a) ? c.call("Fmod", {a, b}, true) : divide_integers(c, a, b).rest;
}

Id remainder(Calls& c, Id a, Id b) {
  const Id rest = fmod(c, a, b);
  const Id floored = c.select(is_past_floor(c, rest, b), c.plus(rest, b), rest);
  return c.is_float(a) ? copy_sign(c, floored, b) : floored;
}

/// The chip shifts only by a scalar. So a tensor of counts takes one conditional shift for each bit
/// of the count: by 1, 2, 4, 8 and 16.
Id shift(Calls& c, Id x, Id counts, int direction) {
  const auto by = [&](Id from, Wide count) {
    if (count >= 0 && count < 32)
      return count == 0 ? from : c.shifted(from, direction * static_cast<int>(count), true);
    return direction > 0 ? c.integer(0) : c.shifted(from, -31, true);
  };
  if (const auto count = c[counts].constant) return by(x, count->integer());
  Id result = x;
  for (int bit = 0; bit < 5; ++bit) {
    const Id is_clear = c.equal(c.shifted(c.shifted(counts, 31 - bit), -31), c.integer(0));
    result = c.select(is_clear, result, by(result, 1 << bit));
  }
  return c.select(c.equal(c.shifted(counts, -5), c.integer(0)), result, by(x, 32));
}

bool is_truth(const Calls& c, Id x) { return c[x].is_mask || c.is_float(x); }

Id exclusive_or(Calls& c, Id a, Id b) {
  if (is_truth(c, a)) return c.both(c.either(a, b), c.is_not(c.both(a, b)));
  return c.minus(c.bitwise("Or", {a, b}), c.bitwise("And", {a, b}));
}

struct Row {
  Op op;
  const char* api = nullptr;  ///< The chip's call for the op, if it has a suitable one.
  bool is_high_level = false;
  Id (*compose)(Calls&, Args) = nullptr;  ///< Otherwise, builds the op from other calls.
};

constexpr Row basic(Op op, const char* api) { return {op, api}; }
constexpr Row high_level(Op op, const char* api) { return {op, api, true}; }
constexpr Row composed(Op op, Id (*compose)(Calls&, Args)) { return {op, nullptr, false, compose}; }

// clang-format off
constexpr auto kRows = std::to_array<Row>({
    composed(Op::Add, [](Calls& c, Args x) { return c.plus(x[0], x[1]); }),
    composed(Op::Sub, [](Calls& c, Args x) { return c.minus(x[0], x[1]); }),
    composed(Op::Mul, [](Calls& c, Args x) { return c.times(x[0], x[1]); }),
    basic(Op::Div, "Div"),
    composed(Op::MulAdd, [](Calls& c, Args x) { return c.plus(c.times(x[0], x[1]), x[2]); }),
    composed(Op::Neg, [](Calls& c, Args x) { return c.negated(x[0]); }),
    composed(Op::Abs, [](Calls& c, Args x) { return c.magnitude(x[0]); }),
    composed(Op::Maximum, [](Calls& c, Args x) { return c.larger(x[0], x[1]); }),
    composed(Op::Minimum, [](Calls& c, Args x) { return c.smaller(x[0], x[1]); }),
    composed(Op::CopySign, [](Calls& c, Args x) { return copy_sign(c, x[0], x[1]); }),

    composed(Op::FloorDiv, [](Calls& c, Args x) { return floor_div(c, x[0], x[1]); }),
    composed(Op::Remainder, [](Calls& c, Args x) { return remainder(c, x[0], x[1]); }),
    composed(Op::Fmod, [](Calls& c, Args x) { return fmod(c, x[0], x[1]); }),

    composed(Op::And, [](Calls& c, Args x) { return is_truth(c, x[0]) ? c.both(x[0], x[1]) : c.bitwise("And", x); }),
    composed(Op::Or, [](Calls& c, Args x) { return is_truth(c, x[0]) ? c.either(x[0], x[1]) : c.bitwise("Or", x); }),
    composed(Op::Xor, [](Calls& c, Args x) { return exclusive_or(c, x[0], x[1]); }),
    composed(Op::ShiftLeft, [](Calls& c, Args x) { return shift(c, x[0], x[1], 1); }),
    composed(Op::ShiftRight, [](Calls& c, Args x) { return shift(c, x[0], x[1], -1); }),

    composed(Op::Equal, [](Calls& c, Args x) { return c.equal(x[0], x[1]); }),
    // The chip's NE is false for NaN, where ours must be true.
    composed(Op::NotEqual, [](Calls& c, Args x) { return c.is_not(c.equal(x[0], x[1])); }),
    composed(Op::Less, [](Calls& c, Args x) { return c.less(x[0], x[1]); }),
    composed(Op::LessEqual, [](Calls& c, Args x) { return c.at_most(x[0], x[1]); }),
    composed(Op::Select, [](Calls& c, Args x) { return c.select(x[0], x[1], x[2]); }),

    high_level(Op::Round, "Round"),
    high_level(Op::Floor, "Floor"),
    high_level(Op::Ceil, "Ceil"),
    high_level(Op::Trunc, "Trunc"),

    basic(Op::Sqrt, "Sqrt"),
    // The chip's Rsqrt is only approximate.
    composed(Op::Rsqrt, [](Calls& c, Args x) { return c.divide(c.real(1), c.call("Sqrt", x)); }),
    composed(Op::Cbrt, [](Calls& c, Args x) { return cbrt(c, x[0]); }),
    composed(Op::Hypot, [](Calls& c, Args x) { return hypot(c, x[0], x[1]); }),
    high_level(Op::Pow, "Power"),

    basic(Op::Exp, "Exp"),
    composed(Op::Exp2, [](Calls& c, Args x) { return c.call("Power", {c.real(2), x[0]}, true); }),
    composed(Op::Expm1, [](Calls& c, Args x) { return expm1(c, x[0]); }),
    high_level(Op::Sigmoid, "Sigmoid"),
    basic(Op::Log, "Ln"),
    high_level(Op::Log2, "Log2"),
    high_level(Op::Log10, "Log10"),
    composed(Op::Log1p, [](Calls& c, Args x) { return log1p(c, x[0]); }),
    high_level(Op::Sin, "Sin"),
    high_level(Op::Cos, "Cos"),
    high_level(Op::Tan, "Tan"),
    high_level(Op::Asin, "Asin"),
    high_level(Op::Acos, "Acos"),
    high_level(Op::Atan, "Atan"),
    composed(Op::Atan2, [](Calls& c, Args x) { return atan2(c, x[0], x[1]); }),
    high_level(Op::Sinh, "Sinh"),
    high_level(Op::Cosh, "Cosh"),
    high_level(Op::Tanh, "Tanh"),
    high_level(Op::Asinh, "Asinh"),
    high_level(Op::Acosh, "Acosh"),
    composed(Op::Atanh, [](Calls& c, Args x) { return atanh(c, x[0]); }),
    high_level(Op::Erf, "Erf"),
    high_level(Op::Erfc, "Erfc"),
});
// clang-format on

/// Whether the op's result on integers always fits their dtype, and so needs no wrapping.
bool stays_in_range(Op op) {
  constexpr std::array kOps{Op::Maximum, Op::Minimum, Op::Remainder,  Op::Fmod,  Op::And,
                            Op::Or,      Op::Xor,     Op::ShiftRight, Op::Select};
  return std::ranges::count(kOps, op) != 0 || info(op).signature == ir::Signature::Compare;
}

/// INT64 is mostly used for positions, so this has only the ops that those need.
std::optional<Id> on_scalar_unit(Calls& calls, Op op, std::vector<Id> args) {
  constexpr std::array<std::pair<Op, const char*>, 10> kNames{{
      {Op::Add, "Add"},
      {Op::Sub, "Sub"},
      {Op::Mul, "Mul"},
      {Op::Maximum, "Maximum"},
      {Op::Minimum, "Minimum"},
      {Op::Equal, "Equal"},
      {Op::NotEqual, "NotEqual"},
      {Op::Less, "Less"},
      {Op::LessEqual, "LessEqual"},
      {Op::Select, "Select"},
  }};
  if (op == Op::Neg) return on_scalar_unit(calls, Op::Sub, {calls.integer(0), args[0]});
  const auto* const name = std::ranges::find(kNames, op, &std::pair<Op, const char*>::first);
  if (name == kNames.end()) return std::nullopt;
  AxisSet axes = 0;
  for (const Id arg : args) axes |= calls[arg].axes;
  for (Id& arg : args) {
    if (calls[arg].dtype == DType::Int64 && calls[arg].axes != axes) return std::nullopt;
    if (!calls[arg].is_scalar()) arg = calls.broadcast(arg, axes);
  }
  args.resize(3, calls.integer(0));
  const bool is_truth = info(op).signature == ir::Signature::Compare;
  return calls.add({.kind = TileOp::Kind::Call,
                    .dtype = is_truth ? DType::Float32 : DType::Int64,
                    .axes = axes,
                    .args = args,
                    .text = text("OneByOne<Wide::{}>", name->second),
                    .works_in_place = false});
}

}  // namespace

std::optional<Id> apply_primitive(Calls& calls, Op op, DType dtype, std::vector<Id> args) {
  const auto* const row = std::ranges::find(kRows, op, &Row::op);
  // The vector unit has no INT64 arithmetic. It can take an INT64 value only if that is held as
  // INT32, and the op cannot overflow.
  const bool is_wide =
      std::ranges::any_of(args, [&](Id arg) { return calls[arg].dtype == DType::Int64; });
  if (is_wide || (dtype == DType::Int64 && !stays_in_range(op)))
    return on_scalar_unit(calls, op, std::move(args));
  if (row == kRows.end()) return std::nullopt;
  const Id result = row->api != nullptr ? calls.call(row->api, std::move(args), row->is_high_level)
                                        : row->compose(calls, args);
  if (is(dtype, kIntegers)) return stays_in_range(op) ? result : wrap(calls, result, dtype);
  return is_half(dtype) && !info(op).closed
             ? widen(calls, calls.cast(result, dtype, CastMode::Rint), dtype)
             : result;
}

}  // namespace tilewright::ascendc
