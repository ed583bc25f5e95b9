// Turns a nest's expressions into the calls of one tile.
#include <algorithm>
#include <utility>
#include "targets/ascendc/primitives.h"

#include "base/check.h"
#include "targets/common/source.h"

namespace tilewright::ascendc {
namespace {

using namespace plan;
using ir::Op;
using Kind = TileOp::Kind;

bool is_supported(DType dtype) {
  return dtype != DType::Float64 && dtype != DType::UInt32 && dtype != DType::UInt64;
}

const char* api_of(Op combine) {
  return combine == Op::Add       ? "Add"
         : combine == Op::Mul     ? "Mul"
         : combine == Op::Maximum ? "Max"
                                  : "Min";
}

class Lowering {
 public:
  Lowering(const Plan& plan, const Nest& nest, const Geometry& geometry, bool sweeps,
           std::vector<Index>& limits)
      : plan_(plan),
        nest_(nest),
        geometry_(geometry),
        sweeps_(sweeps),
        limits_(limits),
        calls_(geometry) {}

  TileProgram run() {
    for (const Expr& expr : nest_.exprs) {
      const bool is_scalar = expr.op == Op::Constant || expr.op == Op::Load;
      if (!is_supported(expr.dtype) && !is_scalar)
        refuse(expr, text("the vector unit has no {}", expr.dtype));
    }
    for (int stage = 1; sweeps_ && stage <= nest_.stages(); ++stage) reduce_in_sweep(stage);
    std::vector<const Output*> along;
    std::vector<const Output*> across;
    for (const Output& output : nest_.outputs)
      ((axes_in(output.address) & geometry_.reduced) != 0 ? along : across).push_back(&output);
    std::vector<ExprId> swept;
    for (const Output* output : along) swept.push_back(output->value);
    if (sweeps_ && !along.empty()) begin_sweep(swept);
    for (const Output* output : along) store(*output, geometry_.all());
    if (sweeps_ && !along.empty()) end_sweep();
    for (const Output* output : across) store(*output, geometry_.all() & ~geometry_.reduced);
    return std::move(calls_.program);
  }

 private:
  [[noreturn]] void refuse(const Expr& expr, const std::string& reason) const {
    const auto located =
        std::ranges::find_if(nest_.exprs, [](const Expr& one) { return one.where.line != 0; });
    throw UserError(
        expr.where.line != 0 || located == nest_.exprs.end() ? expr.where : located->where,
        text("{}: the ascendc target cannot express it: {}", expr.op, reason));
  }
  [[nodiscard]] bool is_swept(ExprId id) const {
    return (nest_.exprs[id].axes & geometry_.reduced) != 0;
  }

  /// Starts a section that loops along the reduced axis. The parts of `wanted` that do not vary
  /// along that axis are computed first, and `prepare` runs, both outside the loop.
  void begin_sweep(
      const std::vector<ExprId>& wanted, const std::function<void()>& prepare = [] {}) {
    std::vector<bool> is_needed(nest_.exprs.size());
    for (const ExprId id : wanted) is_needed[id] = true;
    for (ExprId id = count(nest_.exprs) - 1; id >= 0; --id) {
      if (!is_needed[id]) continue;
      if (!is_swept(id)) value(id);
      for (const ExprId arg : nest_.exprs[id].args) is_needed[arg] = is_needed[arg] || is_swept(id);
    }
    prepare();
    calls_.begin_section(true);
  }

  void end_sweep() {
    std::erase_if(values_, [&](const auto& known) { return is_swept(known.first); });
    calls_.begin_section(false);
  }

