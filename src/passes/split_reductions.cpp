#include <algorithm>

#include "passes/passes.h"
#include "passes/rewrite.h"

namespace tilewright::passes {

using namespace ir;

namespace {

/// The partial results are kept in memory, so their number is bounded.
constexpr std::int64_t kMostChunks = 64;
constexpr std::int64_t kLeastRowChunk = 1 << 14;
constexpr std::int64_t kLeastColumnsChunk = 1 << 17;
/// With more results than these, threads have enough to share. Neighbouring columns go to one
/// thread, so it takes many more of those.
constexpr std::int64_t kEnoughRows = 16;
constexpr std::int64_t kEnoughColumns = 4096;

/// The length of the runs to reduce first, if the reduction is worth splitting.
std::optional<Index> chunk_length(const Type& operand, int axis) {
  const std::vector<Index> sizes = operand.capacities();
  const auto rows = product(std::span(sizes).first(axis)).constant();
  const auto columns = product(std::span(sizes).subspan(axis + 1)).constant();
  if (!rows || !columns || *rows * *columns == 0) return std::nullopt;
  if (*rows >= kEnoughRows || *rows * *columns > kEnoughColumns) return std::nullopt;

  const std::int64_t step = *columns == 1 ? 1024 : 64;
  const Index least =
      ceil_div(*columns == 1 ? kLeastRowChunk : kLeastColumnsChunk, *columns * step) * step;
  if (const auto length = sizes[axis].constant()) {
    if (provably_at_most(*length, 4 * least)) return std::nullopt;
  } else if (*columns == 1 && *rows > 1) {
    return std::nullopt;  // Such rows are usually short, and better fused with their readers.
  }
  return max(least, ceil_div(sizes[axis], kMostChunks * step) * step);
}

}  // namespace

Program split_long_reductions(Program program) {
  return Rewriter::run(
      std::move(program), [](const Node& node, Rewriter& edit) -> std::optional<ValueId> {
        if (node.op != Op::Reduce) return std::nullopt;
        const auto& whole = node.get<Reduce>();
        Type type = edit.node(node.args[0]).type;
        const auto chunk = chunk_length(type, whole.axis);
        if (!chunk) return std::nullopt;
        Dim& dim = type.dims[whole.axis];
        dim = {ceil_div(dim.capacity, *chunk), ceil_div(dim.extent, *chunk)};
        const ValueId partial =
            edit.add(Op::Reduce, type, node.args, Reduce{whole.combine, whole.axis, *chunk});
        return edit.add(Op::Reduce, node.type, {partial}, whole);
      });
}

}  // namespace tilewright::passes
