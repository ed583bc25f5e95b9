#include "compiler/passes/masks.h"

#include <cmath>
#include <map>
#include <tuple>

#include "base/check.h"
#include "compiler/passes/boxes.h"

namespace tilewright::passes {

using namespace ir;

namespace {

/// Bounds the recursion. In real programs a mask is a few operations away from the positions that
/// it compares, and from the value that it masks.
constexpr int kDeepestSearch = 32;
/// The analysis is valid only if positions do not wrap. It accepts a position that stays below
/// `kSafePosition` when each size is `kUsualLength`. That leaves room in an INT64 for sizes that
/// are thousands of times longer, and for the sums that make a band.
constexpr double kUsualLength = 0x1p20;
constexpr double kSafePosition = 0x1p50;

/// `std::nullopt` is an empty band: the whole box is filler. `Band{}` has no known ends.
using MaybeBand = std::optional<Band>;

/// The intersection of two bands. Outside it, at least one of the two values is filler.
MaybeBand overlap(const MaybeBand& a, const MaybeBand& b) {
  if (!a || !b) return std::nullopt;
  const auto tighter = [](const auto& x, const auto& y, auto choose) {
    return x && y ? choose(*x, *y) : x ? x : y;
  };
  return Band{tighter(a->first, b->first, max), tighter(a->last, b->last, min)};
}

/// The smallest band that holds both bands. Outside it, both values are filler.
MaybeBand hull(const MaybeBand& a, const MaybeBand& b) {
  if (!a || !b) return a ? a : b;
  const auto looser = [](const auto& x, const auto& y, auto choose) {
    return x && y ? std::optional(choose(*x, *y)) : std::nullopt;
  };
  return Band{looser(a->first, b->first, min), looser(a->last, b->last, max)};
}

/// An integer that is `slope` times its position along the axis, plus something in [low, high].
struct Line {
  std::int64_t slope = 0;
  Index low;
  Index high;

  [[nodiscard]] Line times(std::int64_t factor) const {
    return {slope * factor, (factor < 0 ? high : low) * factor, (factor < 0 ? low : high) * factor};
  }
  [[nodiscard]] Line plus(const Line& other) const {
    return {slope + other.slope, low + other.low, high + other.high};
  }
};

/// Where `line <= 0` may hold.
Band where_not_positive(const Line& line) {
  if (line.slope == 1) return {std::nullopt, 1 - line.low};
  return line.slope == -1 ? Band{line.low} : Band{};
}

/// Works back from a value to the comparisons of positions that mask it. At each operation it asks
/// which filler an operand must be for the result to be filler: exp(x) is 0 where x is -inf.
class BandFinder {
 public:
  explicit BandFinder(const Program& program) : program_(program) {
    walk(program.body, [&](const Statement& statement) {
      if (const auto* read = std::get_if<Read>(&statement.kind))
        read_dtypes_.emplace(read->symbol, program.buffers[read->buffer].dtype);
    });
  }

  MaybeBand find(ValueId value, const Box& box, int axis, Filler filler, int depth) {
    if (depth > kDeepestSearch) return Band{};
    const std::tuple key(value, box, axis, filler);
    if (const auto known = found_.find(key); known != found_.end()) return known->second;
    return found_[key] = derive(program_.nodes[value], box, axis, filler, depth);
  }

 private:
  [[nodiscard]] std::optional<double> constant(ValueId value) const {
    const Node& node = program_.nodes[value];
    return node.op == Op::Constant ? std::optional(node.get<Scalar>().real()) : std::nullopt;
  }

  MaybeBand derive(const Node& node, const Box& box, int axis, Filler filler, int depth) {
    if (node.op == Op::Constant) {
      const double wanted = filler == Filler::MinusInfinity ? -HUGE_VAL
                            : filler == Filler::True        ? 1
                                                            : 0;
      return node.get<Scalar>().real() == wanted ? MaybeBand() : Band{};
    }
    const auto source = source_box(program_, node, box);
    const int along = source_axis(program_, node, axis).value_or(kNoAxis);
    if (!source || along == kNoAxis) return Band{};
    const auto of = [&](int operand, Filler wanted) {
      return find(node.args[operand], *source, along, wanted, depth + 1);
    };
    if (is_layout(node.op)) return of(0, filler);
    if (node.op == Op::Select)
      return overlap(hull(of(0, Filler::False), of(2, filler)),
                     hull(of(0, Filler::True), of(1, filler)));
    if (node.type.dtype == DType::Bool)
      return of_condition(node, box, axis, filler == Filler::True, of);
    if (node.op == Op::Cast && program_.nodes[node.args[0]].type.dtype == DType::Bool)
      return filler == Filler::Zero ? of(0, Filler::False) : Band{};
    if (!is(node.type.dtype, kFloats)) return Band{};
    if (node.op == Op::Cast) return of(0, filler);

    const auto is_positive = [&](int operand) {
      return constant(node.args[operand]).value_or(0) > 0;
    };
    if (filler == Filler::Zero) {
      if (node.op == Op::Exp || node.op == Op::Exp2) return of(0, Filler::MinusInfinity);
      if (node.op == Op::Mul) return overlap(of(0, filler), of(1, filler));
      return node.op == Op::Div ? of(0, filler) : Band{};
    }
    const auto scaled = [&] {
      return is_positive(1) ? of(0, filler) : is_positive(0) ? of(1, filler) : Band{};
    };
    switch (node.op) {
      case Op::Add: return overlap(of(0, filler), of(1, filler));
      case Op::Sub: return of(0, filler);
      case Op::Mul: return scaled();
      case Op::MulAdd: return overlap(scaled(), of(2, filler));
      case Op::Div: return is_positive(1) ? of(0, filler) : Band{};
      default: return Band{};
    }
  }

