// The loops of a nest. Each expression is written in the outermost loop where it can be known.
#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "base/check.h"
#include "targets/common/exprs.h"
#include "targets/common/source.h"
#include "targets/cpu/costs.h"
#include "targets/cpu/writer.h"

namespace tilewright::cpu {

using ir::Op;

namespace {

/// How far the rows of a wide tile advance before their running results are updated.
constexpr int kColumnBlock = 8;

/// How many bytes ahead `Schedule::streamed_bytes` are fetched.
constexpr int kPrefetchDistance = 2048;

struct Span {
  std::string begin;
  std::string end;
};

class CpuNestWriter : ExprWriter {
 public:
  CpuNestWriter(const Plan& plan, const Schedule& schedule, Writer& out)
      : ExprWriter(plan, schedule.nest, {schedule.lane_axis(), schedule.lanes, schedule.mask}, out),
        plan_(plan),
        schedule_(schedule),
        nest_(schedule.nest),
        out_(out) {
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
    const int staged = !schedule_.staging ? -1 : nest_.reduced ? last : last - 1;
    int staged_depth = 0;
    for (int i = 0; i <= last; ++i) {
      if (i == last && schedule_.traversal == Traversal::Columns) break;
      if (i == last) pack_rows();
      if (i == staged) {
        stage_loads();
        staged_depth = depth();
      }
      if (schedule_.tiles[i] == 1) continue;
      define(stored_);
      enter_loop(nest_.outer[i], tile_of(nest_.outer[i]));
    }
    write_rows();
    leave_to(staged_depth);
    if (schedule_.staging) unstage_outputs();
    leave_to(0);
    if (schedule_.postponed) {
      enter_loop(*nest_.reduced, {"0", to_text(nest_.reduced->extent)});
      finish_previous_row();
      leave();
    }
    if (std::ranges::count(schedule_.streams, 0) != count(schedule_.streams))
      out_.line("isa::finish_streaming();");
    out_.line("isa::finish_vector_work();");
    out_.close("});");
  }

 private:
  void enter_loop(const Axis& axis, const Span& span) {
    const Symbol i = axis.symbol;
    if (i != schedule_.lane_axis().symbol) {
      return enter(text("for (i64 {} = {}; {} < {}; ++{}) {", i, span.begin, i, span.end, i),
                   axis.bit());
    }
    const int lanes = schedule_.lanes;
    enter(text("for (i64 {} = {}; {} < {}; {} += {}) {", i, span.begin, i, span.end, i, lanes),
          axis.bit());
    declare_lanes(span.end);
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
      out_.line("alignas(64) {} tile{}[{}];", info(nest_.exprs[product.expr].dtype).prelude_name,
                product.expr, schedule_.product_tile_size);
    }
    for (const auto& [id, _] : schedule_.packed) {
      out_.line("PackedRows<{}, {}, {}> rows{};", info(nest_.exprs[id].dtype).prelude_name,
                schedule_.tiles.back() / schedule_.folded_row, schedule_.folded_row, id);
    }
    if (schedule_.postponed) {
      out_.line("bool has_previous = false;");
      for (const Axis& axis : nest_.outer) out_.line("i64 previous_{} = 0;", axis.symbol);
      for (const ExprId id : *schedule_.postponed) out_.line("{} previous{} = 0;", type_of(id), id);
    }
    if (const auto& staging = schedule_.staging) {
      const auto declare = [&](const std::string& name, ExprId id) {
        out_.line("alignas(64) {} {}[{}];", info(nest_.exprs[id].dtype).prelude_name, name,
                  staging->lines * staged_pitch());
      };
      for (const ExprId id : staging->loads) declare(text("staged{}", id), id);
      for (const int i : staging->outputs) declare(text("result{}", i), nest_.outputs[i].value);
    }
    for (const auto& [id, keeping] : schedule_.kept) {
      if (!keeping.output)
        out_.line("{} scratch{}[{}];", type_of(id), id,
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
        locate(axis.bit());
      } else if (counts[i] == 1) {
        out_.line("const i64 {} = 0, {} = {};", begin, end, axis.extent);
      } else {
        out_.line("const i64 {} = {} * {}, {} = min({} + {}, {});", begin, place,
                  text(tile.constant() ? "{}" : "({})", tile), end, begin, tile, axis.extent);
      }
    }
  }

  static std::string length_of_tile(const Axis& axis) {
    return text("({} - {})", tile_of(axis).end, tile_of(axis).begin);
  }
  static std::string place_in_tile(const Axis& axis) {
    return text("({} - {})", axis.symbol, tile_of(axis).begin);
  }

