// The operations of the IR. Everything known about a primitive is in its row of the table.
#pragma once

#include <array>
#include <span>
#include <string_view>

#include "base/scalar.h"
#include "base/visibility.h"

namespace tilewright::ir {

enum class Op : std::uint8_t {
  // program.h defines these.
  Constant,
  Iota,
  Load,
  View,
  Arrange,
  Strided,
  Reshape,
  Cast,
  Reduce,
  Window,
  Concat,
  Matmul,
  Scan,
  Sort,
  Gather,
  Scatter,
  Exchange,
  Pack,
  // The element-wise primitives.
  Add,
  Sub,
  Mul,
  Div,
  MulAdd,
  Neg,
  Abs,
  Maximum,
  Minimum,
  CopySign,
  FloorDiv,
  Remainder,
  Fmod,
  Gcd,
  And,
  Or,
  Xor,
  ShiftLeft,
  ShiftRight,
  Equal,
  NotEqual,
  Less,
  LessEqual,
  Select,
  Round,
  Floor,
  Ceil,
  Trunc,
  Sqrt,
  Rsqrt,
  Cbrt,
  Hypot,
  Pow,
  Exp,
  Exp2,
  Expm1,
  Sigmoid,
  Log,
  Log2,
  Log10,
  Log1p,
  Sin,
  Cos,
  Tan,
  Asin,
  Acos,
  Atan,
  Atan2,
  Sinh,
  Cosh,
  Tanh,
  Asinh,
  Acosh,
  Atanh,
  Erf,
  Erfc,
};

enum class Signature : std::uint8_t {
  Uniform,  ///< The operands and the result have one dtype.
  Compare,  ///< The result is BOOL.
  Select,   ///< The first operand is BOOL.
};

using Reals = std::array<double, 3>;
using Integers = std::array<Wide, 3>;

inline constexpr int kAnyArity = -1;

struct OpInfo {
  Op op;
  std::string_view name;  ///< In the tile language, and of the function in each prelude.
  int arity = 1;
  Kinds dtypes = kFloats;
  int cost = 1;         ///< Roughly, vector instructions.
  double max_ulp = 0;   ///< The bound on its error in FP32. Zero means correctly rounded.
  bool closed = false;  ///< Results are always values of the dtype, and need no rounding.
  Signature signature = Signature::Uniform;
  std::string_view spelling{};  ///< The C++ operator, or the prelude's name where that differs.
  std::string_view header{};    ///< The prelude's file for it, if not every kernel includes that.
  /// The meaning, before rounding or wrapping to the dtype.
  double (*real)(Reals) = nullptr;
  Wide (*integer)(Integers) = nullptr;
};

std::span<const OpInfo> all_ops();
const OpInfo& info(Op op);
constexpr bool is_primitive(Op op) { return op >= Op::Add; }
/// Each element of the result follows from the operands' elements at the same position.
constexpr bool is_elementwise(Op op) { return is_primitive(op) || op == Op::Cast; }
/// These only say which element of their operand to show.
constexpr bool is_layout(Op op) { return op >= Op::View && op <= Op::Reshape; }
/// These work on whole lines of tensors in memory, and fuse with nothing.
constexpr bool is_library_call(Op op) { return op >= Op::Scan && op <= Op::Pack; }
/// Null if there is none of that name.
TW_FOR_BINDINGS const OpInfo* find_primitive(std::string_view name);

/// What a primitive gives for one element.
Scalar compute(Op op, std::span<const Scalar> operands);
/// What a reduction with `combine` gives for no elements.
Scalar identity_of(Op combine, DType dtype);

inline std::string to_text(Op op) { return std::string(info(op).name); }

}  // namespace tilewright::ir
