#include "targets/common/exprs.h"

#include <algorithm>
#include <cctype>
#include <cmath>

#include "base/check.h"
#include "targets/common/source.h"

namespace tilewright::targets {

using namespace plan;
using ir::Op;

namespace {

/// The most terms that a lane adds up plainly. Longer sums go in blocks of this size.
constexpr int kPlainSumTerms = 32;

std::string variable(ExprId id) { return text("v{}", id); }
std::string_view spell(DType dtype) { return info(dtype).prelude_name; }

}  // namespace

ExprWriter::ExprWriter(const Plan& plan, const Nest& nest, Vectors vectors, Writer& out)
    : plan_(plan),
      nest_(nest),
      exprs_(nest.exprs),
      vectors_(std::move(vectors)),
      out_(out),
      scopes_(1),
      is_operand_(exprs_.size()) {
  for (const Expr& expr : exprs_) {
    for (const ExprId arg : expr.args) is_operand_[arg] = true;
  }
}

void ExprWriter::enter(const std::string& header, AxisSet axes) {
  out_.open("{}", header);
  scopes_.push_back(scopes_.back());
  locate(axes);
}

void ExprWriter::leave() {
  out_.close();
  scopes_.pop_back();
}

void ExprWriter::leave_to(int outer_depth) {
  while (depth() > outer_depth) leave();
}

void ExprWriter::declare_lanes(const std::string& end) {
  // Tiles are whole numbers of vectors, so the only short step is at the end of the axis.
  const auto tail = (vectors_.axis.extent % vectors_.lanes).constant();
  if (tail == 0) return out_.line("const Lanes<{}> lanes;", vectors_.lanes);
  out_.line("const Lanes<{}, {}> lanes{{} - {}};", vectors_.lanes,
            tail ? to_text(*tail) : "kAnyTail", end, vectors_.axis.symbol);
}

std::vector<bool> ExprWriter::needed_for(const std::vector<ExprId>& goals) const {
  const std::set<ExprId>& defined = scopes_.back().defined;
  std::vector<bool> needed =
      nest_.needed_for(goals, [&](ExprId id) { return defined.contains(id) || saved(id); });
  for (const ExprId id : defined) needed[id] = false;
  return needed;
}

void ExprWriter::define(const std::vector<ExprId>& goals) {
  Scope& scope = scopes_.back();
  const std::vector<bool> needed = needed_for(goals);
  for (ExprId id = 0; id < count(needed); ++id) {
    const Expr& expr = exprs_[id];
    if (!needed[id] || (expr.axes & ~scope.axes) != 0) continue;
    const auto source = saved(id);
    const auto is_defined = [&](ExprId arg) { return scope.defined.contains(arg); };
    if (!source && (expr.op == Op::Reduce || !std::ranges::all_of(expr.args, is_defined))) continue;
    out_.line("const {} v{} = {};", type_of(id), id, source ? *source : expression(id));
    scope.defined.insert(id);
    if (!source) computed(id);
  }
}

std::vector<int> ExprWriter::outputs_with(bool per_point) const {
  std::vector<int> outputs;
  for (int i = 0; i < count(nest_.outputs); ++i) {
    if (nest_.is_per_point(nest_.outputs[i]) == per_point) outputs.push_back(i);
  }
  return outputs;
}

std::vector<ExprId> ExprWriter::values_of(const std::vector<int>& outputs) const {
  std::vector<ExprId> values;
  for (const int i : outputs) values.push_back(nest_.outputs[i].value);
  return values;
}

std::string ExprWriter::accumulator_type(ExprId id, const Index& operands) const {
  const Op combine = std::get<ir::Reduce>(exprs_[id].attributes).combine;
  if (combine == Op::Add && is(exprs_[id].dtype, kFloats) &&
      !provably_at_most(operands, kPlainSumTerms))
    return text("LongSum<{}, {}>", type_of(id), kPlainSumTerms);
  return text("Fold<{}, {}>", combiner_name(combine), type_of(id));
}

void ExprWriter::accumulate(ExprId id, const std::string& accumulator) {
  const Axis& axis = vectors_.axis;
  const ExprId operand = exprs_[id].args[0];
  if (axis.bit() == nest_.reduced_axis() && axis.extent % vectors_.lanes != 0)
    return out_.line("{}.add(lanes.fill(v{}, {}.kIdentity));", accumulator, operand, accumulator);
  out_.line("{}.add(v{});", accumulator, operand);
}

std::string ExprWriter::factor(const Product::Factor& operand, const Axis& lines,
                               const std::string& first) const {
  const auto& [buffer, address] = operand.access;
  const Index stride = slope(address, lines.symbol);
  return text("Factor<{}>{{} + {} * ({}), {}, {}}", spell(plan_.buffers.at(buffer).dtype),
              pointer_to(plan_, buffer, substitute(address, lines.symbol, 0)), first, stride,
              stride, operand.depth[0].stride);
}

std::string ExprWriter::type_of(ExprId id) const {
  const DType dtype = exprs_[id].dtype;
  return text("Vec<{}, {}>", spell(dtype == DType::Bool ? vectors_.mask : computed_as(dtype)),
              vectors_.lanes);
}

std::string ExprWriter::as_mask(const std::string& mask, int bytes) const {
  return bytes == bytes_of(vectors_.mask) ? mask
                                          : text("convert<{}>({})", spell(vectors_.mask), mask);
}

std::string ExprWriter::load_adjacent(const std::string& pointer, DType dtype) const {
  const std::string call = text("load({}, lanes)", pointer);
  return dtype == DType::Bool ? as_mask(call, 1) : call;
}

std::string ExprWriter::load(ir::BufferId buffer, const Index& address) const {
  const DType dtype = plan_.buffers.at(buffer).dtype;
  const Index stride = slope(address, vectors_.axis.symbol);
  if (stride == 1) return load_adjacent(pointer_to(plan_, buffer, address), dtype);
  const std::string call =
      stride == 0 ? text("load_one<{}>({})", vectors_.lanes, pointer_to(plan_, buffer, address))
                  : text("gather({}, {}, lanes)", pointer_to(plan_, buffer, address), stride);
  return dtype == DType::Bool ? as_mask(call, 1) : call;
}

std::string ExprWriter::store(const Output& output, ExprId value, const Index& stream) const {
  const std::string to = pointer_to(plan_, output.buffer, output.address);
  const Index stride = slope(output.address, vectors_.axis.symbol);
  if (stride == 0) return text("store_one({}, v{});", to, value);
  if (stride != 1) return text("scatter({}, {}, v{}, lanes);", to, stride, value);
  if (stream == 0) return text("store({}, v{}, lanes);", to, value);
  return text("stream({}, v{}, lanes, {});", to, value, stream == 1 ? "true" : "is_large");
}

std::string ExprWriter::expression(ExprId id) const {
  const Expr& expr = exprs_[id];
  switch (expr.op) {
    case Op::Constant: {
      const auto& value = std::get<Scalar>(expr.attributes);
      return literal(expr.dtype == DType::Bool
                         ? Scalar::from_integer(vectors_.mask, -value.integer())
                         : value);
    }
    case Op::Iota: return iota(id);
    case Op::Load: return load(expr.buffer(), expr.address);
    case Op::Cast: return cast(id);
    default: break;
  }
  const std::string result = primitive(expr);
  if (info(expr.op).signature == ir::Signature::Compare) {
    const DType compared = exprs_[expr.args[0]].dtype;
    return as_mask(result,
                   bytes_of(compared == DType::Bool ? vectors_.mask : computed_as(compared)));
  }
  const bool rounds = is_half(expr.dtype) && !info(expr.op).closed && is_operand_[id];
  return rounds ? text("round_to<{}>({})", spell(expr.dtype), result) : result;
}

std::optional<std::string> ExprWriter::clamp_to_constant(const Expr& expr) const {
  if ((expr.op != Op::Maximum && expr.op != Op::Minimum) || !is(expr.dtype, kFloats))
    return std::nullopt;
  const auto* const constant = std::get_if<Scalar>(&exprs_[expr.args[1]].attributes);
  if (constant == nullptr || std::isnan(constant->real()) ||
      (constant->real() == 0 && std::signbit(constant->real())))
    return std::nullopt;
  const std::string operands = join(expr.args, ", ", variable);
  if (expr.op == Op::Minimum) return text("at_most({})", operands);
  // at_least may let -0 through, and adding +0 makes that +0.
  return constant->real() == 0 ? text("at_least({}) + v{}", operands, expr.args[1])
                               : text("at_least({})", operands);
}

std::string ExprWriter::primitive(const Expr& expr) const {
  if (const auto clamp = clamp_to_constant(expr)) return *clamp;
  const ir::OpInfo& row = info(expr.op);
  const std::string_view name = row.spelling.empty() ? row.name : row.spelling;
  if (std::isalpha(name[0]) != 0) return text("{}({})", name, join(expr.args, ", ", variable));
  return row.arity == 1 ? text("{}v{}", name, expr.args[0])
                        : text("v{} {} v{}", expr.args[0], name, expr.args[1]);
}

std::string ExprWriter::iota(ExprId id) const {
  const Expr& expr = exprs_[id];
  std::string first = text("{}({})", spell(expr.dtype), expr.address);
  const Index step = slope(expr.address, vectors_.axis.symbol);
  if (step == 0) return first;
  return text("{}::iota(){} + {}", type_of(id),
              step == 1 ? "" : text(" * {}({})", spell(expr.dtype), step), first);
}

std::string ExprWriter::cast(ExprId id) const {
  static constexpr std::string_view kModes[] = {"",
                                                "",
                                                ", Rounding::NearestAway",
                                                ", Rounding::Floor",
                                                ", Rounding::Ceil",
                                                ", Rounding::Trunc",
                                                ", Rounding::Odd"};
  const Expr& expr = exprs_[id];
  const auto [mode, overflow] = std::get<ir::Cast>(expr.attributes);
  const DType from = exprs_[expr.args[0]].dtype;
  const DType to = expr.dtype;
  std::string x = variable(expr.args[0]);
  if (from == DType::Bool) return text("select({}, {}(1), {}(0))", x, type_of(id), type_of(id));
  if (!is(to, kFloats)) {
    const std::string_view function = !is(from, kFloats)               ? "convert"
                                      : overflow == Overflow::Saturate ? "saturate_to"
                                                                       : "wrap_to";
    return text("{}<{}>({})", function, spell(to), x);
  }
  const bool store_rounds = mode == CastMode::None && !is_operand_[id];
  if (computed_as(from) == computed_as(to) && (!is_half(to) || store_rounds)) return x;
  return text("to_float<{}{}>({})", spell(to), kModes[static_cast<int>(mode)], x);
}

}  // namespace tilewright::targets