  /// A pointer to an operand's element at the corner of the tile.
  [[nodiscard]] std::string corner_of(const Access& access) const {
    Index address = access.address;
    std::string offsets;
    for (const Axis& axis : std::span(nest_.outer).last(schedule_.groups_rows ? 3 : 2)) {
      const Index stride = slope(address, axis.symbol);
      if (stride != 0) offsets += text(" + {} * ({})", tile_of(axis).begin, stride);
      address = substitute(address, axis.symbol, 0);
    }
    return pointer_to(plan_, access.buffer, address) + offsets;
  }

  void multiply(const Product& product) {
    const Axis& rows = nest_.outer.end()[-2];
    const Axis& columns = nest_.outer.back();
    const auto& [left, left_depth, _] = product.left;
    std::string all_rows = length_of_tile(rows);
    Index group_stride;
    if (schedule_.groups_rows) {
      all_rows += " * " + length_of_tile(nest_.outer.end()[-3]);
      group_stride = slope(left.address, nest_.outer.end()[-3].symbol);
    }
    const auto spell = [](const Product::DepthAxis& axis) {
      return text("{{}, {}}", axis.extent, axis.stride);
    };
    out_.line("const DepthAxis depth{}[] = {{}};", product.expr, join(left_depth, ", ", spell));
    out_.line("launch.products->of_{}.multiply({tile{}, {}, {}, {}, /*depth=*/{},",
              info(plan_.buffers.at(left.buffer).dtype).prelude_name, product.expr,
              schedule_.tiles.back(), all_rows, length_of_tile(columns), product.depth);
    out_.line("    {{}, {}, {}, {}, depth{}, {}},", corner_of(left),
              slope(left.address, rows.symbol), length_of_tile(rows), group_stride, product.expr,
              left_depth.size());
    out_.line("    {{}, {}, {}, /*is_packed=*/{}}});", corner_of(product.right.access),
              slope(product.right.access.address, columns.symbol), product.right.depth[0].stride,
              literal(product.right.is_packed));
  }

  [[nodiscard]] Index staged_pitch() const { return schedule_.tiles.back(); }

  [[nodiscard]] Span staged_span() const {
    const Axis& axis = schedule_.staging->axis;
    return nest_.reduced ? Span{"0", to_text(axis.extent)} : tile_of(axis);
  }

  [[nodiscard]] std::string staged_element(const std::string& name) const {
    const Axis& lanes = nest_.outer.back();
    return text("{} + ({} - {}) * {} + ({} - {})", name, schedule_.staging->axis.symbol,
                staged_span().begin, staged_pitch(), lanes.symbol, tile_of(lanes).begin);
  }

  void transpose(const std::string& name, const Access& access, bool inward) {
    const Axis& lanes = nest_.outer.back();
    const Index stride = slope(access.address, lanes.symbol);
    const Index corner =
        substitute(substitute(access.address, lanes.symbol, 0), schedule_.staging->axis.symbol, 0);
    const Span across = tile_of(lanes);
    const Span along = staged_span();
    std::array sides{text("{}, {}", name, staged_pitch()),
                     text("{} + {} * ({}) + {}, {}", pointer_to(plan_, access.buffer, corner),
                          across.begin, stride, along.begin, stride)};
    std::array sizes{text("{} - {}", across.end, across.begin),
                     text("{} - {}", along.end, along.begin)};
    std::array<std::int64_t, 2> fixed{0, nest_.reduced ? schedule_.staging->lines : 0};
    if (!inward) {
      std::ranges::reverse(sides);
      std::ranges::reverse(sizes);
      std::ranges::reverse(fixed);
    }
    out_.line("transpose<{}>({}, {});", join(fixed), join(sides), join(sizes));
  }

  void stage_loads() {
    for (const ExprId id : schedule_.staging->loads)
      transpose(text("staged{}", id), {nest_.exprs[id].buffer(), nest_.exprs[id].address},
                /*inward=*/true);
  }

  void unstage_outputs() {
    for (const int i : schedule_.staging->outputs)
      transpose(text("result{}", i), {nest_.outputs[i].buffer, nest_.outputs[i].address},
                /*inward=*/false);
  }

  void pack_rows() {
    const Axis& axis = nest_.outer.back();
    const auto [begin, end] = tile_of(axis);
    const std::int64_t length = schedule_.folded_row;
    for (const auto& [id, packing] : schedule_.packed) {
      const Expr& expr = nest_.exprs[id];
      std::string from = pointer_to(plan_, expr.buffer(), substitute(expr.address, axis.symbol, 0));
      if (packing.row_stride != 0)
        from += text(" + {} / {} * ({})", begin, length, packing.row_stride);
      out_.line("const auto* packed{} = rows{}.pack({}, ({} - {}) / {}, {}, {});", id, id, from,
                end, begin, length, packing.row_stride, packing.column_stride);
    }
  }

