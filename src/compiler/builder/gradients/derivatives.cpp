// Throughout this file, `g` is the gradient of a step's result, and each `through_...` function
// returns what `g` contributes to the gradient of the step's operand.
#include "compiler/builder/gradients/derivatives.h"

#include <algorithm>
#include <array>
#include <numbers>
#include <numeric>

#include "compiler/builder/layout.h"
#include "tilewright/ops.h"

namespace tilewright::gradients {
namespace {

using ir::Op;

Value wide(const Value& x) { return cast(x, computed_as(x.dtype())); }
Value apply(std::string_view name, const Value& x) { return elementwise(name, {x}); }
Value both(const Value& a, const Value& b) { return elementwise("bitwise_and", {a, b}); }
std::vector<ir::Dim> dims_of(const Value& x) { return Draft::of(x).type_of(x).dims; }
Value fitted(const Value& x, const std::vector<ir::Dim>& dims) {
  return window(x, dims, Shape(dims.size()));
}

Shape negated(Shape offsets) {
  for (Index& offset : offsets) offset = -offset;
  return offsets;
}

Buffer zeros(Draft& draft, DType dtype, const Shape& shape, int number = 0) {
  Buffer buffer = draft.declare_local(dtype, shape);
  buffer.store(draft.full(shape, number, dtype), Shape(shape.size()));
  return buffer;
}

/// Whether `x` is a literal number, perhaps broadcast or cast, and not a real tensor.
bool is_a_number(const Value& x) {
  const Draft& draft = Draft::of(x);
  const ir::Node* node = &draft.program().nodes[draft.id_of(x)];
  while (node->op == Op::Arrange || node->op == Op::Cast)
    node = &draft.program().nodes[node->args[0]];
  return node->op == Op::Constant;
}

/// Whether a derivative can be infinite or NaN where the operands are finite.
bool has_poles(const Step& step) {
  constexpr std::array kSmooth{Op::Add,     Op::Sub, Op::Mul, Op::Neg,  Op::Abs,     Op::Maximum,
                               Op::Minimum, Op::Sin, Op::Cos, Op::Tanh, Op::Sigmoid, Op::Erf};
  if (step.node.op == Op::Div) return !is_a_number(step.operands[1]);
  return std::ranges::count(kSmooth, step.node.op) == 0;
}

/// For `y = op(x)`.
std::optional<Value> through_unary(Op op, const Value& g, const Value& x, const Value& y) {
  using std::numbers::ln10;
  using std::numbers::ln2;
  constexpr double kErfSlope = 2 * std::numbers::inv_sqrtpi;
  switch (op) {
    case Op::Neg: return -g;
    case Op::Abs: return g * apply("sign", x);
    case Op::Sqrt: return g / (2 * y);
    case Op::Rsqrt: return g * (-0.5 * y * y * y);
    case Op::Cbrt: return g / (3 * y * y);
    case Op::Exp: return g * y;
    case Op::Exp2: return g * y * ln2;
    case Op::Expm1: return g * (y + 1);
    case Op::Sigmoid: return g * (y * (1 - y));
    case Op::Log: return g / x;
    case Op::Log2: return g / (x * ln2);
    case Op::Log10: return g / (x * ln10);
    case Op::Log1p: return g / (x + 1);
    case Op::Sin: return g * cos(x);
    case Op::Cos: return -g * sin(x);
    case Op::Tan: return g * (1 + y * y);
    case Op::Asin: return g * rsqrt((1 - x) * (1 + x));
    case Op::Acos: return -g * rsqrt((1 - x) * (1 + x));
    case Op::Atan: return g / (1 + x * x);
    case Op::Sinh: return g * apply("cosh", x);
    case Op::Cosh: return g * apply("sinh", x);
    case Op::Tanh: return g * (1 - y * y);
    case Op::Asinh: return g * rsqrt(x * x + 1);
    case Op::Acosh: return g * rsqrt((x - 1) * (x + 1));
    case Op::Atanh: return g / ((1 - x) * (1 + x));
    case Op::Erf: return g * (kErfSlope * exp(-x * x));
    case Op::Erfc: return g * (-kErfSlope * exp(-x * x));
    case Op::Round:
    case Op::Floor:
    case Op::Ceil:
    case Op::Trunc: return std::nullopt;
    default: internal_error(text("{} has no derivative", op));
  }
}

std::optional<Value> through_binary(const Step& step, int operand, const Value& g) {
  const Value a = wide(step.operands[0]);
  const Value b = wide(step.operands[1]);
  const Value y = wide(step.result);
  const bool is_first = operand == 0;
  const Value& own = is_first ? a : b;
  const Value& other = is_first ? b : a;
  switch (step.node.op) {
    case Op::Add: return g;
    case Op::Sub: return is_first ? g : -g;
    case Op::Mul: return g * other;
    case Op::Div: return is_first ? g / b : -g * (y / b);
    // In a tie, each operand gets half of the gradient. But a tie with a literal number gives
    // none, so that relu, which is maximum(x, 0), has the derivative 0 at 0.
    case Op::Maximum:
    case Op::Minimum: {
      const Value loses = step.node.op == Op::Maximum ? own < other : own > other;
      return where(loses, 0,
                   where(a == b, is_a_number(step.operands[1 - operand]) ? 0 : Operand(g / 2), g));
    }
    case Op::CopySign:
      return is_first ? std::optional(where(a == 0, 0, g * (y / a))) : std::nullopt;
    case Op::Remainder:
    case Op::Fmod: return is_first ? g : -g * apply("round", (a - y) / b);
    case Op::Hypot: return g * (own / y);
    case Op::Atan2: return g * ((is_first ? b : -a) / (a * a + b * b));
    case Op::Pow:
      return is_first ? where(b == 0, 0, g * (b * pow(a, b - 1)))
                      : where(both(a == 0, b >= 0), 0, g * (y * log(a)));
    default: internal_error(text("{} has no derivative", step.node.op));
  }
}

Value sums_from_the_end(const Value& x, int axis) {
  return slice(cumsum(slice(x, axis, {}, {}, -1), axis), axis, {}, {}, -1);
}

Value through_scan(const Step& step, const Value& g) {
  const auto& [combine, axis, chunk] = step.node.get<ir::Reduce>();
  if (combine == Op::Add) return sums_from_the_end(g, axis);
  const Value& x = step.operands[0];
  // In a cumulative product, the derivative by an element is the product of the others. Dividing by
  // the element gives that, unless it is zero. For the first zero of a line, the products are
  // computed again with 1 in its place. Elements after that zero affect no result.
  const Value zeros_so_far = cumsum(cast(x == 0, DType::Int32), axis);
  const Value is_first_zero = both(x == 0, zeros_so_far == 1);
  const Value without = cumprod(where(is_first_zero, 1, x), axis);
  return where(zeros_so_far == 0, sums_from_the_end(g * step.result, axis) / where(x == 0, 1, x),
               where(is_first_zero, sums_from_the_end(g * without, axis), 0));
}

Value through_reduction(const Step& step, const Value& g) {
  const auto& [combine, axis, chunk] = step.node.get<ir::Reduce>();
  const Value& x = step.operands[0];
  if (combine == Op::Add) {
    std::vector<int> sources(x.rank());
    std::iota(sources.begin(), sources.end(), 0);
    sources[axis] = ir::kNoAxis;
    return Draft::of(g).add(Op::Arrange, {g.dtype(), dims_of(x)}, g, ir::Arrange{sources});
  }
  if (combine == Op::Mul) {
    const Value is_zero = cast(x == 0, DType::Int32);
    const Value nonzero = where(x == 0, 1, x);
    const Value others = g * prod(nonzero, axis, true) / nonzero;
    return where(sum(is_zero, axis, true) == is_zero, others, 0);
  }
  const Value wins = x == step.result;
  return where(wins, g / sum(cast(wins, g.dtype()), axis, true), 0);
}

Value through_arrangement(const Step& step, Value g) {
  const std::vector<int>& sources = step.node.get<ir::Arrange>().sources;
  const Value& x = step.operands[0];
  std::vector<int> back(x.rank(), ir::kNoAxis);
  for (int axis = count(sources) - 1; axis >= 0; --axis) {
    if (sources[axis] != ir::kNoAxis) {
      back[sources[axis]] = axis;
    } else if (step.node.type.dims[axis].extent != 1) {
      g = sum(g, axis, true);
    }
  }
  return Draft::of(g).add(Op::Arrange, {g.dtype(), dims_of(x)}, g, ir::Arrange{back});
}

/// The windows of a Strided may overlap, so its gradient is a scatter that adds. Applying the same
/// Strided to the operand's row-major positions tells where each element was taken from.
Value through_strides(const Step& step, const Value& g) {
  Draft& draft = Draft::of(g);
  const Value& x = step.operands[0];
  const Shape shape = x.shape();
  Value places = positions_in(x, 0);
  for (int axis = 1; axis < x.rank(); ++axis) places = places * shape[axis] + positions_in(x, axis);
  const Value taken = draft.add(Op::Strided, {DType::Int64, step.node.type.dims},
                                fitted(places, dims_of(x)), step.node.attributes);
  const Shape length{product(g.shape())};
  const Buffer total = zeros(draft, g.dtype(), {product(shape)});
  // Counting from 1 makes the zeros that pad a ragged list into positions that are skipped.
  total.scatter(0, reshape(taken + 1, length) - 1, reshape(g, length),
                {.mode = ScatterMode::Add, .skip_negative = true});
  return reshape(total.load(), shape);
}

Value through_concat(const Step& step, int operand, const Value& g) {
  const int axis = step.node.get<ir::Concat>().axis;
  Shape offsets(g.rank());
  for (const Value& piece : std::span(step.operands).first(operand))
    offsets[axis] = offsets[axis] + piece.shape()[axis];
  return window(g, dims_of(step.operands[operand]), offsets);
}

Value through_gather(const Step& step, const Value& g) {
  const auto& indexed = step.node.get<ir::Indexed>();
  const Buffer total = zeros(Draft::of(g), g.dtype(), step.operands[0].shape());
  total.scatter(indexed.axis, step.operands[1], g,
                {.mode = ScatterMode::Add, .name = indexed.operation});
  return total.load();
}

}  // namespace

std::optional<Value> pull_back(const Step& step, int operand, const Value& gradient) {
  const Value& g = gradient;
  const Value& x = step.operands[operand];
  switch (step.node.op) {
    case Op::View:
    case Op::Window: return window(g, dims_of(x), negated(step.node.get<ir::View>().offsets));
    case Op::Arrange: return through_arrangement(step, g);
    case Op::Strided: return through_strides(step, g);
    case Op::Reshape: return reshape(g, x.shape());
    case Op::Cast: return cast(g, computed_as(x.dtype()));
    case Op::Reduce: return through_reduction(step, g);
    case Op::Concat: return through_concat(step, operand, g);
    case Op::Scan: return through_scan(step, g);
    case Op::Gather: return through_gather(step, g);
    case Op::Matmul: {
      const Value other = transpose(wide(step.operands[1 - operand]), -1, -2);
      return operand == 0 ? matmul(g, other) : matmul(other, g);
    }
    case Op::Select:
      return operand == 1 ? where(step.operands[0], g, 0) : where(step.operands[0], 0, g);
    default: break;
  }
  std::optional<Value> part = step.operands.size() == 2
                                  ? through_binary(step, operand, g)
                                  : through_unary(step.node.op, g, wide(x), wide(step.result));
  // An element that `where` did not choose has the gradient 0. It must stay 0 even if the
  // derivative there is infinite, as in softplus of a large number, and 0 * inf would be NaN.
  if (part && has_poles(step)) part = where(both(g == 0, apply("isnan", *part)), 0, *part);
  return part;
}

BeforeStore pull_back_store(const ir::Type& stored, const Shape& offsets, const Value& gradient) {
  const Shape shape = gradient.shape();
  std::optional<Value> is_covered;
  for (int axis = 0; axis < stored.rank(); ++axis) {
    const Index end = offsets[axis] + stored.dims[axis].extent;
    if (offsets[axis] == 0 && provably_at_most(shape[axis], end)) continue;
    const Value place = positions_in(gradient, axis);
    const Value inside = both(place >= offsets[axis], place < end);
    is_covered = is_covered ? both(*is_covered, inside) : inside;
  }
  return {crop(gradient, stored.dims, offsets),
          is_covered ? std::optional(where(*is_covered, 0, gradient)) : std::nullopt};
}

BeforeStore pull_back_scatter(const Step& scatter, const Value& gradient) {
  Draft& draft = Draft::of(gradient);
  const auto& [axis, name, combine, allows_negative] = scatter.node.get<ir::Indexed>();
  if (combine == Op::Mul) draft.fail(name, "a scatter that multiplies has no gradient");
  const Value positions = cast(fitted(scatter.operands[1], scatter.node.type.dims), DType::Int64);
  const auto at_positions = [&](const Value& x) {
    return gather(x, axis, maximum(positions, 0), name);
  };
  if (combine) return {where(positions >= 0, at_positions(gradient), 0), gradient};
  // Where positions repeat, only the last element is stored, so only it gets a gradient. To find
  // it, scatter each element's own position along the axis, and see which one remains.
  const Value numbers = positions_in(positions, axis);
  const Buffer writers = zeros(draft, DType::Int64, gradient.shape(), -1);
  writers.scatter(axis, positions, numbers, {.skip_negative = true, .name = name});
  const Value writer = writers.load();
  return {where(at_positions(writer) == numbers, at_positions(gradient), 0),
          where(writer >= 0, 0, gradient)};
}

}  // namespace tilewright::gradients
