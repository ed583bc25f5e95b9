// A gather or a scatter is a copy in which one address has a position that is read from memory.
#include "base/check.h"
#include "targets/ascendc/rewrites.h"

namespace tilewright::ascendc {
namespace {

using namespace plan;
using ir::Op;

/// The nest's expression 0 loads the data, and expression 1 the position. A scatter that combines
/// also loads the old value.
std::pair<Nest, Indexing> as_nest(PlanEditor& editor, const LibraryCall& call) {
  const Plan& plan = editor.plan;
  const auto& indexed = call.node.get<ir::Indexed>();
  const bool is_scatter = call.node.op == Op::Scatter;
  const Symbol position = editor.fresh(Symbol::Kind::Read);
  Access to = call.to;
  Access from = call.from;
  Index& moved = (is_scatter ? to : from).address;
  moved = moved + index_of(position) * call.indexed_stride;
  std::vector<Axis> axes = call.outer;
  axes.push_back(call.line);

  Nest nest = copy_nest(plan, axes, to, from);
  const ExprId source = count(nest.exprs);
  nest.exprs.push_back(load_of(plan, *call.positions));
  if (indexed.combine) {
    const ExprId old = count(nest.exprs);
    nest.exprs.push_back(load_of(plan, to));
    nest.outputs[0].value = count(nest.exprs);
    nest.exprs.push_back({*indexed.combine, nest.exprs[old].dtype, {old, 0}, {}, {}, {}});
  }
  for (Expr& expr : nest.exprs) expr.where = call.node.where;
  simplify_axes(nest);

  AxisSet stepped = nest.exprs[source].axes;
  if (is_scatter) stepped |= nest.outer_axes() & ~axes_in(nest.outputs[0].address);
  // If the position varies along the last axis, each tile would be one element, with a copy in and
  // a copy out of its own. So keep whole tiles, and let the scalar unit fetch their elements.
  if (!is_scatter && !indexed.allows_negative && !nest.outer.empty() &&
      (stepped & nest.outer.back().bit()) != 0) {
    stepped = 0;
    nest.exprs[0].op = Op::Gather;
    nest.exprs[0].axes = nest.outer_axes();
  }
  const bool is_signed = is(nest.exprs[source].dtype, kSignedIntegers);
  return {
      nest,
      {position, source, call.limit, indexed.allows_negative && is_signed, is_scatter, stepped}};
}

}  // namespace

std::map<int, Indexing> lower_indexing(PlanEditor& editor) {
  std::map<int, Indexing> all;
  editor.rewrite_steps([&](const Step& step, std::optional<Symbol>) -> Steps {
    const auto* const invoke = std::get_if<Invoke>(&step.kind);
    if (invoke == nullptr) return {step};
    const LibraryCall& call = editor.plan.library_calls[invoke->library_call];
    if (!call.positions) {
      throw UserError(
          call.node.where,
          text("{}: the ascendc target cannot express it: each result depends on a whole line",
               call.node.op));
    }
    auto [nest, indexing] = as_nest(editor, call);
    const int index = editor.add(std::move(nest));
    all.emplace(index, indexing);
    return {{Run{index}}};
  });
  editor.plan.library_calls.clear();
  return all;
}

}  // namespace tilewright::ascendc
