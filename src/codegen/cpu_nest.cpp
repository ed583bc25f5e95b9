// The loops of a nest. Each term is written in the outermost loop where it can be known.
#include <algorithm>
#include <bit>

#include "base/check.h"
#include "codegen/cpu.h"
#include "codegen/cpu_terms.h"
#include "codegen/source.h"

namespace tilewright::codegen {

using namespace schedule;
using ir::Op;

namespace {

/// The most terms that a lane adds up plainly. Longer sums go in blocks of this size.
constexpr int kPlainSumTerms = 32;
/// How far the rows of a wide tile advance before their running results are updated.
constexpr int kColumnBlock = 8;

struct Span {
  std::string begin;
  std::string end;
};

class NestWriter {
 public:
  NestWriter(const Plan& plan, const CpuSchedule& schedule, Writer& out)
      : plan_(plan),
        schedule_(schedule),
        nest_(schedule.nest),
        spell_(plan, schedule),
        out_(out),
        scopes_(1) {
    for (const Output& output : nest_.outputs) stored_.push_back(output.value);
  }

  void write() {
    out_.open("parallel_for(launch, {}, /*cycles=*/{}, [=](i64 first, i64 last) {",
              schedule_.tasks(), schedule_.cycles);
    declare_scratch();
    enter("for (i64 task = first; task < last; ++task) {", 0);
    locate_task();
    for (const Product& product : nest_.products) multiply(product);
    const int last = count(nest_.outer) - 1;
    for (int i = 0; i <= last; ++i) {
      if (i == last && schedule_.traversal == Traversal::Columns) break;
      if (i == last) pack_rows();
      if (schedule_.tiles[i] == 1) continue;
      define(stored_);
      enter_loop(nest_.outer[i], tile_of(nest_.outer[i]));
    }
    write_rows();
    while (count(scopes_) > 1) leave();
    if (std::ranges::count(schedule_.streams, 0) != count(schedule_.streams))
      out_.line("isa::finish_streaming();");
    out_.line("isa::finish_vector_work();");
    out_.close("});");
  }

 private:
  struct Scope {
    AxisSet axes = 0;  ///< Those that have a position here.
    std::set<TermId> defined;
  };

  void enter(const std::string& header, AxisSet axes) {
    out_.open("{}", header);
    scopes_.push_back(scopes_.back());
    scopes_.back().axes |= axes;
  }

  void leave() {
    out_.close();
    scopes_.pop_back();
  }

  void enter_loop(const Axis& axis, const Span& span) {
    const Symbol i = axis.symbol;
    if (i != schedule_.lane_axis().symbol) {
      return enter(text("for (i64 {} = {}; {} < {}; ++{}) {", i, span.begin, i, span.end, i),
                   axis.bit());
    }
    const int lanes = schedule_.lanes;
    enter(text("for (i64 {} = {}; {} < {}; {} += {}) {", i, span.begin, i, span.end, i, lanes),
          axis.bit());
    // Tiles are whole numbers of vectors, so the only short step is at the end of the axis.
    const auto tail = (axis.extent % lanes).constant();
    if (tail == 0) {
      out_.line("const Lanes<{}> lanes;", lanes);
    } else {
      out_.line("const Lanes<{}, {}> lanes{{} - {}};", lanes, tail ? to_text(*tail) : "kAnyTail",
                span.end, i);
    }
  }

  static Span tile_of(const Axis& axis) {
    return {text("{}_begin", axis.symbol), text("{}_end", axis.symbol)};
  }

  void declare_scratch() {
    const auto decided_at_launch = std::ranges::find_if(
        schedule_.streams, [](const Index& stream) { return !stream.constant(); });
    if (decided_at_launch != schedule_.streams.end())
      out_.line("const bool is_large = {};", *decided_at_launch);
    for (const Product& product : nest_.products) {
      out_.line("alignas(64) {} tile{}[{}];", info(nest_.terms[product.term].dtype).prelude_name,
                product.term, schedule_.product_tile_size);
    }
    for (const auto& [id, _] : schedule_.packed) {
      out_.line("PackedRows<{}, {}, {}> rows{};", info(nest_.terms[id].dtype).prelude_name,
                schedule_.tiles.back() / schedule_.folded_row, schedule_.folded_row, id);
    }
    for (const auto& [id, keeping] : schedule_.kept) {
      if (!keeping.output)
        out_.line("{} kept{}[{}];", spell_.type_of(id), id,
                  ceil_div(nest_.reduced->capacity, reduced_step()));
    }
  }