  void reduce_in_sweep(int stage) {
    struct Running {
      ExprId expr;
      Op combine;
      std::vector<Id> totals;
    };
    std::vector<Running> all;
    std::vector<ExprId> operands;
    for (ExprId id = 0; id < count(nest_.exprs); ++id) {
      const Expr& expr = nest_.exprs[id];
      if (expr.op != Op::Reduce || expr.stage != stage) continue;
      all.push_back({id, std::get<ir::Reduce>(expr.attributes).combine, {}});
      operands.push_back(expr.args[0]);
    }
    const AxisSet rows = geometry_.all() & ~geometry_.reduced;
    begin_sweep(operands, [&] {
      for (Running& one : all) {
        // Floats are summed in two levels, a recent sum and a total, which keeps the rounding error
        // of a long row small.
        const Expr& expr = nest_.exprs[one.expr];
        const int levels = one.combine == Op::Add && is(expr.dtype, kFloats) ? 2 : 1;
        while (count(one.totals) < levels)
          one.totals.push_back(calls_.broadcast(identity(expr), rows));
      }
    });
    for (const Running& one : all) {
      const Id part = reduce(nest_.exprs[one.expr]);
      const bool has_levels = one.totals.size() == 2;
      calls_.add({Kind::Update,
                  calls_[part].dtype,
                  rows,
                  {one.totals[0], one.totals.back(), part},
                  has_levels ? "AddInLevels" : api_of(one.combine),
                  has_levels ? "step" : ""});
    }
    end_sweep();
    for (const Running& one : all) {
      values_[one.expr] = finished(
          nest_.exprs[one.expr],
          one.totals.size() == 2 ? calls_.plus(one.totals[0], one.totals[1]) : one.totals[0]);
    }
  }

  Id identity(const Expr& expr) {
    const DType dtype = expr.dtype == DType::Int64 ? DType::Int32 : expr.dtype;
    return constant(ir::identity_of(std::get<ir::Reduce>(expr.attributes).combine, dtype));
  }

  Id finished(const Expr& expr, Id result) {
    const Op combine = std::get<ir::Reduce>(expr.attributes).combine;
    return is(expr.dtype, kIntegers) && (combine == Op::Add || combine == Op::Mul)
               ? wrap(calls_, result, expr.dtype)
               : result;
  }

  Id reduce(const Expr& expr) {
    if (expr.dtype == DType::Int64)
      refuse(expr, "the vector unit has no INT64 arithmetic; cast to INT32");
    const Op combine = std::get<ir::Reduce>(expr.attributes).combine;
    Id x = calls_.broadcast(value(expr.args[0]), geometry_.all());
    calls_.line = expr.where.line;
    const bool has_instruction =
        geometry_.reduces_last() && calls_.is_float(x) && combine != Op::Mul;
    if (!has_instruction || !provably_at_most(nest_.reduced->capacity, kRepeatLanes))
      x = calls_.copy(x);
    const char* const api = has_instruction            ? "ReduceRows"
                            : geometry_.reduces_last() ? "GatherRows"
                                                       : "ReduceColumns";
    const AxisSet rows = geometry_.all() & ~geometry_.reduced;
    std::vector args{x, identity(expr)};
    if (geometry_.reduces_last() && !has_instruction)
      args.insert(args.begin() + 1, calls_.spare(rows, DType::Int64));
    return calls_.add({.kind = Kind::Reduce,
                       .dtype = calls_[x].dtype,
                       .axes = rows,
                       .args = args,
                       .text = text("{}<By{}>", api, api_of(combine)),
                       .works_in_place = false});
  }

  Id constant(const Scalar& value) {
    return calls_.constant(
        value.cast(is(value.dtype(), kIntegers) ? DType::Int32 : DType::Float32));
  }

  Id scalar(DType dtype, const Index& index) {
    if (const auto known = index.constant()) return constant(Scalar::from_integer(dtype, *known));
    return calls_.add({.kind = Kind::Expression,
                       .dtype = DType::Int32,
                       .text = text("int32_t({}({}))", type_name(dtype), index)});
  }

  /// The expression as an Index, if it is an INT64 computed only from positions, sizes and
  /// constants.
  [[nodiscard]] std::optional<Index> as_index(const Expr& expr) const {
    if (expr.dtype != DType::Int64) return std::nullopt;
    if (expr.op == Op::Iota) return expr.address;
    if (expr.op == Op::Constant)
      return static_cast<std::int64_t>(std::get<Scalar>(expr.attributes).integer());
    if (expr.op != Op::Add && expr.op != Op::Sub && expr.op != Op::Mul) return std::nullopt;
    const auto a = as_index(nest_.exprs[expr.args[0]]);
    const auto b = a ? as_index(nest_.exprs[expr.args[1]]) : std::nullopt;
    if (!b || (expr.op == Op::Mul && axes_in(*a) != 0 && axes_in(*b) != 0)) return std::nullopt;
    return expr.op == Op::Add ? *a + *b : expr.op == Op::Sub ? *a - *b : *a * *b;
  }