  /// The band of a BOOL node. `of(operand, filler)` gives the band of one of its operands.
  template <class Of>
  MaybeBand of_condition(const Node& node, const Box& box, int axis, bool filler, const Of& of) {
    const Filler same = filler ? Filler::True : Filler::False;
    if (node.op == Op::And || node.op == Op::Or)
      return ((node.op == Op::Or) == filler ? overlap : hull)(of(0, same), of(1, same));
    if (node.op == Op::Xor && constant(node.args[1]) == 1)
      return of(0, filler ? Filler::False : Filler::True);
    if (node.op != Op::Less && node.op != Op::LessEqual) return Band{};
    const auto left = line_of(node.args[0], box, axis, 0);
    const auto right = line_of(node.args[1], box, axis, 0);
    if (!left || !right) return Band{};
    // The comparison holds where this is at most 0, and fails where 1 minus this is.
    const Index strictness = node.op == Op::Less ? 1 : 0;
    const Line excess = left->plus(right->times(-1)).plus({0, strictness, strictness});
    return where_not_positive(filler ? excess.times(-1).plus({0, 1, 1}) : excess);
  }

  /// Describes an integer value as a Line along `axis`. Returns nothing unless the value is made of
  /// positions and constants, and cannot wrap.
  std::optional<Line> line_of(ValueId value, const Box& box, int axis, int depth) {
    const Node& node = program_.nodes[value];
    if (!is(node.type.dtype, kSignedIntegers) || depth > kDeepestSearch || ++visited_ > 1024)
      return std::nullopt;
    const auto line = derive_line(node, box, axis, depth);
    if (!line) return std::nullopt;
    // An element that was read can be anything that its dtype holds. A size or a counter can
    // overflow a narrower type than INT64, but in an INT64 only a huge coefficient could make it.
    const auto bound = [&](Symbol symbol) {
      if (const auto read = read_dtypes_.find(symbol); read != read_dtypes_.end())
        return static_cast<double>(highest_of(read->second)) + 1;
      return node.type.dtype == DType::Int64 ? kUsualLength : HUGE_VAL;
    };
    const Box whole = Box::whole(node.type);
    const auto overall = box == whole ? line : derive_line(node, whole, axis, depth);
    if (!overall) return std::nullopt;
    const Index reach = axis == kNoAxis ? 0 : whole.dims[axis].capacity * overall->slope;
    const double most = std::max(magnitude(overall->low, bound), magnitude(overall->high, bound)) +
                        magnitude(reach, bound);
    return most <= std::min(static_cast<double>(highest_of(node.type.dtype)), kSafePosition)
               ? line
               : std::nullopt;
  }

  std::optional<Line> derive_line(const Node& node, const Box& box, int axis, int depth) {
    if (node.op == Op::Constant) {
      const Index number = static_cast<std::int64_t>(node.get<Scalar>().integer());
      return Line{0, number, number};
    }
    if (node.op == Op::Iota) {
      const auto& [start, own] = node.get<Iota>();
      if (own == kNoAxis) return Line{0, start, start};
      const Index first = start + box.offsets[own];
      return own == axis ? Line{1, first, first} : Line{0, first, first + box.dims[own].extent - 1};
    }
    const auto source = source_box(program_, node, box);
    const auto along = axis == kNoAxis ? kNoAxis : source_axis(program_, node, axis);
    if (!source || !along) return std::nullopt;
    auto first = line_of(node.args[0], *source, *along, depth + 1);
    if (!first || is_layout(node.op) || node.op == Op::Cast) return first;
    if (node.op == Op::Neg) return first->times(-1);
    const auto second =
        node.args.size() == 2 ? line_of(node.args[1], box, axis, depth + 1) : std::nullopt;
    if (!second) return std::nullopt;
    if (node.op == Op::Add || node.op == Op::Sub)
      return first->plus(second->times(node.op == Op::Add ? 1 : -1));
    const double factor = constant(node.args[1]).value_or(0);
    if (node.op == Op::Mul && std::abs(factor) == 1)
      return first->times(static_cast<std::int64_t>(factor));
    return std::nullopt;
  }

  const Program& program_;
  std::map<Symbol, DType> read_dtypes_;
  std::map<std::tuple<ValueId, Box, int, Filler>, MaybeBand> found_;
  int visited_ = 0;  ///< Counts calls of `line_of`, which caches nothing and so needs a limit.
};

}  // namespace

Band find_band(const Program& program, ValueId value, const Box& box, int axis, Filler filler) {
  return BandFinder(program).find(value, box, axis, filler, 0).value_or(Band{0, 0});
}

}  // namespace tilewright::passes