  [[nodiscard]] int reduced_step() const {
    return schedule_.traversal == Traversal::AlongRows ? schedule_.lanes : 1;
  }

  /// Turns the task's number into a position or a tile along each outer axis.
  void locate_task() {
    std::vector<Index> counts;
    for (size_t i = 0; i < nest_.outer.size(); ++i)
      counts.push_back(ceil_div(nest_.outer[i].extent, schedule_.tiles[i]));
    for (size_t i = 0; i < counts.size(); ++i) {
      const Axis& axis = nest_.outer[i];
      const Index& tile = schedule_.tiles[i];
      const std::string place = digit_of("task", counts, i);
      const auto [begin, end] = tile_of(axis);
      if (tile == 1) {
        out_.line("const i64 {} = {};", axis.symbol, place);
        scopes_.back().axes |= axis.bit();
      } else if (counts[i] == 1) {
        out_.line("const i64 {} = 0, {} = {};", begin, end, axis.extent);
      } else {
        out_.line("const i64 {} = {} * {}, {} = min({} + {}, {});", begin, place,
                  text(tile.constant() ? "{}" : "({})", tile), end, begin, tile, axis.extent);
      }
    }
  }

  void multiply(const Product& product) {
    const Axis& rows = nest_.outer.end()[-2];
    const Axis& columns = nest_.outer.back();
    const auto factor = [&](const Product::Factor& operand, const Axis& lines) {
      const auto& [buffer, address] = operand.access;
      const Index stride = slope(address, lines.symbol);
      return text("Factor{{} + {} * ({}), {}, {}}",
                  pointer_to(plan_, buffer, substitute(address, lines.symbol, 0)),
                  tile_of(lines).begin, stride, stride, operand.depth_stride);
    };
    const auto length = [](const Axis& axis) {
      return text("{} - {}", tile_of(axis).end, tile_of(axis).begin);
    };
    std::string_view dense = product.right.depth_stride == 1 ? "AlongDepth" : "Neither";
    if (slope(product.right.access.address, columns.symbol) == 1) dense = "AlongLines";
    out_.line("multiply<{}, Dense::{}>(tile{}, {},",
              min(rows.capacity, schedule_.tiles.end()[-2]).constant().value_or(0), dense,
              product.term, schedule_.tiles.back());
    out_.line("    {},", factor(product.left, rows));
    out_.line("    {},", factor(product.right, columns));
    out_.line("    {}, {}, /*depth=*/{});", length(rows), length(columns), product.depth);
  }

  void pack_rows() {
    const Axis& axis = nest_.outer.back();
    const auto [begin, end] = tile_of(axis);
    const std::int64_t length = schedule_.folded_row;
    for (const auto& [id, packing] : schedule_.packed) {
      const Term& term = nest_.terms[id];
      std::string from = pointer_to(plan_, term.buffer(), substitute(term.address, axis.symbol, 0));
      if (packing.row_stride != 0)
        from += text(" + {} / {} * ({})", begin, length, packing.row_stride);
      out_.line("const auto* packed{} = rows{}.pack({}, ({} - {}) / {}, {}, {});", id, id, from,
                end, begin, length, packing.row_stride, packing.column_stride);
    }
  }

  /// Whether the term is read from where an earlier sweep left it.
  [[nodiscard]] bool is_saved(TermId id) const {
    const auto kept = schedule_.kept.find(id);
    return nest_.terms[id].op == Op::Reduce
               ? nest_.terms[id].stage <= sweep_
               : kept != schedule_.kept.end() && kept->second.sweep < sweep_;
  }

  /// Defines whatever the goals need that can be known in this scope.
  void define(const std::vector<TermId>& goals) {
    Scope& scope = scopes_.back();
    std::vector<bool> needed(nest_.terms.size());
    for (const TermId goal : goals) needed[goal] = true;
    for (TermId id = count(needed) - 1; id >= 0; --id) {
      needed[id] = needed[id] && !scope.defined.contains(id);
      if (!needed[id] || is_saved(id)) continue;
      for (const TermId arg : nest_.terms[id].args) needed[arg] = true;
    }
    for (TermId id = 0; id < count(needed); ++id) {
      const Term& term = nest_.terms[id];
      const bool has_operands =
          term.op != Op::Reduce &&
          std::ranges::all_of(term.args, [&](TermId arg) { return scope.defined.contains(arg); });
      if (!needed[id] || (term.axes & ~scope.axes) != 0 || !(is_saved(id) || has_operands))
        continue;
      out_.line("const {} v{} = {};", spell_.type_of(id), id, value_of(id));
      scope.defined.insert(id);
      if (schedule_.kept.contains(id) && !is_saved(id)) keep(id);
    }
  }