  /// Adds a launch-time check that `index` fits 32 bits throughout the nest. With `from_origin`,
  /// checks only how far it moves from its value at the nest's origin.
  void require_32_bits(const Expr& expr, const Index& index, bool from_origin) {
    const auto size_of = [](const Index& value) { return max(value, -value); };
    Index first = index;
    Index reach;
    for (const std::vector<Axis>* axes : {&geometry_.loops, &geometry_.box}) {
      for (const Axis& axis : *axes) {
        first = substitute(first, axis.symbol, 0);
        reach = reach + size_of(slope(index, axis.symbol)) * axis.capacity;
      }
    }
    reach = from_origin ? 2 * reach : reach + size_of(first);
    if (!is_known_at_launch(reach)) refuse(expr, "it is an INT64 that may not fit 32 bits");
    limits_.push_back(reach);
  }

  /// Compares two INT64 indices in 32 bits. Only the sign of their difference matters, so a large
  /// difference at the tile's origin can be clamped.
  std::optional<Id> compare_indices(const Expr& expr) {
    constexpr std::int64_t kFar = 1 << 30;
    const auto a = as_index(nest_.exprs[expr.args[0]]);
    const auto b = a ? as_index(nest_.exprs[expr.args[1]]) : std::nullopt;
    if (!b) return std::nullopt;
    require_32_bits(expr, *a - *b, true);
    const Id difference = positions(DType::Int32, *a - *b, min(max(*a - *b, -kFar), kFar));
    return apply_primitive(calls_, expr.op, expr.dtype, {difference, calls_.integer(0)});
  }

  /// The value of `index` at every element of a tile, given its value at the tile's origin.
  Id positions(DType dtype, const Index& index, const Index& at_origin) {
    Id sum = scalar(dtype, at_origin);
    for (const Axis& axis : geometry_.box) {
      const Index step = slope(index, axis.symbol);
      if (step == 0) continue;
      const Id counting =
          calls_.add({Kind::Call, DType::Int32, axis.bit(), {calls_.integer(0)}, "CreateVecIndex"});
      sum = calls_.plus(sum, step == 1 ? counting : calls_.times(counting, scalar(dtype, step)));
    }
    return calls_[sum].is_scalar() ? sum : wrap(calls_, sum, dtype);
  }

  /// Casts an index that is constant over the tile, such as a size or a loop counter, in scalar
  /// code. That works even if it does not fit 32 bits.
  std::optional<Id> scalar_cast(const Expr& expr) {
    const Expr& source = nest_.exprs[expr.args[0]];
    const auto how = std::get<ir::Cast>(expr.attributes);
    const auto index = as_index(source);
    if (!index || (source.axes & geometry_.all()) != 0) return std::nullopt;
    if (is(expr.dtype, kIntegers)) return scalar(expr.dtype, *index);
    if (expr.dtype == DType::Float32 && how.mode != CastMode::None) return std::nullopt;
    const Id real =
        calls_.add({.kind = Kind::Expression,
                    .dtype = DType::Float32,
                    .text = text("{}({})", is_half(expr.dtype) ? "ToOddFloat" : "float", *index)});
    return apply_cast(calls_, real, DType::Float32, expr.dtype, how);
  }

  Id load(const Expr& expr) {
    const AxisSet axes = expr.axes & geometry_.all();
    const DType stored = expr.dtype == DType::Bool ? DType::UInt8 : expr.dtype;
    const bool is_gathered = expr.op == Op::Gather;
    const bool is_strided = !is_gathered && !has_contiguous_rows(geometry_, expr.address, axes);
    if (is_strided && expr.dtype == DType::Int64)
      refuse(expr, "it is an INT64 tensor that is not contiguous");
    Id x = calls_.add({.kind = Kind::Load,
                       .dtype = stored,
                       .axes = axes,
                       .is_strided = is_strided,
                       .is_gathered = is_gathered,
                       .access = {expr.buffer(), expr.address}});
    if (is_strided)
      x = calls_.add({.kind = Kind::Call,
                      .dtype = stored,
                      .axes = axes,
                      .args = {x, calls_.spare(axes)},
                      .text = "Pack",
                      .works_in_place = false});
    const Id wide = widen(calls_, x, expr.dtype);
    // The load buffer is freed at the end of its section, so copy a value that later sections may
    // need.
    return sweeps_ && wide == x && (axes & geometry_.reduced) == 0 ? calls_.copy(x) : wide;
  }

