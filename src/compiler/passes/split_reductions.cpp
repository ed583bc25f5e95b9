#include <algorithm>

#include "compiler/passes/passes.h"
#include "compiler/passes/rewrite.h"

namespace tilewright::passes {

using namespace ir;

namespace {

/// The length of the runs to reduce first, if the reduction is worth splitting.
std::optional<Index> chunk_length(const Type& operand, int axis, const Splitting& splitting) {
  const std::vector<Index> sizes = operand.capacities();
  const auto rows = product(std::span(sizes).first(axis)).constant();
  const Index columns = product(std::span(sizes).subspan(axis + 1));
  if (!rows || !(columns.constant() || splitting.splits_dynamic_columns)) return std::nullopt;
  const std::int64_t results = *rows * columns.constant().value_or(1);
  if (results == 0 || *rows >= splitting.enough_rows || results > splitting.enough_columns)
    return std::nullopt;

  const std::int64_t step = columns == 1 ? 1024 : 64;
  const Index least =
      ceil_div(columns == 1 ? splitting.least_row_chunk : splitting.least_columns_chunk,
               max(columns, 1) * step) *
      step;
  if (const auto length = sizes[axis].constant()) {
    if (provably_at_most(*length, 4 * least.constant().value_or(step))) return std::nullopt;
  } else if (columns == 1 && *rows > 1) {
    return std::nullopt;  // Such rows are usually short, and better fused with their readers.
  }
  return max(least, ceil_div(sizes[axis], splitting.most_chunks * step) * step);
}

}  // namespace

Program split_long_reductions(Program program, const Splitting& splitting) {
  return Rewriter::run(
      std::move(program), [&](const Node& node, Rewriter& edit) -> std::optional<ValueId> {
        if (node.op != Op::Reduce) return std::nullopt;
        const auto& whole = node.get<Reduce>();
        Type type = edit.node(node.args[0]).type;
        const auto chunk = chunk_length(type, whole.axis, splitting);
        if (!chunk) return std::nullopt;
        Dim& dim = type.dims[whole.axis];
        dim = {ceil_div(dim.capacity, *chunk), ceil_div(dim.extent, *chunk)};
        const ValueId partial =
            edit.add(Op::Reduce, type, node.args, Reduce{whole.combine, whole.axis, *chunk});
        return edit.add(Op::Reduce, node.type, {partial}, whole);
      });
}

}  // namespace tilewright::passes
