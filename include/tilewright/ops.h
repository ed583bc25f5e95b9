// Operations on values. docs/language.md and docs/numerics.md give their meaning.
//
// Operands broadcast as in NumPy and must have one dtype; a number takes the dtype of the others.
// A negative axis counts from the last.
#pragma once

#include <optional>
#include <string_view>
#include <variant>
#include <vector>

#include "tilewright/builder.h"

namespace tilewright {

/// A value or a number.
class Operand {
 public:
  // NOLINTBEGIN(*-explicit-*): these stand wherever an operand does.
  Operand(Value value) : content_(std::move(value)) {}
  template <std::convertible_to<Number> T>
  Operand(T number) : content_(Number(std::move(number))) {}
  // NOLINTEND(*-explicit-*)

  [[nodiscard]] const Value* value() const { return std::get_if<Value>(&content_); }
  [[nodiscard]] const Number* number() const { return std::get_if<Number>(&content_); }

 private:
  std::variant<Value, Number> content_;
};

/// Applies any element-wise operation, by its name in the tile language: `elementwise("atan2", {y,
/// x})`.
Value elementwise(std::string_view operation, const std::vector<Operand>& operands);

inline Value operator+(const Operand& a, const Operand& b) { return elementwise("add", {a, b}); }
inline Value operator-(const Operand& a, const Operand& b) { return elementwise("sub", {a, b}); }
inline Value operator*(const Operand& a, const Operand& b) { return elementwise("mul", {a, b}); }
inline Value operator/(const Operand& a, const Operand& b) { return elementwise("div", {a, b}); }
inline Value operator%(const Operand& a, const Operand& b) {
  return elementwise("remainder", {a, b});
}
inline Value operator-(const Value& x) { return elementwise("neg", {x}); }
inline Value operator==(const Operand& a, const Operand& b) { return elementwise("eq", {a, b}); }
inline Value operator!=(const Operand& a, const Operand& b) { return elementwise("ne", {a, b}); }
inline Value operator<(const Operand& a, const Operand& b) { return elementwise("lt", {a, b}); }
inline Value operator<=(const Operand& a, const Operand& b) { return elementwise("le", {a, b}); }
inline Value operator>(const Operand& a, const Operand& b) { return elementwise("gt", {a, b}); }
inline Value operator>=(const Operand& a, const Operand& b) { return elementwise("ge", {a, b}); }

inline Value abs(const Value& x) { return elementwise("abs", {x}); }
inline Value cos(const Value& x) { return elementwise("cos", {x}); }
inline Value erf(const Value& x) { return elementwise("erf", {x}); }
inline Value exp(const Value& x) { return elementwise("exp", {x}); }
inline Value log(const Value& x) { return elementwise("log", {x}); }
inline Value rsqrt(const Value& x) { return elementwise("rsqrt", {x}); }
inline Value sigmoid(const Value& x) { return elementwise("sigmoid", {x}); }
inline Value sin(const Value& x) { return elementwise("sin", {x}); }
inline Value sqrt(const Value& x) { return elementwise("sqrt", {x}); }
inline Value tanh(const Value& x) { return elementwise("tanh", {x}); }
inline Value maximum(const Operand& a, const Operand& b) { return elementwise("maximum", {a, b}); }
inline Value minimum(const Operand& a, const Operand& b) { return elementwise("minimum", {a, b}); }
inline Value pow(const Operand& a, const Operand& b) { return elementwise("pow", {a, b}); }
inline Value where(const Value& condition, const Operand& yes, const Operand& no) {
  return elementwise("where", {condition, yes, no});
}

Value cast(const Value& x, DType dtype, CastMode mode = CastMode::None,
           Overflow overflow = Overflow::Wrap);
/// To `decimals` places, ties to even.
Value round(const Value& x, int decimals = 0);

Value sum(const Value& x, int axis, bool keepdim = false);
Value prod(const Value& x, int axis, bool keepdim = false);
Value amax(const Value& x, int axis, bool keepdim = false);
Value amin(const Value& x, int axis, bool keepdim = false);
/// The INT32 position of the first NaN, or else of the first winner.
Value argmax(const Value& x, int axis, bool keepdim = false);
Value argmin(const Value& x, int axis, bool keepdim = false);
Value softmax(const Value& x, int axis);
/// Over the last axis.
Value rms_norm(const Value& x, const std::optional<Value>& gamma = {}, double epsilon = 1e-6);

Value cumsum(const Value& x, int axis);
Value cumprod(const Value& x, int axis);
/// The INT32 positions of a stable sort, with NaN greatest. `count` keeps only the first few.
Value argsort(const Value& x, int axis, bool descending = false,
              const std::optional<Index>& count = {});

/// [..., M, K] by [..., K, N], over the valid K. The leading axes broadcast. INT8 gives INT32, and
/// the 16-bit floats give FP32.
Value matmul(const Value& a, const Value& b);

/// The box of size `shape` at `offsets`. What overhangs the end of `x` is outside the valid shape,
/// unless that is given. Valid elements that `x` lacks come from what it views, or else are zeros.
Value view(const Value& x, const Shape& shape, const std::vector<Index>& offsets,
           const std::optional<Shape>& valid_shape = {});
Value permute(const Value& x, const std::vector<int>& axes);
Value unsqueeze(const Value& x, int axis);
/// Repeats the axes of size 1.
Value expand(const Value& x, const Shape& shape);
/// Row-major, over the whole shape. Elements outside the valid shape become zeros.
Value reshape(const Value& x, const Shape& shape);
/// The same bytes as another dtype. The last axis grows or shrinks to suit.
Value reinterpret(const Value& x, DType dtype);
Value concat(const std::vector<Value>& pieces, int axis);

/// Each element's INT64 position along `axis`.
Value positions_in(const Value& x, int axis);
/// The elements of `x` that `positions` names along `axis`. One out of range fails the call with
/// an error that begins with `name`.
Value gather(const Value& x, int axis, const Value& positions, std::string_view name = "gather");

}  // namespace tilewright
