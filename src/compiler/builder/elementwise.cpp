// `elementwise`: the rules that all element-wise operations share, and those that are compositions.
#include <algorithm>
#include <limits>

#include "compiler/builder/layout.h"
#include "tilewright/ops.h"

namespace tilewright {
namespace {

using ir::Op;
using Values = const std::vector<Value>&;

/// Applies a primitive to operands of one shape.
Value primitive(Op op, Values operands) {
  Draft& draft = Draft::of(operands[0]);
  ir::Type type = draft.type_of(operands.back());
  for (const Value& operand : operands) {
    const Shape valid = operand.valid_shape();
    for (int axis = 0; axis < type.rank(); ++axis)
      type.dims[axis].extent = min(type.dims[axis].extent, valid[axis]);
  }
  if (ir::info(op).signature == ir::Signature::Compare) type.dtype = DType::Bool;
  return draft.add(op, type, operands);
}

template <Op op>
Value directly(Values x) {
  return primitive(op, x);
}
template <Op op>
Value reversed(Values x) {
  return primitive(op, {x[1], x[0]});
}
template <Op op>
Value unless_whole(Values x) {
  return is(x[0].dtype(), kFloats) ? primitive(op, x) : x[0];
}

Value sign(Values x) { return cast(x[0] > 0, x[0].dtype()) - cast(x[0] < 0, x[0].dtype()); }

Value signbit(Values x) {
  return (is(x[0].dtype(), kFloats) ? elementwise("copysign", {1, x[0]}) : x[0]) < 0;
}

Value isfinite(Values x) {
  return is(x[0].dtype(), kFloats) ? abs(x[0]) < std::numeric_limits<double>::infinity()
                                   : x[0] == x[0];
}

Value bitwise_not(Values x) {
  const DType dtype = x[0].dtype();
  const Value ones =
      Draft::of(x[0]).add(Op::Constant, {dtype, {}}, {}, Scalar::from_integer(dtype, -1));
  return elementwise("bitwise_xor", {x[0], ones});
}

Value floor_div(Values x) {
  return is(x[0].dtype(), kFloats) ? primitive(Op::Floor, {x[0] / x[1]})
                                   : primitive(Op::FloorDiv, x);
}

/// The floor of the exact ratio, as in Python: 1 // 0.1 is 9, although 1 / 0.1 rounds to 10.
Value floor_divide(Values x) {
  if (!is(x[0].dtype(), kFloats)) return floor_div(x);
  const Value ratio = x[0] / x[1];
  const Value rest = elementwise("fmod", {x[0], x[1]});
  const Value is_above = elementwise("logical_and", {rest != 0, (x[1] < 0) != (rest < 0)});
  const Value nearly_whole = (x[0] - rest) / x[1] - cast(is_above, ratio.dtype());
  const Value below = elementwise("floor", {nearly_whole});
  const Value whole = where(nearly_whole - below > 0.5, below + 1, below);
  return where(x[1] == 0, ratio,
               where(nearly_whole == 0, elementwise("copysign", {0, ratio}), whole));
}

Value ceil_div(Values x) { return floor_div(x) + cast(x[0] % x[1] != 0, x[0].dtype()); }

/// What happens to the operands' dtypes before an operation applies.
enum class Lift : std::uint8_t {
  None,
  IntegersToFloat,
  ToFloatPower,   ///< Integers become floats if the exponent is one.
  HalvesAndBack,  ///< It computes in FP32, numbers included, and rounds once.
  ToBool,
};

struct Operation {
  std::string_view name;
  int arity;
  Kinds dtypes;
  std::function<Value(Values)> build;
  Lift lift = Lift::None;
};

/// The operations that are not simply the primitive of the same name.
const std::vector<Operation>& compositions() {
  static const std::vector<Operation> rows = {
      {"div", 2, kNumbers, directly<Op::Div>, Lift::IntegersToFloat},
      {"exp2", 1, kNumbers, directly<Op::Exp2>, Lift::IntegersToFloat},
      {"expm1", 1, kNumbers, directly<Op::Expm1>, Lift::IntegersToFloat},
      {"pow", 2, kNumbers, directly<Op::Pow>, Lift::ToFloatPower},
      {"gt", 2, kNumbers, reversed<Op::Less>},
      {"greater", 2, kNumbers, reversed<Op::Less>},
      {"ge", 2, kNumbers, reversed<Op::LessEqual>},
      {"round", 1, kNumbers, unless_whole<Op::Round>},
      {"floor", 1, kNumbers, unless_whole<Op::Floor>},
      {"ceil", 1, kNumbers, unless_whole<Op::Ceil>},
      {"trunc", 1, kNumbers, unless_whole<Op::Trunc>},
      {"floor_div", 2, kNumbers, floor_div},
      {"floor_divide", 2, kNumbers, floor_divide, Lift::HalvesAndBack},
      {"ceil_div", 2, kIntegers, ceil_div},
      {"sign", 1, kNumbers, sign},
      {"signbit", 1, kNumbers, signbit},
      {"isfinite", 1, kAnyKind, isfinite},
      {"isinf", 1, kAnyKind, [](Values x) { return isfinite(x) != (x[0] == x[0]); }},
      {"isnan", 1, kAnyKind, [](Values x) { return x[0] != x[0]; }},
      {"bitwise_not", 1, kIntegers | kBools, bitwise_not},
      {"logical_not", 1, kAnyKind, bitwise_not, Lift::ToBool},
      {"logical_and", 2, kAnyKind, directly<Op::And>, Lift::ToBool},
      {"logical_or", 2, kAnyKind, directly<Op::Or>, Lift::ToBool},
      {"logical_xor", 2, kAnyKind, directly<Op::Xor>, Lift::ToBool},
      {"reciprocal", 1, kFloats, [](Values x) { return 1 / x[0]; }},
      {"relu", 1, kNumbers, [](Values x) { return maximum(x[0], 0); }},
      {"lrelu", 2, kFloats, [](Values x) { return where(x[0] > 0, x[0], x[0] * x[1]); },
       Lift::HalvesAndBack},
      {"clip", 3, kNumbers, [](Values x) { return minimum(maximum(x[0], x[1]), x[2]); }},
      {"expand_exp_dif", 2, kFloats, [](Values x) { return exp(x[0] - x[1]); }},
  };
  return rows;
}

std::optional<Operation> find_operation(std::string_view name) {
  const auto found = std::ranges::find(compositions(), name, &Operation::name);
  if (found != compositions().end()) return *found;
  const ir::OpInfo* row = ir::find_primitive(name);
  // Only the compiler fuses: whether mul_add rounds once or twice depends on the machine.
  if (row == nullptr || row->op == Op::MulAdd) return std::nullopt;
  return Operation{name, row->arity, row->dtypes,
                   [row](Values x) { return primitive(row->op, x); }};
}

std::string_view describe(Kinds kinds) {
  if (kinds == kFloats) return "floats";
  if (kinds == kIntegers) return "integers";
  return kinds == kNumbers ? "numbers" : "integers or BOOL";
}

/// The dtype that the tensors among `operands` share. With none, it is FP32.
DType common_dtype(Draft& draft, const Operation& operation, std::span<const Operand> operands) {
  std::vector<Value> tensors;
  for (const Operand& operand : operands) {
    if (operand.value() != nullptr) tensors.push_back(*operand.value());
  }
  for (const Value& tensor : tensors) {
    const bool is_narrow = is(draft.type_of(tensor).dtype, kNarrow);
    if (is_narrow && operation.name != "where")
      draft.fail(operation.name, "nothing computes in {}; cast it first", tensor.dtype());
    if (!is_narrow && !is(tensor.dtype(), operation.dtypes)) {
      draft.fail(operation.name, "needs {}, but got {}; cast it first", describe(operation.dtypes),
                 draft.describe(tensor));
    }
    if (tensor.dtype() != tensors[0].dtype()) {
      draft.fail(operation.name, "the operands {} and {} differ in dtype; cast one of them",
                 draft.describe(tensors[0]), draft.describe(tensor));
    }
  }
  return tensors.empty() ? DType::Float32 : tensors[0].dtype();
}

/// The float dtype of a power, if one operand is an integer and the other a float.
std::optional<DType> float_power_of_integer(const Operand& base, const Operand& exponent) {
  if (base.value() == nullptr) {
    const bool lifts = Draft::is_real(*base.number()) && is(exponent.value()->dtype(), kIntegers);
    return lifts ? std::optional(DType::Float32) : std::nullopt;
  }
  if (!is(base.value()->dtype(), kIntegers)) return std::nullopt;
  if (exponent.value() == nullptr)
    return Draft::is_real(*exponent.number()) ? std::optional(DType::Float32) : std::nullopt;
  const DType dtype = exponent.value()->dtype();
  return is(dtype, kFloats) ? std::optional(computed_as(dtype)) : std::nullopt;
}

/// The dtype that the operation computes in.
DType working_dtype(Draft& draft, const Operation& operation, std::span<const Operand> operands) {
  if (operation.lift == Lift::ToBool) return DType::Bool;
  if (operation.lift == Lift::ToFloatPower) {
    if (const auto dtype = float_power_of_integer(operands[0], operands[1])) return *dtype;
  }
  const DType dtype = common_dtype(draft, operation, operands);
  if (operation.lift == Lift::IntegersToFloat && !is(dtype, kFloats)) return DType::Float32;
  return operation.lift == Lift::HalvesAndBack ? computed_as(dtype) : dtype;
}

}  // namespace

Value elementwise(std::string_view name, const std::vector<Operand>& operands) {
  const auto first = std::ranges::find_if(operands, &Operand::value);
  if (first == operands.end())
    throw UserError(text("{}: at least one operand must be a tensor", name));
  const Value& anchor = *first->value();
  Draft& draft = Draft::of(anchor);
  const auto operation = find_operation(name);
  if (!operation) draft.fail(name, "there is no element-wise operation of this name");
  if (count(operands) != operation->arity)
    draft.fail(name, "takes {}, but got {}", count_of(operation->arity, "operand"),
               operands.size());

  std::vector<Value> values;
  if (name == "where") {
    if (first != operands.begin())
      draft.fail(name, "the condition must be a BOOL tensor, but it is a number");
    if (anchor.dtype() != DType::Bool)
      draft.fail(name, "the condition must be BOOL, but it is {}", draft.describe(anchor));
    values.push_back(anchor);
  }
  const auto rest = std::span(operands).subspan(values.size());
  const DType dtype = working_dtype(draft, *operation, rest);
  for (const Operand& operand : rest) {
    values.push_back(
        operand.value() != nullptr
            ? cast(*operand.value(), dtype)
            : cast(draft.scalar(name, *operand.number(),
                                operation->lift == Lift::ToBool ? DType::Float64 : dtype),
                   dtype));
  }
  const Value result = operation->build(broadcast(name, values));
  return operation->lift == Lift::HalvesAndBack ? cast(result, anchor.dtype()) : result;
}

}  // namespace tilewright
