#include "compiler/ir/op.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace tilewright::ir {
namespace {

/// Right in its low 64 bits, which are all that any dtype keeps.
Wide wrapping_mul(Wide a, Wide b) {
  const std::uint64_t low = static_cast<std::uint64_t>(a) * static_cast<std::uint64_t>(b);
  return low;
}

Wide magnitude(Wide x) { return x < 0 ? -x : x; }

/// A negative or oversized count shifts every bit out.
int shift_count(Wide count) { return count < 0 || count > 64 ? 64 : static_cast<int>(count); }

/// NaN if either is, and -0 is below +0.
double ieee_minimum(double a, double b) {
  if (std::isnan(a) || std::isnan(b)) return a + b;
  return a < b || (a == b && std::signbit(a)) ? a : b;
}

Wide floor_div(Integers x) {
  if (x[1] == 0) return 0;
  const bool rounded_up = x[0] % x[1] != 0 && (x[0] < 0) != (x[1] < 0);
  return x[0] / x[1] - (rounded_up ? 1 : 0);
}

double real_remainder(Reals x) {
  const double rest = std::fmod(x[0], x[1]);
  if (rest == 0) return std::copysign(0.0, x[1]);
  return (rest < 0) != (x[1] < 0) ? rest + x[1] : rest;
}

Wide gcd(Integers x) { return x[1] == 0 ? magnitude(x[0]) : gcd({x[1], x[0] % x[1]}); }

/// A negative power truncates, so it is 0 unless the base is 1 or -1.
Wide integer_pow(Integers x) {
  if (x[1] < 0) return magnitude(x[0]) == 1 ? integer_pow({x[0], -x[1]}) : 0;
  if (x[1] == 0) return 1;
  const Wide root = integer_pow({x[0], x[1] / 2});
  return wrapping_mul(wrapping_mul(root, root), x[1] % 2 == 1 ? x[0] : 1);
}

double sigmoid(Reals x) {
  return static_cast<double>(1 / (1 + std::exp(-static_cast<long double>(x[0]))));
}

// clang-format off
constexpr OpInfo kOps[] = {
    {.op = Op::Constant, .name = "constant", .arity = 0, .dtypes = kAnyKind, .cost = 0, .closed = true},
    {.op = Op::Iota, .name = "iota", .arity = 0, .dtypes = kIntegers, .closed = true},
    {.op = Op::Load, .name = "load", .arity = 0, .dtypes = kAnyKind, .closed = true},
    {.op = Op::View, .name = "view", .dtypes = kAnyKind, .cost = 0, .closed = true},
    {.op = Op::Arrange, .name = "arrange", .dtypes = kAnyKind, .cost = 0, .closed = true},
    {.op = Op::Strided, .name = "strided", .dtypes = kAnyKind, .cost = 0, .closed = true},
    {.op = Op::Reshape, .name = "reshape", .dtypes = kAnyKind, .cost = 0, .closed = true},
    {.op = Op::Cast, .name = "cast", .dtypes = kAnyKind, .cost = 2},
    {.op = Op::Reduce, .name = "reduce", .dtypes = kNumbers},
    {.op = Op::Window, .name = "window", .dtypes = kAnyKind},
    {.op = Op::Concat, .name = "concat", .arity = kAnyArity, .dtypes = kAnyKind},
    {.op = Op::Matmul, .name = "matmul", .arity = 2, .dtypes = kNumbers},
    {.op = Op::Scan, .name = "scan", .dtypes = kNumbers},
    {.op = Op::Sort, .name = "sort", .dtypes = kNumbers},
    {.op = Op::Gather, .name = "gather", .arity = 2, .dtypes = kAnyKind},
    {.op = Op::Scatter, .name = "scatter", .arity = 2, .dtypes = kAnyKind},
    {.op = Op::Exchange, .name = "exchange", .dtypes = kAnyKind},
    {.op = Op::Pack, .name = "pack", .dtypes = kNumbers},

    {.op = Op::Add, .name = "add", .arity = 2, .dtypes = kNumbers, .spelling = "+",
     .real = [](Reals x) { return x[0] + x[1]; },
     .integer = [](Integers x) { return x[0] + x[1]; }},
    {.op = Op::Sub, .name = "sub", .arity = 2, .dtypes = kNumbers, .spelling = "-",
     .real = [](Reals x) { return x[0] - x[1]; },
     .integer = [](Integers x) { return x[0] - x[1]; }},
    {.op = Op::Mul, .name = "mul", .arity = 2, .dtypes = kNumbers, .spelling = "*",
     .real = [](Reals x) { return x[0] * x[1]; },
     .integer = [](Integers x) { return wrapping_mul(x[0], x[1]); }},
    {.op = Op::Div, .name = "div", .arity = 2, .cost = 6, .spelling = "/",
     .real = [](Reals x) { return x[0] / x[1]; }},
    {.op = Op::MulAdd, .name = "mul_add", .arity = 3,
     .real = [](Reals x) { return std::fma(x[0], x[1], x[2]); }},
    {.op = Op::Neg, .name = "neg", .dtypes = kNumbers, .closed = true, .spelling = "-",
     .real = [](Reals x) { return -x[0]; },
     .integer = [](Integers x) { return -x[0]; }},
    {.op = Op::Abs, .name = "abs", .dtypes = kNumbers, .closed = true,
     .real = [](Reals x) { return std::abs(x[0]); },
     .integer = [](Integers x) { return magnitude(x[0]); }},
    {.op = Op::Maximum, .name = "maximum", .arity = 2, .dtypes = kNumbers, .cost = 4, .closed = true,
     .real = [](Reals x) { return -ieee_minimum(-x[0], -x[1]); },
     .integer = [](Integers x) { return std::max(x[0], x[1]); }},
    {.op = Op::Minimum, .name = "minimum", .arity = 2, .dtypes = kNumbers, .cost = 3, .closed = true,
     .real = [](Reals x) { return ieee_minimum(x[0], x[1]); },
     .integer = [](Integers x) { return std::min(x[0], x[1]); }},
    {.op = Op::CopySign, .name = "copysign", .arity = 2, .cost = 3, .closed = true,
     .real = [](Reals x) { return std::copysign(x[0], x[1]); }},

    {.op = Op::FloorDiv, .name = "floor_div", .arity = 2, .dtypes = kIntegers, .cost = 60,
     .integer = floor_div},
    {.op = Op::Remainder, .name = "remainder", .arity = 2, .dtypes = kNumbers, .cost = 60,
     .real = real_remainder,
     .integer = [](Integers x) { return x[1] == 0 ? 0 : x[0] - floor_div(x) * x[1]; }},
    {.op = Op::Fmod, .name = "fmod", .arity = 2, .dtypes = kNumbers, .cost = 60, .closed = true,
     .real = [](Reals x) { return std::fmod(x[0], x[1]); },
     .integer = [](Integers x) { return x[1] == 0 ? 0 : x[0] % x[1]; }},
    {.op = Op::Gcd, .name = "gcd", .arity = 2, .dtypes = kIntegers, .cost = 400,
     .integer = gcd},

    {.op = Op::And, .name = "bitwise_and", .arity = 2, .dtypes = kIntegers | kBools, .spelling = "&",
     .integer = [](Integers x) { return x[0] & x[1]; }},
    {.op = Op::Or, .name = "bitwise_or", .arity = 2, .dtypes = kIntegers | kBools, .spelling = "|",
     .integer = [](Integers x) { return x[0] | x[1]; }},
    {.op = Op::Xor, .name = "bitwise_xor", .arity = 2, .dtypes = kIntegers | kBools, .spelling = "^",
     .integer = [](Integers x) { return x[0] ^ x[1]; }},
    {.op = Op::ShiftLeft, .name = "bitwise_left_shift", .arity = 2, .dtypes = kIntegers, .cost = 3, .spelling = "shift_left",
     .integer = [](Integers x) { return wrapping_mul(x[0], Wide{1} << shift_count(x[1])); }},
    {.op = Op::ShiftRight, .name = "bitwise_right_shift", .arity = 2, .dtypes = kIntegers, .cost = 3, .spelling = "shift_right",
     .integer = [](Integers x) { return x[0] >> shift_count(x[1]); }},

    {.op = Op::Equal, .name = "eq", .arity = 2, .dtypes = kAnyKind, .signature = Signature::Compare, .spelling = "==",
     .real = [](Reals x) { return x[0] == x[1] ? 1.0 : 0.0; },
     .integer = [](Integers x) { return Wide{x[0] == x[1] ? 1 : 0}; }},
    {.op = Op::NotEqual, .name = "ne", .arity = 2, .dtypes = kAnyKind, .signature = Signature::Compare, .spelling = "!=",
     .real = [](Reals x) { return x[0] != x[1] ? 1.0 : 0.0; },
     .integer = [](Integers x) { return Wide{x[0] != x[1] ? 1 : 0}; }},
    {.op = Op::Less, .name = "lt", .arity = 2, .dtypes = kNumbers, .signature = Signature::Compare, .spelling = "<",
     .real = [](Reals x) { return x[0] < x[1] ? 1.0 : 0.0; },
     .integer = [](Integers x) { return Wide{x[0] < x[1] ? 1 : 0}; }},
    {.op = Op::LessEqual, .name = "le", .arity = 2, .dtypes = kNumbers, .signature = Signature::Compare, .spelling = "<=",
     .real = [](Reals x) { return x[0] <= x[1] ? 1.0 : 0.0; },
     .integer = [](Integers x) { return Wide{x[0] <= x[1] ? 1 : 0}; }},
    {.op = Op::Select, .name = "where", .arity = 3, .dtypes = kAnyKind, .closed = true, .signature = Signature::Select, .spelling = "select",
     .real = [](Reals x) { return x[0] != 0 ? x[1] : x[2]; },
     .integer = [](Integers x) { return x[0] != 0 ? x[1] : x[2]; }},

    {.op = Op::Round, .name = "round", .closed = true,
     .real = [](Reals x) { return std::nearbyint(x[0]); }},
    {.op = Op::Floor, .name = "floor", .closed = true,
     .real = [](Reals x) { return std::floor(x[0]); }},
    {.op = Op::Ceil, .name = "ceil", .closed = true,
     .real = [](Reals x) { return std::ceil(x[0]); }},
    {.op = Op::Trunc, .name = "trunc", .closed = true,
     .real = [](Reals x) { return std::trunc(x[0]); }},

    {.op = Op::Sqrt, .name = "sqrt", .cost = 10,
     .real = [](Reals x) { return std::sqrt(x[0]); }},
    {.op = Op::Rsqrt, .name = "rsqrt", .cost = 16, .max_ulp = 2,
     .real = [](Reals x) { return 1 / std::sqrt(x[0]); }},
    {.op = Op::Cbrt, .name = "cbrt", .cost = 55, .max_ulp = 3.5, .header = "special",
     .real = [](Reals x) { return std::cbrt(x[0]); }},
    {.op = Op::Hypot, .name = "hypot", .arity = 2, .cost = 45, .max_ulp = 1, .header = "special",
     .real = [](Reals x) { return std::hypot(x[0], x[1]); }},
    {.op = Op::Pow, .name = "pow", .arity = 2, .dtypes = kNumbers, .cost = 80, .max_ulp = 2, .header = "logarithm",
     .real = [](Reals x) { return std::pow(x[0], x[1]); },
     .integer = integer_pow},

    {.op = Op::Exp, .name = "exp", .cost = 18, .max_ulp = 2, .header = "exponential",
     .real = [](Reals x) { return std::exp(x[0]); }},
    {.op = Op::Exp2, .name = "exp2", .cost = 18, .max_ulp = 3.5, .header = "exponential",
     .real = [](Reals x) { return std::exp2(x[0]); }},
    {.op = Op::Expm1, .name = "expm1", .cost = 20, .max_ulp = 3.5, .header = "exponential",
     .real = [](Reals x) { return std::expm1(x[0]); }},
    {.op = Op::Sigmoid, .name = "sigmoid", .cost = 22, .max_ulp = 3.5, .header = "exponential",
     .real = sigmoid},
    {.op = Op::Log, .name = "log", .cost = 22, .max_ulp = 2, .header = "logarithm",
     .real = [](Reals x) { return std::log(x[0]); }},
    {.op = Op::Log2, .name = "log2", .cost = 24, .max_ulp = 3.5, .header = "logarithm",
     .real = [](Reals x) { return std::log2(x[0]); }},
    {.op = Op::Log10, .name = "log10", .cost = 24, .max_ulp = 3.5, .header = "logarithm",
     .real = [](Reals x) { return std::log10(x[0]); }},
    {.op = Op::Log1p, .name = "log1p", .cost = 28, .max_ulp = 3.5, .header = "logarithm",
     .real = [](Reals x) { return std::log1p(x[0]); }},
    {.op = Op::Sin, .name = "sin", .cost = 20, .max_ulp = 3.5, .header = "trigonometry",
     .real = [](Reals x) { return std::sin(x[0]); }},
    {.op = Op::Cos, .name = "cos", .cost = 22, .max_ulp = 3.5, .header = "trigonometry",
     .real = [](Reals x) { return std::cos(x[0]); }},
    {.op = Op::Tan, .name = "tan", .cost = 45, .max_ulp = 3.5, .header = "trigonometry",
     .real = [](Reals x) { return std::tan(x[0]); }},
    {.op = Op::Asin, .name = "asin", .cost = 26, .max_ulp = 3.5, .header = "trigonometry",
     .real = [](Reals x) { return std::asin(x[0]); }},
    {.op = Op::Acos, .name = "acos", .cost = 28, .max_ulp = 3.5, .header = "trigonometry",
     .real = [](Reals x) { return std::acos(x[0]); }},
    {.op = Op::Atan, .name = "atan", .cost = 28, .max_ulp = 3.5, .header = "trigonometry",
     .real = [](Reals x) { return std::atan(x[0]); }},
    {.op = Op::Atan2, .name = "atan2", .arity = 2, .cost = 32, .max_ulp = 3.5, .header = "trigonometry",
     .real = [](Reals x) { return std::atan2(x[0], x[1]); }},
    {.op = Op::Sinh, .name = "sinh", .cost = 34, .max_ulp = 3.5, .header = "exponential",
     .real = [](Reals x) { return std::sinh(x[0]); }},
    {.op = Op::Cosh, .name = "cosh", .cost = 26, .max_ulp = 3.5, .header = "exponential",
     .real = [](Reals x) { return std::cosh(x[0]); }},
    {.op = Op::Tanh, .name = "tanh", .cost = 24, .max_ulp = 3.5, .header = "exponential",
     .real = [](Reals x) { return std::tanh(x[0]); }},
    {.op = Op::Asinh, .name = "asinh", .cost = 52, .max_ulp = 3.5, .header = "logarithm",
     .real = [](Reals x) { return std::asinh(x[0]); }},
    {.op = Op::Acosh, .name = "acosh", .cost = 46, .max_ulp = 3.5, .header = "logarithm",
     .real = [](Reals x) { return std::acosh(x[0]); }},
    {.op = Op::Atanh, .name = "atanh", .cost = 42, .max_ulp = 3.5, .header = "logarithm",
     .real = [](Reals x) { return std::atanh(x[0]); }},
    {.op = Op::Erf, .name = "erf", .cost = 28, .max_ulp = 3.5, .header = "special",
     .real = [](Reals x) { return std::erf(x[0]); }},
    {.op = Op::Erfc, .name = "erfc", .cost = 100, .max_ulp = 3.5, .header = "special",
     .real = [](Reals x) { return std::erfc(x[0]); }},
};
// clang-format on

static_assert(std::ranges::all_of(kOps,
                                  [](const OpInfo& row) {
                                    return &row - kOps == static_cast<int>(row.op);
                                  }),
              "the rows are in the order of the enumeration");

}  // namespace

