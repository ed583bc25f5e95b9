// Turns a nest's terms into the calls of one tile.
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
    for (const Term& term : nest_.terms) {
      if (term.op == Op::Matmul) refuse(term, "it runs on the cube unit");
      const bool is_scalar = term.op == Op::Constant || term.op == Op::Load;
      if (!is_supported(term.dtype) && !is_scalar)
        refuse(term, text("the vector unit has no {}", term.dtype));
    }
    for (int stage = 1; sweeps_ && stage <= nest_.stages(); ++stage) reduce_in_sweep(stage);
    std::vector<const Output*> along;
    std::vector<const Output*> across;
    for (const Output& output : nest_.outputs)
      ((axes_in(output.address) & geometry_.reduced) != 0 ? along : across).push_back(&output);
    std::vector<TermId> swept;
    for (const Output* output : along) swept.push_back(output->value);
    if (sweeps_ && !along.empty()) begin_sweep(swept);
    for (const Output* output : along) store(*output, geometry_.all());
    if (sweeps_ && !along.empty()) end_sweep();
    for (const Output* output : across) store(*output, geometry_.all() & ~geometry_.reduced);
    return std::move(calls_.program);
  }

 private:
  [[noreturn]] void refuse(const Term& term, const std::string& reason) const {
    const auto located =
        std::ranges::find_if(nest_.terms, [](const Term& one) { return one.where.line != 0; });
    throw UserError(
        term.where.line != 0 || located == nest_.terms.end() ? term.where : located->where,
        text("{}: the ascendc target cannot express it: {}", term.op, reason));
  }
  [[nodiscard]] bool is_swept(TermId id) const {
    return (nest_.terms[id].axes & geometry_.reduced) != 0;
  }

  /// What does not vary along the reduced axis is computed before the sweep.
  void begin_sweep(
      const std::vector<TermId>& wanted, const std::function<void()>& prepare = [] {}) {
    std::vector<bool> is_needed(nest_.terms.size());
    for (const TermId id : wanted) is_needed[id] = true;
    for (TermId id = count(nest_.terms) - 1; id >= 0; --id) {
      if (!is_needed[id]) continue;
      if (!is_swept(id)) value(id);
      for (const TermId arg : nest_.terms[id].args) is_needed[arg] = is_needed[arg] || is_swept(id);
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
      TermId term;
      Op combine;
      std::vector<Id> totals;
    };
    std::vector<Running> all;
    std::vector<TermId> operands;
    for (TermId id = 0; id < count(nest_.terms); ++id) {
      const Term& term = nest_.terms[id];
      if (term.op != Op::Reduce || term.stage != stage) continue;
      all.push_back({id, std::get<ir::Reduce>(term.attributes).combine, {}});
      operands.push_back(term.args[0]);
    }
    const AxisSet rows = geometry_.all() & ~geometry_.reduced;
    begin_sweep(operands, [&] {
      for (Running& one : all) {
        // A sum of floats has two levels, which keeps its error small however long the row.
        const Term& term = nest_.terms[one.term];
        const int levels = one.combine == Op::Add && is(term.dtype, kFloats) ? 2 : 1;
        while (count(one.totals) < levels)
          one.totals.push_back(calls_.spread(identity(term), rows));
      }
    });
    for (const Running& one : all) {
      const Id part = reduce(nest_.terms[one.term]);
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
      values_[one.term] = finished(
          nest_.terms[one.term],
          one.totals.size() == 2 ? calls_.plus(one.totals[0], one.totals[1]) : one.totals[0]);
    }
  }

  Id identity(const Term& term) {
    const DType dtype = term.dtype == DType::Int64 ? DType::Int32 : term.dtype;
    return constant(ir::identity_of(std::get<ir::Reduce>(term.attributes).combine, dtype));
  }

  Id finished(const Term& term, Id result) {
    const Op combine = std::get<ir::Reduce>(term.attributes).combine;
    return is(term.dtype, kIntegers) && (combine == Op::Add || combine == Op::Mul)
               ? wrap(calls_, result, term.dtype)
               : result;
  }

  Id reduce(const Term& term) {
    if (term.dtype == DType::Int64)
      refuse(term, "the vector unit has no INT64 arithmetic; cast to INT32");
    const Op combine = std::get<ir::Reduce>(term.attributes).combine;
    Id x = calls_.spread(value(term.args[0]), geometry_.all());
    calls_.line = term.where.line;
    const bool has_instruction =
        geometry_.reduces_last() && calls_.is_float(x) && combine != Op::Mul;
    if (!has_instruction || !provably_at_most(nest_.reduced->capacity, kRepeatLanes))
      x = calls_.copy(x);
    const char* const api = has_instruction            ? "ReduceRows"
                            : geometry_.reduces_last() ? "GatherRows"
                                                       : "ReduceColumns";
    const AxisSet rows = geometry_.all() & ~geometry_.reduced;
    std::vector args{x, identity(term)};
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

  /// An INT64 that is made of positions and sizes alone, as one expression.
  [[nodiscard]] std::optional<Index> as_index(const Term& term) const {
    if (term.dtype != DType::Int64) return std::nullopt;
    if (term.op == Op::Iota) return term.address;
    if (term.op == Op::Constant)
      return static_cast<std::int64_t>(std::get<Scalar>(term.attributes).integer());
    if (term.op != Op::Add && term.op != Op::Sub && term.op != Op::Mul) return std::nullopt;
    const auto a = as_index(nest_.terms[term.args[0]]);
    const auto b = a ? as_index(nest_.terms[term.args[1]]) : std::nullopt;
    if (!b || (term.op == Op::Mul && axes_in(*a) != 0 && axes_in(*b) != 0)) return std::nullopt;
    return term.op == Op::Add ? *a + *b : term.op == Op::Sub ? *a - *b : *a * *b;
  }

  /// Requires that the index, or with `from_origin` its change across the nest, is small.
  void limit(const Term& term, const Index& index, bool from_origin) {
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
    if (!is_known_at_launch(reach)) refuse(term, "it is an INT64 that may not fit 32 bits");
    limits_.push_back(reach);
  }

  /// Only the sign of the difference matters, so a large offset can be clamped.
  std::optional<Id> compare_indices(const Term& term) {
    constexpr std::int64_t kFar = 1 << 30;
    const auto a = as_index(nest_.terms[term.args[0]]);
    const auto b = a ? as_index(nest_.terms[term.args[1]]) : std::nullopt;
    if (!b) return std::nullopt;
    limit(term, *a - *b, true);
    const Id difference = positions(DType::Int32, *a - *b, min(max(*a - *b, -kFar), kFar));
    return apply_primitive(calls_, term.op, term.dtype, {difference, calls_.integer(0)});
  }

  /// The index throughout a tile, given its value at the tile's origin.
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

  /// A size, or a loop's counter, becomes a float in scalar code, however large it is.
  std::optional<Id> scalar_cast(const Term& term) {
    const Term& source = nest_.terms[term.args[0]];
    const auto how = std::get<ir::Cast>(term.attributes);
    const auto index = as_index(source);
    if (!index || (source.axes & geometry_.all()) != 0) return std::nullopt;
    if (is(term.dtype, kIntegers)) return scalar(term.dtype, *index);
    if (term.dtype == DType::Float32 && how.mode != CastMode::None) return std::nullopt;
    const Id real =
        calls_.add({.kind = Kind::Expression,
                    .dtype = DType::Float32,
                    .text = text("{}({})", is_half(term.dtype) ? "ToOddFloat" : "float", *index)});
    return apply_cast(calls_, real, DType::Float32, term.dtype, how);
  }

  Id load(const Term& term) {
    const AxisSet axes = term.axes & geometry_.all();
    const DType stored = term.dtype == DType::Bool ? DType::UInt8 : term.dtype;
    const bool is_spread = !is_in_runs(geometry_, term.address, axes);
    if (is_spread && term.dtype == DType::Int64)
      refuse(term, "it is an INT64 tensor that is not contiguous");
    Id x = calls_.add({.kind = Kind::Load,
                       .dtype = stored,
                       .axes = axes,
                       .is_spread = is_spread,
                       .access = {term.buffer(), term.address}});
    if (is_spread)
      x = calls_.add({.kind = Kind::Call,
                      .dtype = stored,
                      .axes = axes,
                      .args = {x, calls_.spare(axes)},
                      .text = "Pack",
                      .works_in_place = false});
    const Id wide = widen(calls_, x, term.dtype);
    // What is loaded lasts only for its section.
    return sweeps_ && wide == x && (axes & geometry_.reduced) == 0 ? calls_.copy(x) : wide;
  }

  void store(const Output& output, AxisSet axes) {
    const Term& term = nest_.terms[output.value];
    const DType dtype = plan_.buffers.at(output.buffer).dtype;
    Id x = value(output.value);
    const bool is_spread = !is_in_runs(geometry_, output.address, axes);
    if (calls_[x].dtype == DType::Int64 && calls_[x].axes != axes)
      refuse(term, "it is an INT64 tensor that is broadcast");
    if (is_spread && dtype == DType::Int64)
      refuse(term, "it goes to an INT64 tensor that is not contiguous");
    x = calls_.spread(x, axes);
    // A block is filled with elements of 2 or 4 bytes, and a store takes the first bytes of each.
    x = !is_spread || bytes_of(dtype) > 1 ? narrow(calls_, x, dtype)
        : calls_.is_float(x)              ? calls_.cast(x, DType::Int32, CastMode::Rint)
                                          : x;
    calls_.add({.kind = Kind::Store,
                .dtype = calls_[x].dtype,
                .axes = axes,
                .args = {x},
                .is_spread = is_spread,
                .access = {output.buffer, output.address}});
  }

  Id value(TermId id) {
    if (const auto known = values_.find(id); known != values_.end()) return known->second;
    const Id result = compute(nest_.terms[id]);
    return values_[id] = result;
  }

  Id compute(const Term& term) {
    if (!is_supported(term.dtype)) refuse(term, text("the vector unit has no {}", term.dtype));
    if (const auto index = as_index(term)) {
      if (!std::in_range<std::int32_t>(index->constant().value_or(0)))
        refuse(term, "it is an INT64 that does not fit 32 bits");
      if (!index->constant()) limit(term, *index, false);
      return positions(DType::Int32, *index, *index);
    }
    if (info(term.op).signature == ir::Signature::Compare) {
      if (const auto direct = compare_indices(term)) return *direct;
    }
    switch (term.op) {
      case Op::Constant: return constant(std::get<Scalar>(term.attributes));
      case Op::Iota: return positions(term.dtype, term.address, term.address);
      case Op::Load: return load(term);
      case Op::Reduce: return finished(term, reduce(term));
      default: break;
    }
    if (const auto direct = term.op == Op::Cast ? scalar_cast(term) : std::nullopt) return *direct;
    std::vector<Id> args;
    for (const TermId arg : term.args) args.push_back(value(arg));
    calls_.line = term.where.line;
    if (term.op == Op::Cast)
      return apply_cast(calls_, args[0], nest_.terms[term.args[0]].dtype, term.dtype,
                        std::get<ir::Cast>(term.attributes));
    if (const auto result = apply_primitive(calls_, term.op, term.dtype, args)) return *result;
    refuse(term, nest_.terms[term.args.back()].dtype == DType::Int64
                     ? "the vector unit has no INT64 arithmetic; cast to INT32"
                     : "the vector unit has no such call");
  }

  const Plan& plan_;
  const Nest& nest_;
  const Geometry& geometry_;
  bool sweeps_;
  std::vector<Index>& limits_;
  Calls calls_;
  std::map<TermId, Id> values_;
};

}  // namespace

TileProgram lower_tile(const Plan& plan, const Nest& nest, const Geometry& geometry, bool sweeps,
                       std::vector<Index>& limits) {
  return Lowering(plan, nest, geometry, sweeps, limits).run();
}

}  // namespace tilewright::ascendc
