// Cores take different rows of a reduction, so a few long rows would leave most of them idle. Such
// a nest is cut up. For each of its sweeps, one nest reduces chunks of the rows, and a second
// combines those partial results. Then plain element-wise nests compute the outputs.
#include "base/check.h"
#include "targets/ascendc/rewrites.h"
#include "targets/ascendc/tile_ops.h"

namespace tilewright::ascendc {
namespace {

using namespace plan;
using ir::Op;

/// With fewer elements for a core than this, the barriers cost more than sharing saves.
constexpr std::int64_t kLeastChunk = 8192;
/// Where a reduction runs down columns, this many neighbours are a fair share for one core.
constexpr std::int64_t kColumnsTogether = 64;

/// Rewrites one nest with a reduction into the nests in which cores share its rows.
class RowSharer {
 public:
  RowSharer(PlanEditor& editor, int index, int cores)
      : editor_(editor), nest_(editor.plan.nests[index]), length_(*nest_.reduced) {
    const std::int64_t together =
        Geometry(editor.plan, nest_).reduces_last() ? 1 : kColumnsTogether;
    const std::int64_t most_rows = cores / 2 * together;
    const Index rows = product(capacities_of(nest_.outer));
    const std::int64_t least = kLeastChunk / together;
    is_wanted = less(rows, most_rows + 1) * less(2 * least - 1, length_.capacity) *
                less(2 * kLeastChunk - 1, rows * length_.capacity);
    rows_ = min(rows, most_rows);
    chunk_ = max(least, ceil_div(length_.capacity, cores * kRepeatLanes) * kRepeatLanes);
    chunks_ = extra_axis(ceil_div(length_.extent, chunk_), ceil_div(length_.capacity, chunk_));
    const std::vector<Index> strides = ir::row_major_strides(capacities_of(nest_.outer));
    for (size_t i = 0; i < strides.size(); ++i)
      row_ = row_ + nest_.outer[i].position() * strides[i];
  }

  Steps split() {
    for (int stage = 1; stage <= nest_.stages(); ++stage) reduce(stage);
    // Outputs with a value for each element are written before those with one for each row, since
    // the latter may overwrite something that the former read.
    for (const bool is_per_point : {true, false}) {
      Nest rest = with_known_totals();
      std::erase_if(rest.outputs,
                    [&](const Output& one) { return nest_.is_per_point(one) != is_per_point; });
      if (is_per_point) rest.outer.push_back(length_);
      rest.reduced.reset();
      if (!rest.outputs.empty()) run(std::move(rest));
    }
    return steps_;
  }

  /// 1 if the rows are few and long enough to be worth sharing. It may depend on the dynamic sizes.
  Index is_wanted;

 private:
  /// The nest, in which the reductions that have been finished are loads.
  [[nodiscard]] Nest with_known_totals() const {
    Nest nest = nest_;
    for (const auto& [id, buffer] : totals_) nest.exprs[id] = load_of(editor_.plan, {buffer, row_});
    return nest;
  }

  /// Adds the two nests for the reductions of one sweep. `parts` reduces each chunk of each row,
  /// and `whole` combines the chunks' results.
  void reduce(int stage) {
    Nest parts = with_known_totals();
    parts.outputs.clear();
    for (Index* address : parts.addresses())
      *address =
          substitute(*address, length_.symbol, chunks_.position() * chunk_ + length_.position());
    parts.outer.push_back(chunks_);
    parts.reduced = {length_.symbol, min(chunk_, length_.extent - chunks_.position() * chunk_),
                     chunk_};
    parts.unchunked_extent = length_.extent;
    Nest whole;
    whole.outer = nest_.outer;
    whole.reduced = chunks_;
    for (ExprId id = 0; id < count(nest_.exprs); ++id) {
      Expr expr = nest_.exprs[id];
      if (expr.op != Op::Reduce || expr.stage != stage) continue;
      const Access partial{editor_.add_buffer("partial", expr.dtype, {chunks_.capacity, rows_}, {}),
                           chunks_.position() * rows_ + row_};
      parts.outputs.push_back({partial.buffer, partial.address, id});
      expr.args = {count(whole.exprs)};
      whole.exprs.push_back(load_of(editor_.plan, partial));
      totals_[id] = editor_.add_buffer("total", expr.dtype, {rows_}, {});
      whole.outputs.push_back({totals_[id], row_, count(whole.exprs)});
      whole.exprs.push_back(std::move(expr));
    }
    run(std::move(parts));
    run(std::move(whole));
  }

  /// Drops the expressions that no output needs, and appends the nest to the steps.
  void run(Nest nest) {
    std::vector<ExprId> goals;
    for (const Output& output : nest.outputs) goals.push_back(output.value);
    const std::vector<bool> is_needed = nest.needed_for(goals, [](ExprId) { return false; });
    std::vector<ExprId> renamed(is_needed.size());
    std::vector<Expr> kept;
    for (ExprId id = 0; id < count(nest.exprs); ++id) {
      if (!is_needed[id]) continue;
      renamed[id] = count(kept);
      for (ExprId& arg : kept.emplace_back(nest.exprs[id]).args) arg = renamed[arg];
    }
    nest.exprs = std::move(kept);
    for (Output& output : nest.outputs) output.value = renamed[output.value];
    nest.reduced ? nest.annotate() : simplify_axes(nest);
    steps_.push_back({Run{editor_.add(std::move(nest))}});
  }

  PlanEditor& editor_;
  const Nest nest_;
  const Axis length_;
  Index rows_;  ///< How many there can be when the nest is split.
  Index row_;   ///< The number of the row.
  Index chunk_;
  Axis chunks_;
  std::map<ExprId, ir::BufferId> totals_;
  Steps steps_;
};

}  // namespace

void share_long_rows(PlanEditor& editor, int cores) {
  editor.rewrite_steps([&](const Step& step, std::optional<Symbol> parallel) -> Steps {
    const auto* const run = std::get_if<Run>(&step.kind);
    if (run == nullptr || parallel || !editor.plan.nests[run->nest].reduced) return {step};
    RowSharer sharer(editor, run->nest, cores);
    if (sharer.is_wanted == 0) return {step};
    if (sharer.is_wanted == 1) return sharer.split();
    return {{Branch{sharer.is_wanted, sharer.split(), {step}}}};
  });
}

}  // namespace tilewright::ascendc