  [[nodiscard]] std::optional<std::string> saved(ExprId id) const override {
    const Expr& expr = nest_.exprs[id];
    if (is_finishing_ && std::ranges::count(*schedule_.postponed, id) > 0)
      return text("previous{}", id);
    if (expr.op == Op::Reduce && expr.stage <= sweep_) {
      return text("{}.{}()", accumulator(id),
                  schedule_.traversal == Traversal::AlongRows ? "all_lanes" : "each_lane");
    }
    if (const auto kept = schedule_.kept.find(id);
        kept != schedule_.kept.end() && kept->second.sweep < sweep_) {
      const auto output = kept->second.output;
      return output ? load(nest_.outputs[*output].buffer, nest_.outputs[*output].address)
                    : scratch_slot(id);
    }
    if (expr.op == Op::Matmul) {
      const Axis& rows = nest_.outer.end()[-2];
      std::string row = place_in_tile(rows);
      if (schedule_.groups_rows)
        row =
            text("({} * {} + {})", place_in_tile(nest_.outer.end()[-3]), length_of_tile(rows), row);
      return load_adjacent(text("tile{} + {} * ({}) + {}", id, row, schedule_.tiles.back(),
                                place_in_tile(nest_.outer.back())),
                           expr.dtype);
    }
    if (schedule_.staging && schedule_.staging->loads.contains(id))
      return load_adjacent(staged_element(text("staged{}", id)), expr.dtype);
    if (const int stride = shuffled_stride(expr, schedule_.lane_axis())) {
      return text("gather_near<{}>({}, lanes)", stride,
                  pointer_to(plan_, expr.buffer(), expr.address));
    }
    if (expr.op == Op::Cast && expr.dtype == DType::Int32 && is_plain_load_of_bytes(expr.args[0])) {
      const Expr& bytes = nest_.exprs[expr.args[0]];
      return text("load_widened({}, lanes)", pointer_to(plan_, bytes.buffer(), bytes.address));
    }
    if (schedule_.packed.contains(id)) {
      const Axis& axis = nest_.outer.back();
      return load_adjacent(text("packed{} + ({} - {})", id, axis.symbol, tile_of(axis).begin),
                           expr.dtype);
    }
    return std::nullopt;
  }

  [[nodiscard]] bool is_plain_load_of_bytes(ExprId id) const {
    const Expr& expr = nest_.exprs[id];
    return expr.op == Op::Load && is(expr.dtype, kIntegers) && bytes_of(expr.dtype) == 1 &&
           slope(expr.address, schedule_.lane_axis().symbol) == 1 && !saved(id) &&
           schedule_.kept.empty();
  }

  [[nodiscard]] std::string scratch_slot(ExprId id) const {
    return text("scratch{}[{}{}]", id, nest_.reduced->symbol,
                reduced_step() == 1
                    ? ""
                    : text(" >> {}", std::countr_zero(static_cast<unsigned>(reduced_step()))));
  }

  void computed(ExprId id) override {
    if (!schedule_.kept.contains(id)) return;
    const auto output = schedule_.kept.at(id).output;
    out_.line("{}",
              output ? store(nest_.outputs[*output], id) : text("{} = v{};", scratch_slot(id), id));
  }

  [[nodiscard]] std::string accumulator(ExprId id) const {
    if (schedule_.traversal != Traversal::Columns) return text("total{}", id);
    const Axis& axis = nest_.outer.back();
    return text("total{}[({} - {}) / {}]", id, axis.symbol, tile_of(axis).begin, schedule_.lanes);
  }

  void write_rows() {
    for (; nest_.reduced && sweep_ <= nest_.stages(); ++sweep_) write_sweep();
    // Last, since a sweep may still read what these overwrite.
    const std::vector<int> per_row = outputs_with(/*per_point=*/false);
    if (per_row.empty()) return;
    if (schedule_.traversal == Traversal::Columns)
      enter_loop(nest_.outer.back(), tile_of(nest_.outer.back()));
    write_stores(per_row);
  }

  /// Every load comes before any store, since they may be to the same address.
  void write_stores(const std::vector<int>& outputs) {
    define(values_of(outputs));
    for (const int i : outputs) {
      const Output& output = nest_.outputs[i];
      if (schedule_.staging && schedule_.staging->outputs.contains(i)) {
        out_.line("store({}, v{}, lanes);", staged_element(text("result{}", i)), output.value);
      } else {
        out_.line("{}", store(output, output.value, schedule_.streams[i]));
      }
    }
  }

