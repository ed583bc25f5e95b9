// Operations on values. docs/language.md and docs/numerics.md give their meaning.
//
// Operands broadcast as in NumPy and must have one dtype; a number takes the dtype of the others.
// A negative axis counts from the last.
#pragma once

#include <array>
#include <optional>
#include <string_view>
#include <variant>
#include <vector>

#include "tilewright/builder.h"

#pragma GCC visibility push(default)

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

/// Applies an element-wise operation by its name in the tile language, such as "atan2". Those that
/// take more than operands are functions of their own: `cast`, `prelu`, and `round` to some places.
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
/// Over the valid elements of several axes at once, computed in FP32 or wider. Integers give FP32.
Value mean(const Value& x, const std::vector<int>& axes, bool keepdim = false);
Value amax(const Value& x, int axis, bool keepdim = false);
Value amin(const Value& x, int axis, bool keepdim = false);
/// The INT32 position of the first NaN, or else of the first winner.
Value argmax(const Value& x, int axis, bool keepdim = false);
Value argmin(const Value& x, int axis, bool keepdim = false);
Value softmax(const Value& x, int axis);
/// Over the last axis.
Value rms_norm(const Value& x, const std::optional<Value>& gamma = {}, double epsilon = 1e-6);

/// Over several axes at once, computed in FP32 or wider.
Value var(const Value& x, const std::vector<int>& axes, double correction = 1,
          bool keepdim = false);

/// These keep the dtype of `x`. In Python, they first cast integers to INT64.
Value cumsum(const Value& x, int axis);
Value cumprod(const Value& x, int axis);
/// The INT32 positions of a stable sort, with NaN greatest. `count` keeps only the first few.
Value argsort(const Value& x, int axis, bool descending = false,
              const std::optional<Index>& count = {});
/// The best `count` elements, best first, and their INT32 positions. A tie goes to the earlier.
std::array<Value, 2> topk(const Value& x, const Index& count, int axis, bool largest = true);

/// [..., M, K] by [..., K, N], over the valid K. The leading axes broadcast. INT8 gives INT32, and
/// the 16-bit floats give FP32.
Value matmul(const Value& a, const Value& b);

/// What the chip's cube unit can do on the way in and out of a product, in the order of the fields.
struct MatmulOptions {
  bool transpose_a = false;
  bool transpose_b = false;
  /// Rint or Round first rounds FP32 operands to 10 bits of fraction.
  CastMode rounding = CastMode::None;
  std::optional<Value> bias{};  ///< Added to each row.
  /// A factor, cut to 10 bits of fraction. Or else one for each column, as the bits of an FP32 in
  /// the low half of a 64-bit integer.
  std::optional<float> scale{};
  std::optional<Value> column_scales{};
  bool relu = false;
};
/// The product, converted once to `dtype`. An integer result saturates.
Value matmul(const Value& a, const Value& b, DType dtype, const MatmulOptions& options = {});

struct Margins {
  Index before;
  Index after;
};

/// How a window slides over the last axes of a tensor. Each list has an entry for each of those
/// axes, outermost first, or else is empty: for steps of 1, no padding and no gaps.
struct Sliding {
  std::vector<std::int64_t> strides{};
  std::vector<Margins> paddings{};
  std::vector<std::int64_t> dilations{};
};

struct ConvOptions {
  Sliding sliding{};
  std::int64_t groups = 1;
  std::optional<Value> bias{};  ///< One for each channel of the result.
  bool relu = false;
};
/// PyTorch's conv1d, conv2d or conv3d, of [N, C, ...] by [M, C / groups, ...]. It accumulates as
/// `matmul` does, and is converted once to `dtype`.
Value conv(const Value& x, const Value& weight, DType dtype, const ConvOptions& options = {});
/// The greatest element in each window over the last axes of [N, C, ...]. Padding takes no part.
Value max_pool(const Value& x, const std::vector<std::int64_t>& window,
               const Sliding& sliding = {});
/// The mean of each window. Padding counts as zeros, or else does not count.
Value avg_pool(const Value& x, const std::vector<std::int64_t>& window, const Sliding& sliding = {},
               bool counts_padding = true);

/// round(x * scales + zero_points), saturated. Those two lack `axis`, which is -1 or -2.
Value quantize(const Value& x, const Value& scales, DType dtype, int axis,
               const std::optional<Value>& zero_points = {});
/// (x + zero_points) * scales.
Value dequantize(const Value& x, const Value& scales, DType dtype, int axis,
                 const std::optional<Value>& zero_points = {});

