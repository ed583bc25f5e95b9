// Writes the code with which threads run one nest. Control flow around a barrier must be the same
// for all threads of a block.
#include <algorithm>

#include "base/check.h"
#include "targets/common/exprs.h"
#include "targets/common/source.h"
#include "targets/cuda/writer.h"

namespace tilewright::cuda {

using ir::Op;
using Kind = Schedule::Kind;

namespace {

class CudaNestWriter : ExprWriter {
 public:
  CudaNestWriter(const Plan& plan, const Schedule& schedule, std::string team, Writer& out)
      : ExprWriter(plan, schedule.nest, {schedule.lane_axis(), schedule.lanes, schedule.mask}, out),
        schedule_(schedule),
        nest_(schedule.nest),
        counts_(schedule.counts()),
        team_(std::move(team)),
        out_(out) {}

  void write() {
    switch (schedule_.kind) {
      case Kind::Map: write_map(); break;
      case Kind::Product: write_product(); break;
      case Kind::Rows:
      case Kind::Columns: write_reduction(); break;
    }
    leave_to(0);
  }

 private:
  [[nodiscard]] std::optional<std::string> saved(ExprId id) const override {
    const Expr& expr = nest_.exprs[id];
    if (expr.op == Op::Reduce && expr.stage <= sweep_) return text("result{}", id);
    if (expr.op == Op::Matmul || held_.contains(id)) return text("held{}[step]", id);
    return std::nullopt;
  }

  void computed(ExprId id) override {
    if (!holds_rows_ || !schedule_.kept.contains(id)) return;
    out_.line("held{}[step] = v{};", id, id);
    held_.insert(id);
  }

  /// Turns a task's number into where it starts along each outer axis.
  void locate_task(const std::string& task) {
    const size_t last = nest_.outer.size() - 1;
    for (size_t i = 0; i <= last; ++i) {
      const bool follows_strips = schedule_.strip != 0 && i + 1 >= last;
      std::string place = digit_of(task, counts_, follows_strips ? i + 1 : i);
      if (follows_strips && i == last)
        place = text("({} * {} + {})", digit_of(task, counts_, last - 1), schedule_.strip, place);
      const int task_extent = schedule_.task_extent(static_cast<int>(i));
      const bool is_tile = schedule_.kind == Kind::Product && i + 1 >= last;
      out_.line("const i64 {}{} = {}{};", nest_.outer[i].symbol, is_tile ? "_begin" : "", place,
                task_extent == 1 ? "" : text(" * {}", task_extent));
    }
    locate(nest_.outer_axes());
  }

  void enter_steps() {
    enter(text("TW_UNROLL for (int step = 0; step < {}; ++step) {", schedule_.steps));
  }

  void write_stores(const std::vector<int>& outputs) {
    for (const int i : outputs) out_.line("{}", store(nest_.outputs[i], nest_.outputs[i].value));
  }

  /// Every load comes before any store, since they may be to the same address.
  void write_points() {
    declare_lanes(to_text(schedule_.lane_axis().extent));
    const std::vector<int> outputs = outputs_with(/*per_point=*/false);
    define(values_of(outputs));
    write_stores(outputs);
  }

  void write_map() {
    enter(text("for (i64 task = {}.thread(); task < {}; task += {}.threads()) {", team_,
               product(counts_), team_));
    locate_task("task");
    if (const Axis& axis = nest_.outer.back(); schedule_.strip != 0)
      out_.line("if ({} >= {}) continue;", axis.symbol, axis.extent);
    write_points();
  }

  void write_product() {
    const Axis& rows = nest_.outer.end()[-2];
    const Axis& columns = nest_.outer.back();
    const auto begin = [](const Axis& axis) { return text("{}_begin", axis.symbol); };
    enter(text("for (i64 task = {}.rank; task < {}; task += {}.blocks) {", team_, product(counts_),
               team_));
    locate_task("task");
    for (const auto& [expr, left, right, depth, capacity] : nest_.products) {
      out_.line("{} held{}[{}];", type_of(expr), expr, schedule_.steps);
      out_.line("multiply(held{},", expr);
      out_.line("    {},", factor(left, rows, begin(rows)));
      out_.line("    {},", factor(right, columns, begin(columns)));
      out_.line("    {} - {}, {} - {}, /*depth=*/{});", rows.extent, begin(rows), columns.extent,
                begin(columns), depth);
    }
    enter_steps();
    out_.line("const i64 {} = {} + row_in_tile<{}>() + step, {} = {} + column_in_tile();",
              rows.symbol, begin(rows), schedule_.steps, columns.symbol, begin(columns));
    out_.line("if ({} >= {} || {} >= {}) continue;", rows.symbol, rows.extent, columns.symbol,
              columns.extent);
    write_points();
  }