  void write_sweep() {
    const std::vector<ExprId> goals = goals_of_sweep(nest_, sweep_);
    if (goals.empty()) return;
    const std::vector<ExprId> reductions = reductions_of_sweep(nest_, sweep_);
    if (reductions.empty() &&
        std::ranges::all_of(outputs_with(/*per_point=*/true),
                            [&](int output) { return schedule_.is_kept_in_place(output); }))
      return;
    define(goals);
    if (schedule_.postponed && reductions.empty()) return postpone_row();
    if (schedule_.traversal == Traversal::Columns) return sweep_in_blocks(goals, reductions);
    const Axis& axis = *nest_.reduced;
    for (const ExprId id : reductions)
      out_.line("{} total{};", accumulator_type(id, ceil_div(axis.capacity, reduced_step())), id);
    sweep_span({"0", to_text(axis.extent)}, goals, reductions, "total");
  }

  void sweep_in_blocks(const std::vector<ExprId>& goals, const std::vector<ExprId>& reductions) {
    const Axis& axis = *nest_.reduced;
    for (const ExprId id : reductions) {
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
    for (const ExprId id : reductions)
      out_.line("{} block{};", accumulator_type(id, kColumnBlock), id);
    sweep_span(block, goals, reductions, "block");
    for (const ExprId id : reductions)
      out_.line("{}.add(block{}.each_lane());", accumulator(id), id);
    leave();
    leave();
  }

  /// The innermost loop. It feeds the reductions, or, if there are none, stores at each point.
  void sweep_span(const Span& span, const std::vector<ExprId>& goals,
                  const std::vector<ExprId>& reductions, std::string_view sum) {
    enter_loop(*nest_.reduced, span);
    if (schedule_.postponed && sweep_ == nest_.stages() - 1) finish_previous_row();
    if (sweep_ == schedule_.prefetching_sweep) prefetch_next_row();
    for (const ExprId id : schedule_.streamed_bytes) {
      const Expr& expr = nest_.exprs[id];
      out_.line("prefetch<{}>({}, {});", schedule_.lanes, pointer_name(plan_, expr.buffer()),
                expr.address + kPrefetchDistance);
    }
    define(goals);
    for (const ExprId id : reductions) accumulate(id, text("{}{}", sum, id));
    if (reductions.empty()) write_stores(outputs_with(/*per_point=*/true));
    leave();
  }

  void postpone_row() {
    out_.line("has_previous = true;");
    for (const Axis& axis : nest_.outer) out_.line("previous_{} = {};", axis.symbol, axis.symbol);
    for (const ExprId id : *schedule_.postponed) out_.line("previous{} = v{};", id, id);
  }

  /// Writes one step of the last sweep of the row that was postponed.
  void finish_previous_row() {
    const int current = std::exchange(sweep_, nest_.stages());
    is_finishing_ = true;
    enter("if (has_previous) {", nest_.all_axes());
    forget_exprs();
    for (const Axis& axis : nest_.outer)
      out_.line("const i64 {} = previous_{};", axis.symbol, axis.symbol);
    write_stores(outputs_with(/*per_point=*/true));
    leave();
    is_finishing_ = false;
    sweep_ = current;
  }

  void prefetch_next_row() {
    const Axis& rows = nest_.outer.back();
    for (const ExprId id : schedule_.prefetched) {
      const Expr& expr = nest_.exprs[id];
      out_.line("prefetch<{}>({}, {});", schedule_.lanes, pointer_name(plan_, expr.buffer()),
                substitute(expr.address, rows.symbol, rows.position() + 1));
    }
  }

  const Plan& plan_;
  const Schedule& schedule_;
  const Nest& nest_;
  Writer& out_;
  std::vector<ExprId> stored_;
  int sweep_ = 0;
  bool is_finishing_ = false;
};

}  // namespace

void write_nest_body(const Plan& plan, const Schedule& schedule, Writer& out) {
  const Nest& nest = schedule.nest;
  const auto is_integer = [](const Expr& expr) {
    return expr.args.empty() && (expr.op == Op::Iota || expr.op == Op::Constant) &&
           is(expr.dtype, kIntegers);
  };
  if (nest.volume(nest.all_axes()) != 1 || !std::ranges::all_of(nest.exprs, is_integer))
    return CpuNestWriter(plan, schedule, out).write();
  // The scalars that loops carry need no vectors and no tasks.
  for (const Output& output : nest.outputs) {
    const Expr& expr = nest.exprs[output.value];
    out.line(
        "{}[{}] = {};", pointer_name(plan, output.buffer), output.address,
        expr.op == Op::Iota ? to_text(expr.address) : literal(std::get<Scalar>(expr.attributes)));
  }
}

}  // namespace tilewright::cpu