std::span<const OpInfo> all_ops() { return kOps; }

const OpInfo& info(Op op) { return kOps[static_cast<int>(op)]; }

const OpInfo* find_primitive(std::string_view name) {
  const auto* row = std::ranges::find(kOps, name, &OpInfo::name);
  return row != std::end(kOps) && is_primitive(row->op) ? row : nullptr;
}

Scalar compute(Op op, std::span<const Scalar> operands) {
  const OpInfo& row = info(op);
  const DType dtype = operands.back().dtype();
  const DType result = row.signature == Signature::Compare ? DType::Bool : dtype;
  if (is(dtype, kFloats)) {
    Reals reals{};
    std::ranges::transform(operands, reals.begin(), &Scalar::real);
    return Scalar::from_real(computed_as(dtype), row.real(reals)).cast(result);
  }
  Integers integers{};
  std::ranges::transform(operands, integers.begin(), &Scalar::integer);
  return Scalar::from_integer(result, row.integer(integers));
}

Scalar identity_of(Op combine, DType dtype) {
  if (combine == Op::Add || combine == Op::Mul)
    return Scalar::from_integer(dtype, combine == Op::Mul ? 1 : 0);
  const double infinity = std::numeric_limits<double>::infinity();
  return Scalar::from_real(DType::Float64, combine == Op::Maximum ? -infinity : infinity)
      .cast(dtype, CastMode::None, Overflow::Saturate);
}

}  // namespace tilewright::ir