  [[nodiscard]] std::string value_of(TermId id) const {
    const Term& term = nest_.terms[id];
    if (term.op == Op::Reduce) {
      return text("{}.{}()", accumulator(id),
                  schedule_.traversal == Traversal::AlongRows ? "all_lanes" : "each_lane");
    }
    if (is_saved(id)) {
      const auto output = schedule_.kept.at(id).output;
      return output ? spell_.load(nest_.outputs[*output].buffer, nest_.outputs[*output].address)
                    : scratch_slot(id);
    }
    if (term.op == Op::Matmul) {
      const auto within = [](const Axis& axis) {
        return text("({} - {})", axis.symbol, tile_of(axis).begin);
      };
      return spell_.load_adjacent(text("tile{} + {} * ({}) + {}", id, within(nest_.outer.end()[-2]),
                                       schedule_.tiles.back(), within(nest_.outer.back())),
                                  term.dtype);
    }
    if (schedule_.packed.contains(id)) {
      const Axis& axis = nest_.outer.back();
      return spell_.load_adjacent(
          text("packed{} + ({} - {})", id, axis.symbol, tile_of(axis).begin), term.dtype);
    }
    return spell_.expression(id);
  }

  [[nodiscard]] std::string scratch_slot(TermId id) const {
    return text("kept{}[{}{}]", id, nest_.reduced->symbol,
                reduced_step() == 1
                    ? ""
                    : text(" >> {}", std::countr_zero(static_cast<unsigned>(reduced_step()))));
  }

  void keep(TermId id) {
    const auto output = schedule_.kept.at(id).output;
    out_.line("{}", output ? spell_.store(nest_.outputs[*output], id)
                           : text("{} = v{};", scratch_slot(id), id));
  }

  [[nodiscard]] std::string accumulator(TermId id) const {
    if (schedule_.traversal != Traversal::Columns) return text("total{}", id);
    const Axis& axis = nest_.outer.back();
    return text("total{}[({} - {}) / {}]", id, axis.symbol, tile_of(axis).begin, schedule_.lanes);
  }

  /// The accumulator for a reduction in which each lane takes up to `terms` operands.
  [[nodiscard]] std::string accumulator_type(TermId id, const Index& terms) const {
    const Term& term = nest_.terms[id];
    const Op combine = std::get<ir::Reduce>(term.attributes).combine;
    if (combine == Op::Add && is(term.dtype, kFloats) && !provably_at_most(terms, kPlainSumTerms)) {
      return text("LongSum<{}, {}>", spell_.type_of(id), kPlainSumTerms);
    }
    return text("Fold<{}, {}>", combiner_name(combine), spell_.type_of(id));
  }

  void write_rows() {
    for (; nest_.reduced && sweep_ <= nest_.stages(); ++sweep_) write_sweep();
    // Last, since a sweep may still read what these overwrite.
    std::vector<int> per_row;
    for (int i = 0; i < count(nest_.outputs); ++i) {
      if (!is_per_point(i)) per_row.push_back(i);
    }
    if (per_row.empty()) return;
    if (schedule_.traversal == Traversal::Columns)
      enter_loop(nest_.outer.back(), tile_of(nest_.outer.back()));
    write_stores(per_row);
  }

  [[nodiscard]] bool is_per_point(int output) const {
    return (axes_in(nest_.outputs[output].address) & nest_.reduced_axis()) != 0;
  }

  /// Every load comes before any store, since they may be to the same address.
  void write_stores(const std::vector<int>& outputs) {
    std::vector<TermId> values;
    for (const int i : outputs) values.push_back(nest_.outputs[i].value);
    define(values);
    for (const int i : outputs)
      out_.line("{}", spell_.store(nest_.outputs[i], nest_.outputs[i].value, schedule_.streams[i]));
  }