  void write_reduction() {
    enter("{");
    out_.line("const Group group = Group::{}({});",
              schedule_.kind == Kind::Rows ? "along" : "across",
              schedule_.group().constant() ? schedule_.group() : schedule_.threads_per_row);
    out_.line("const i64 rows = {};", product(counts_));
    if (const auto holds = schedule_.holds_rows().constant()) return write_rows(holds == 1);
    enter(text("if ({} <= group.size * {}) {", nest_.reduced->capacity,
               schedule_.steps * schedule_.elements_in_step()));
    write_rows(true);
    leave();
    leave();
    enter("else {");
    write_rows(false);
  }

  void write_rows(bool holds_rows) {
    enter(
        text("for (i64 first = i64{{}.rank} * group.per_block(); first < rows; first += "
             "i64{{}.blocks} * group.per_block()) {",
             team_, team_));
    out_.line(
        "// A spare group repeats the last row with no elements, to keep up with the barriers.");
    out_.line("const bool spare = first + group.in_block() >= rows;");
    out_.line("const i64 row = min(first + group.in_block(), rows - 1);");
    locate_task("row");
    out_.line("const i64 length = spare ? 0 : {};", nest_.reduced->extent);
    if (schedule_.kind == Kind::Columns) declare_lanes(to_text(nest_.outer.back().extent));
    holds_rows_ = holds_rows;
    held_.clear();
    for (const ExprId id : schedule_.kept) {
      if (holds_rows) out_.line("{} held{}[{}];", type_of(id), id, schedule_.steps);
    }
    for (sweep_ = 0; sweep_ <= nest_.stages(); ++sweep_) write_sweep();

    const std::vector<int> per_row = outputs_with(/*per_point=*/false);
    if (per_row.empty()) return;
    define(values_of(per_row));
    // Other threads may have yet to read what this overwrites.
    if (std::ranges::any_of(per_row, [&](int i) { return nest_.loads(nest_.outputs[i].buffer); }))
      out_.line("__syncthreads();");
    enter("if (!spare && group.rank() == 0) {");
    write_stores(per_row);
    leave();
  }

  void enter_row_steps() {
    const Axis& axis = *nest_.reduced;
    enter_steps();
    out_.line("const i64 {} = {}(step * group.size + group.rank()) * {};", axis.symbol,
              holds_rows_ ? "" : "start + ", schedule_.elements_in_step());
    out_.line("if ({} >= length) continue;", axis.symbol);
    locate(axis.bit());
    if (schedule_.kind == Kind::Rows) declare_lanes("length");
  }

  /// Issues the loads of all the steps together, so that they are in flight at once.
  void fetch_for(const std::vector<ExprId>& goals) {
    const std::vector<bool> needed = needed_for(goals);
    std::vector<ExprId> loads;
    for (ExprId id = 0; id < count(needed); ++id) {
      if (needed[id] && schedule_.fetches_early(id) && held_.insert(id).second) loads.push_back(id);
    }
    if (loads.empty()) return;
    for (const ExprId id : loads) out_.line("{} held{}[{}];", type_of(id), id, schedule_.steps);
    enter_row_steps();
    for (const ExprId id : loads) out_.line("held{}[step] = {};", id, expression(id));
    leave();
  }

  void write_sweep() {
    const std::vector<ExprId> goals = goals_of_sweep(nest_, sweep_);
    if (goals.empty()) return;
    const std::vector<ExprId> reductions = reductions_of_sweep(nest_, sweep_);
    define(goals);
    const Index steps =
        holds_rows_ ? schedule_.steps
                    : ceil_div(nest_.reduced->capacity, schedule_.group().constant().value_or(1) *
                                                            schedule_.elements_in_step());
    for (const ExprId id : reductions) out_.line("{} total{};", accumulator_type(id, steps), id);
    if (!holds_rows_) {
      enter(text("for (i64 start = 0; start < length; start += group.size * {}) {",
                 schedule_.steps * schedule_.elements_in_step()));
    }
    fetch_for(goals);
    enter_row_steps();
    define(goals);
    for (const ExprId id : reductions) accumulate(id, text("total{}", id));
    if (reductions.empty()) write_stores(outputs_with(/*per_point=*/true));
    leave();
    if (!holds_rows_) {
      leave();
      held_.clear();
    }
    for (const ExprId id : reductions) {
      out_.line("const {} result{} = group.{}<{}>(total{}.each_lane());", type_of(id), id,
                schedule_.kind == Kind::Rows ? "combine_lanes" : "combine",
                combiner_name(std::get<ir::Reduce>(nest_.exprs[id].attributes).combine), id);
    }
  }

  const Schedule& schedule_;
  const Nest& nest_;
  std::vector<Index> counts_;
  std::string team_;
  Writer& out_;
  int sweep_ = 0;
  bool holds_rows_ = false;
  std::set<ExprId> held_;  ///< In an array of registers, with an element for each step.
};

}  // namespace

void write_nest_body(const Plan& plan, const Schedule& schedule, const std::string& team,
                     Writer& out) {
  CudaNestWriter(plan, schedule, team, out).write();
}

}  // namespace tilewright::cuda