  void store(const Output& output, AxisSet axes) {
    const Expr& expr = nest_.exprs[output.value];
    const DType dtype = plan_.buffers.at(output.buffer).dtype;
    Id x = value(output.value);
    const bool is_strided = !has_contiguous_rows(geometry_, output.address, axes);
    if (calls_[x].dtype == DType::Int64 && calls_[x].axes != axes)
      refuse(expr, "it is an INT64 tensor that is broadcast");
    if (is_strided && dtype == DType::Int64)
      refuse(expr, "it goes to an INT64 tensor that is not contiguous");
    x = calls_.broadcast(x, axes);
    // A strided store first fills a block with each element, which needs elements of 2 or 4 bytes.
    // So one-byte values stay INT32, and the store takes the first byte of each.
    x = !is_strided || bytes_of(dtype) > 1 ? narrow(calls_, x, dtype)
        : calls_.is_float(x)               ? calls_.cast(x, DType::Int32, CastMode::Rint)
                                           : x;
    calls_.add({.kind = Kind::Store,
                .dtype = calls_[x].dtype,
                .axes = axes,
                .args = {x},
                .is_strided = is_strided,
                .access = {output.buffer, output.address}});
  }

  Id value(ExprId id) {
    if (const auto known = values_.find(id); known != values_.end()) return known->second;
    const Id result = compute(nest_.exprs[id]);
    return values_[id] = result;
  }

  Id compute(const Expr& expr) {
    if (!is_supported(expr.dtype)) refuse(expr, text("the vector unit has no {}", expr.dtype));
    if (const auto index = as_index(expr)) {
      if (!std::in_range<std::int32_t>(index->constant().value_or(0)))
        refuse(expr, "it is an INT64 that does not fit 32 bits");
      if (!index->constant()) require_32_bits(expr, *index, false);
      return positions(DType::Int32, *index, *index);
    }
    if (info(expr.op).signature == ir::Signature::Compare) {
      if (const auto direct = compare_indices(expr)) return *direct;
    }
    switch (expr.op) {
      case Op::Constant: return constant(std::get<Scalar>(expr.attributes));
      case Op::Iota: return positions(expr.dtype, expr.address, expr.address);
      case Op::Gather:
      case Op::Load: return load(expr);
      case Op::Reduce: return finished(expr, reduce(expr));
      default: break;
    }
    if (const auto direct = expr.op == Op::Cast ? scalar_cast(expr) : std::nullopt) return *direct;
    std::vector<Id> args;
    for (const ExprId arg : expr.args) args.push_back(value(arg));
    calls_.line = expr.where.line;
    if (expr.op == Op::Cast)
      return apply_cast(calls_, args[0], nest_.exprs[expr.args[0]].dtype, expr.dtype,
                        std::get<ir::Cast>(expr.attributes));
    if (const auto result = apply_primitive(calls_, expr.op, expr.dtype, args)) return *result;
    refuse(expr, nest_.exprs[expr.args.back()].dtype == DType::Int64
                     ? "it has only simple INT64 arithmetic, with no broadcasting; cast to INT32"
                     : "the vector unit has no such call");
  }

  const Plan& plan_;
  const Nest& nest_;
  const Geometry& geometry_;
  bool sweeps_;
  std::vector<Index>& limits_;
  Calls calls_;
  std::map<ExprId, Id> values_;
};

}  // namespace

TileProgram lower_tile(const Plan& plan, const Nest& nest, const Geometry& geometry, bool sweeps,
                       std::vector<Index>& limits) {
  return Lowering(plan, nest, geometry, sweeps, limits).run();
}

}  // namespace tilewright::ascendc