// In the microscaling formats, each run of 32 elements shares a scale of dtype Float8E8M0. The
// scales of a line of K elements have the shape [ceil(K / 64), 2].

/// Gives the elements, as an 8-bit float or Float4E2M1Pair, and their scales. `axis` is -1, or else
/// -2 for scales of shape [..., G, last, 2]. Unless the scales round up, a large element may clip.
std::array<Value, 2> quant_mx(const Value& x, DType dtype, bool rounds_up = false, int axis = -1);
/// `matmul` of operands that are first multiplied by their scales, of shapes [M, G, 2] and
/// [G, N, 2]. `options` transposes the operands, but not their scales.
Value scaled_mm(const Value& a, const Value& b, DType dtype, const Value& a_scales,
                const Value& b_scales, const MatmulOptions& options = {});

/// One block of Philox 4x32-10 for each element. All the words are UINT32.
std::array<Value, 4> philox(const std::array<Value, 4>& counter, const std::array<Value, 2>& key);

/// The same value, through which no gradient flows.
Value without_gradient(const Value& x);

/// A leaky ReLU with one slope, or one for each position along axis 1.
Value prelu(const Value& x, const Value& slopes);

/// The box of size `shape` at `offsets`. What overhangs the end of `x` is outside the valid shape,
/// unless that is given. Valid elements that `x` lacks come from what it views, or else are zeros.
Value view(const Value& x, const Shape& shape, const std::vector<Index>& offsets,
           const std::optional<Shape>& valid_shape = {});
/// Python's `x[start:stop:step]` along an axis, over its valid elements.
Value slice(const Value& x, int axis, const std::optional<Index>& start,
            const std::optional<Index>& stop, std::int64_t step = 1);
Value permute(const Value& x, const std::vector<int>& axes);
Value transpose(const Value& x, int axis, int other);
Value unsqueeze(const Value& x, int axis);
/// Repeats the axes of size 1.
Value expand(const Value& x, const Shape& shape);
/// Row-major, over the whole shape. Elements outside the valid shape become zeros.
Value reshape(const Value& x, const Shape& shape);
/// The same bytes as another dtype. The last axis grows or shrinks to suit. Here, two elements of
/// a 4-bit dtype make a byte.
Value reinterpret(const Value& x, DType dtype);
Value concat(const std::vector<Value>& pieces, int axis);

/// Adds margins to the last axes. `filler` goes there, and wherever `x` is not valid.
Value pad(const Value& x, const std::vector<Margins>& margins, const Operand& filler = 0);
/// Zeros above, or below, a diagonal of the last two axes.
Value tril(const Value& x, const Index& diagonal = 0);
Value triu(const Value& x, const Index& diagonal = 0);
/// Along the last axis, patterns 1 and 2 keep the even and the odd positions, 3 to 6 keep one of
/// every four, and 7 keeps all.
Value gathermask(const Value& x, int pattern);
/// Alternates the two along the last axis, and gives the two halves of that.
std::array<Value, 2> interleave(const Value& x, const Value& y);
/// The even positions along the last axis, and the odd ones.
std::array<Value, 2> deinterleave(const Value& x);

/// Each element's INT64 position along `axis`.
Value positions_in(const Value& x, int axis);
/// The elements of `x` that `positions` names along `axis`. One out of range fails the call with
/// an error that begins with `name`.
Value gather(const Value& x, int axis, const Value& positions, std::string_view name = "gather");
/// The axis is replaced by the axes of `positions`.
Value index_select(const Value& x, int axis, const Value& positions,
                   std::string_view name = "index_select");
/// The rows of a paged cache for `tokens`, of shape [1, k]. `block_table` has each block's page.
Value gather_pages(const Value& cache, const Value& tokens, const Value& block_table,
                   const Index& block_size, std::string_view name = "gather_pages");
/// INT64, with a new last axis of `count`.
Value one_hot(const Value& classes, const Index& count);

// These write to a buffer. Where positions repeat, they apply in order.

/// Adds each slice of `source` along `axis` to the one that `positions` names.
void index_add(const Buffer& target, int axis, const Value& positions, const Value& source);
/// `target[indices] = values`, or `+=`. A negative index counts from the end of `valid_shape`.
void index_put(const Buffer& target, const std::vector<Value>& indices, const Value& values,
               bool accumulate = false, const std::optional<Shape>& valid_shape = {});
/// Row (i, j) of `source` replaces row `slots[i, j]` of a paged cache, unless that is negative.
void scatter_update(const Buffer& cache, const Value& slots, const Value& source);

}  // namespace tilewright

#pragma GCC visibility pop
