// Changes to a fused plan, after which all of its work is nests that the chip's cores can tile.
#pragma once

#include "compiler/plan/plan.h"

namespace tilewright::ascendc {

/// Adds nests, buffers and symbols to a plan, with numbers that it does not use yet.
class PlanEditor {
 public:
  explicit PlanEditor(plan::Plan& edited);

  /// Returns the nest's index.
  int add(plan::Nest nest);
  /// A row-major temporary. `loop` is the parallel loop whose iterations each need their own.
  ir::BufferId add_buffer(std::string_view name, DType dtype, const std::vector<Index>& shape,
                          std::optional<Symbol> loop);
  /// A Loop or Read symbol that nothing uses yet.
  Symbol fresh(Symbol::Kind kind) { return {kind, next_symbol_++}; }

  /// `rewrite_steps` calls this for each step that is not a loop or a branch, with the counter of
  /// the innermost parallel loop around it, if any. It returns the steps that take that one's
  /// place.
  using Rewrite = std::function<plan::Steps(const plan::Step&, std::optional<Symbol>)>;
  void rewrite_steps(const Rewrite& rewrite);

  plan::Plan& plan;

 private:
  ir::BufferId next_buffer_ = 0;
  int next_symbol_ = 0;
};

/// An axis to add to a nest. Its symbol is one that fusion never uses.
plan::Axis extra_axis(Index extent, Index capacity);
plan::Expr load_of(const plan::Plan& plan, const plan::Access& access);
/// The element of a buffer from `add_buffer` whose shape is these axes' capacities.
plan::Access element_of(const plan::Plan& plan, ir::BufferId buffer,
                        std::span<const plan::Axis> axes);
plan::Nest copy_nest(const plan::Plan& plan, std::vector<plan::Axis> axes, const plan::Access& to,
                     const plan::Access& from);

/// For each window, the nests that fill its copy with zeros, and then with its source.
using WindowNests = std::map<ir::BufferId, std::array<int, 2>>;
WindowNests add_window_nests(PlanEditor& editor);

/// Gives each reduction that may have too few rows for the cores a second form, in which they share
/// the rows' length. The launch's sizes choose between the two.
void share_long_rows(PlanEditor& editor, int cores);

/// How a nest's addresses depend on data.
struct Indexing {
  Symbol position;      ///< Stands in the address that is indexed.
  plan::ExprId source;  ///< The Load that gives the position. Nothing else uses it.
  Index limit;
  bool skips_negative;
  bool is_scatter;
  /// The axes along which a tile is one element thick, so that it has one position. If a gather has
  /// none, and `source` varies, the scalar unit fetches each element of the tile.
  plan::AxisSet stepped;
};
/// Turns gathers and scatters into nests, and returns the Indexing of each by the nest's index.
/// Throws UserError for other library calls.
std::map<int, Indexing> lower_indexing(PlanEditor& editor);

}  // namespace tilewright::ascendc
