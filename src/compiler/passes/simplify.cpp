// The passes that are local rules over one node and its operands.
#include <algorithm>
#include <cmath>
#include <limits>

#include "base/check.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/rewrite.h"

namespace tilewright::passes {

using namespace ir;

namespace {

using Replacement = std::optional<ValueId>;

ValueId splat(Rewriter& edit, const Type& type, double value) {
  return edit.add(Op::Constant, type, {}, Scalar::from_real(type.dtype, value));
}

/// An axis of size 1 may be dropped and added again, as a reshape does with a batch of one.
bool keeps_every_axis_in_place(const Node& arrange) {
  const std::vector<int>& sources = arrange.get<Arrange>().sources;
  for (int axis = 0; axis < count(sources); ++axis) {
    const bool is_new_unit = sources[axis] == kNoAxis && arrange.type.dims[axis] == Dim::full(1);
    if (sources[axis] != axis && !is_new_unit) return false;
  }
  return true;
}

/// x / 2^k  ->  x * 2^-k, where both constants are numbers of the dtype.
Replacement multiply_by_reciprocal(const Node& node, double divisor, Rewriter& edit) {
  int exponent = 0;
  const double inverse = 1 / divisor;
  const bool exact = std::abs(std::frexp(divisor, &exponent)) == 0.5 && std::isfinite(inverse) &&
                     Scalar::from_real(node.type.dtype, inverse).real() == inverse;
  if (!exact) return std::nullopt;
  return edit.add(Op::Mul, node.type, {node.args[0], splat(edit, node.type, inverse)});
}

Replacement expand_power(const Node& node, double exponent, Rewriter& edit) {
  if (std::ranges::count(std::array{-1.0, 0.5, 2.0, 3.0}, exponent) == 0) return std::nullopt;
  const Type wide{computed_as(node.type.dtype), node.type.dims};
  const auto convert = [&](ValueId value, const Type& to) {
    return wide == node.type ? value : edit.add(Op::Cast, to, {value}, Cast{});
  };
  const ValueId x = convert(node.args[0], wide);
  if (exponent == -1) return convert(edit.add(Op::Div, wide, {splat(edit, wide, 1), x}), node.type);
  if (exponent == 0.5) {
    // Unlike sqrt, pow takes -0 to +0 and -inf to +inf.
    const ValueId lowest = splat(edit, wide, -std::numeric_limits<double>::infinity());
    const ValueId is_lowest = edit.add(Op::Equal, {DType::Bool, wide.dims}, {x, lowest});
    const ValueId root = edit.add(Op::Select, wide, {is_lowest, x, edit.add(Op::Sqrt, wide, {x})});
    return convert(edit.add(Op::Abs, wide, {root}), node.type);
  }
  const ValueId square = edit.add(Op::Mul, wide, {x, x});
  return convert(exponent == 2 ? square : edit.add(Op::Mul, wide, {square, x}), node.type);
}

}  // namespace

Program fold_constants(Program program) {
  return Rewriter::run(std::move(program), [](const Node& node, Rewriter& edit) -> Replacement {
    const auto constant = [&](const Scalar& value) {
      return edit.add(Op::Constant, node.type, {}, value);
    };
    if (const auto* iota = std::get_if<Iota>(&node.attributes);
        iota != nullptr && iota->axis == kNoAxis) {
      if (const auto start = iota->start.constant())
        return constant(Scalar::from_integer(node.type.dtype, *start));
    }
    // Positions are INT64 at first. As INT32, twice as many fit in a register.
    if (node.op == Op::Cast && node.type.dtype == DType::Int32 &&
        edit.node(node.args[0]).op == Op::Iota &&
        edit.type_of(node.args[0]).dtype == DType::Int64 &&
        edit.node(node.args[0]).get<Iota>().start.constant())
      return edit.add(Op::Iota, node.type, {}, edit.node(node.args[0]).attributes);
    const bool keeps_constants = is_elementwise(node.op) || is_layout(node.op);
    if (!keeps_constants) return std::nullopt;
    std::vector<Scalar> operands;
    for (const ValueId arg : node.args) {
      const auto operand = edit.constant(arg);
      if (!operand) return std::nullopt;
      operands.push_back(*operand);
    }
    if (const auto* cast = std::get_if<Cast>(&node.attributes)) {
      return constant(operands[0].cast(node.type.dtype, cast->mode, cast->overflow));
    }
    return constant(is_primitive(node.op) ? compute(node.op, operands) : operands[0]);
  });
}

Program drop_identities(Program program) {
  return Rewriter::run(std::move(program), [](const Node& node, Rewriter& edit) -> Replacement {
    if (node.args.size() != 1) return std::nullopt;
    const Node operand = edit.node(node.args[0]);
    if (node.op == Op::Cast && operand.op == Op::Cast) {
      const Type source = edit.node(operand.args[0]).type;
      if (source == node.type && holds_all(operand.type.dtype, source.dtype))
        return operand.args[0];
    }
    if (node.op == Op::Reshape && operand.op == Op::Reshape)
      return edit.reshape(operand.args[0], node.type.dims);
    if (node.op == Op::View && operand.op == Op::View) {
      View both = node.get<View>();
      std::ranges::transform(both.offsets, operand.get<View>().offsets, both.offsets.begin(),
                             std::plus());
      const bool is_whole = edit.node(operand.args[0]).type == node.type &&
                            both.offsets == std::vector<Index>(node.type.rank());
      return is_whole ? operand.args[0] : edit.add(Op::View, node.type, operand.args, both);
    }
    const bool in_place =
        (node.op == Op::View && node.get<View>().offsets == std::vector<Index>(node.type.rank())) ||
        (node.op == Op::Arrange && keeps_every_axis_in_place(node));
    return in_place && operand.type == node.type ? Replacement(node.args[0]) : std::nullopt;
  });
}

Program reduce_strength(Program program) {
  return remove_unused(
      Rewriter::run(std::move(program), [](const Node& node, Rewriter& edit) -> Replacement {
        if ((node.op != Op::Div && node.op != Op::Pow) || !is(node.type.dtype, kFloats))
          return std::nullopt;
        const auto constant = edit.constant(node.args[1]);
        if (!constant) return std::nullopt;
        return (node.op == Op::Div ? multiply_by_reciprocal : expand_power)(node, constant->real(),
                                                                            edit);
      }));
}

Program fuse_multiply_add(Program program) {
  const std::vector<int> uses = count_uses(program);
  return remove_unused(
      Rewriter::run(std::move(program), [&](const Node& node, Rewriter& edit) -> Replacement {
        const DType dtype = node.type.dtype;
        if ((node.op != Op::Add && node.op != Op::Sub) || !is(dtype, kFloats) || is_half(dtype))
          return std::nullopt;
        for (const int side : {0, 1}) {
          const Node product = edit.node(node.args[side]);
          if (product.op != Op::Mul || uses[node.args[side]] != 1) continue;
          std::vector args{product.args[0], product.args[1], node.args[1 - side]};
          if (node.op == Op::Sub) {
            ValueId& subtracted = args[side == 0 ? 2 : 0];
            subtracted = edit.add(Op::Neg, node.type, {subtracted});
          }
          return edit.add(Op::MulAdd, node.type, args);
        }
        return std::nullopt;
      }));
}

}  // namespace tilewright::passes