  void write_sweep() {
    const std::vector<TermId> goals = goals_of_sweep(nest_, sweep_);
    if (goals.empty()) return;
    std::vector<TermId> reductions;
    for (TermId id = 0; id < count(nest_.terms); ++id) {
      if (nest_.terms[id].op == Op::Reduce && nest_.terms[id].stage == sweep_ + 1)
        reductions.push_back(id);
    }
    define(goals);
    if (schedule_.traversal == Traversal::Columns) return sweep_in_blocks(goals, reductions);
    const Axis& axis = *nest_.reduced;
    for (const TermId id : reductions)
      out_.line("{} total{};", accumulator_type(id, ceil_div(axis.capacity, reduced_step())), id);
    sweep_span({"0", to_text(axis.extent)}, goals, reductions, "total");
  }

  void sweep_in_blocks(const std::vector<TermId>& goals, const std::vector<TermId>& reductions) {
    const Axis& axis = *nest_.reduced;
    for (const TermId id : reductions) {
      out_.line("{} total{}[{}];", accumulator_type(id, ceil_div(axis.capacity, kColumnBlock)), id,
                schedule_.tiles.back() / schedule_.lanes);
    }
    const Span block = tile_of(axis);
    enter(text("for (i64 {} = 0; {} < {}; {} += {}) {", block.begin, block.begin, axis.extent,
               block.begin, kColumnBlock),
          0);
    out_.line("const i64 {} = min({} + {}, {});", block.end, block.begin, kColumnBlock,
              axis.extent);
    enter_loop(nest_.outer.back(), tile_of(nest_.outer.back()));
    define(goals);
    for (const TermId id : reductions)
      out_.line("{} block{};", accumulator_type(id, kColumnBlock), id);
    sweep_span(block, goals, reductions, "block");
    for (const TermId id : reductions)
      out_.line("{}.add(block{}.each_lane());", accumulator(id), id);
    leave();
    leave();
  }

  /// The innermost loop. It feeds the reductions, or, if there are none, stores at each point.
  void sweep_span(const Span& span, const std::vector<TermId>& goals,
                  const std::vector<TermId>& reductions, std::string_view sum) {
    enter_loop(*nest_.reduced, span);
    if (sweep_ == 1) prefetch_next_row();
    define(goals);
    for (const TermId id : reductions) {
      const TermId operand = nest_.terms[id].args[0];
      if (schedule_.traversal == Traversal::AlongRows &&
          nest_.reduced->extent % schedule_.lanes != 0) {
        out_.line("{}{}.add(lanes.fill(v{}, {}{}.kIdentity));", sum, id, operand, sum, id);
      } else {
        out_.line("{}{}.add(v{});", sum, id, operand);
      }
    }
    std::vector<int> per_point;
    for (int i = 0; i < count(nest_.outputs); ++i) {
      if (reductions.empty() && is_per_point(i)) per_point.push_back(i);
    }
    write_stores(per_point);
    leave();
  }

  void prefetch_next_row() {
    const Axis& rows = nest_.outer.back();
    for (const TermId id : schedule_.prefetched) {
      const Term& term = nest_.terms[id];
      out_.line("prefetch<{}>({}, {});", schedule_.lanes, pointer_name(plan_, term.buffer()),
                substitute(term.address, rows.symbol, rows.position() + 1));
    }
  }

  const Plan& plan_;
  const CpuSchedule& schedule_;
  const Nest& nest_;
  CpuTerms spell_;
  Writer& out_;
  std::vector<Scope> scopes_;
  std::vector<TermId> stored_;
  int sweep_ = 0;
};

}  // namespace

void write_cpu_nest(const Plan& plan, const CpuSchedule& schedule, Writer& out) {
  const Nest& nest = schedule.nest;
  const auto is_integer = [](const Term& term) {
    return term.args.empty() && (term.op == Op::Iota || term.op == Op::Constant) &&
           is(term.dtype, kIntegers);
  };
  if (nest.volume(nest.all_axes()) != 1 || !std::ranges::all_of(nest.terms, is_integer))
    return NestWriter(plan, schedule, out).write();
  // The scalars that loops carry need no vectors and no tasks.
  for (const Output& output : nest.outputs) {
    const Term& term = nest.terms[output.value];
    out.line(
        "{}[{}] = {};", pointer_name(plan, output.buffer), output.address,
        term.op == Op::Iota ? to_text(term.address) : literal(std::get<Scalar>(term.attributes)));
  }
}

}  // namespace tilewright::codegen
