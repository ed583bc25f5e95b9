#include <algorithm>

#include "base/check.h"
#include "base/integers.h"
#include "compiler/passes/boxes.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/slicer.h"
#include "tilewright/tensor_ref.h"

namespace tilewright::passes {

using namespace ir;

namespace {

/// A result with no more elements than this makes too few tiles for the threads to share.
constexpr std::int64_t kMostResults = 128 * 128;
constexpr std::int64_t kMostChunks = 32;
/// A chunk has enough work to be worth a task, and is long enough to make its partial result cheap.
constexpr std::int64_t kLeastMultiplications = 1 << 19;
constexpr std::int64_t kLeastChunk = 1024;
constexpr std::int64_t kChunkStep = 64;

/// The length of the chunks to cut a product's depth into, or nothing if it should stay whole.
std::optional<Index> depth_chunk(const Program& program, const Node& matmul) {
  const Node& left = program.nodes[matmul.args[0]];
  const std::int64_t results = product(matmul.type.capacities()).constant().value_or(0);
  // A wide product is not split, since the threads can share its columns. Nor is a convolution: its
  // left operand is a Reshape of its windows, and a chunk of that could be read only from a copy.
  const bool is_wide = guess(matmul.type.dims.back().capacity) > 256;
  if (results == 0 || results > kMostResults || is_wide || left.op == Op::Reshape ||
      matmul.type.rank() == kMaxRank)
    return std::nullopt;
  const Index& depth = left.type.dims.back().capacity;
  const std::int64_t least =
      round_up(std::max(kLeastMultiplications / std::max<std::int64_t>(results, 16), kLeastChunk),
               kChunkStep);
  if (provably_at_most(depth, 4 * least - 1)) return std::nullopt;
  return max(least / kChunkStep, ceil_div(depth, kMostChunks * kChunkStep)) * kChunkStep;
}

}  // namespace

Program split_long_depths(Program program) {
  const std::vector<int> uses = count_uses(program);
  const auto split = [&](const Node& matmul, Rewriter& edit) -> std::optional<ValueId> {
    if (matmul.op != Op::Matmul || edit.is_in_loop()) return std::nullopt;
    const std::optional<Index> chunk = depth_chunk(edit.program(), matmul);
    if (!chunk) return std::nullopt;
    const int rank = matmul.type.rank();
    const Dim depth = edit.type_of(matmul.args[0]).dims.back();
    Type partials = matmul.type;
    partials.dims.insert(partials.dims.begin(),
                         {ceil_div(depth.capacity, *chunk), ceil_div(depth.extent, *chunk)});
    Type one = partials;
    one.dims[0] = Dim::full(1);

    const BufferId local = edit.declare_local(partials);
    edit.loop(partials.dims[0].extent, true, [&](const Index& number) {
      Slicer slicer(edit, [&](ValueId value) {
        const Op op = edit.node(value).op;
        return is_layout(op) || (is_elementwise(op) && value < count(uses) && uses[value] == 1);
      });
      std::vector<ValueId> parts;
      for (const int side : {0, 1}) {
        Box box = Box::whole(edit.type_of(matmul.args[side]));
        take_step(box, rank - 1 - side, number, *chunk);
        parts.push_back(slicer.slice(matmul.args[side], box));
      }
      std::vector<Index> offsets(rank + 1);
      offsets[0] = number;
      edit.store(local, offsets, edit.reshape(edit.add(Op::Matmul, matmul.type, parts), one.dims));
    });
    const ValueId total =
        edit.add(Op::Reduce, one, {edit.load(local, partials.dims)}, Reduce{Op::Add, 0, 0});
    return edit.reshape(total, matmul.type.dims);
  };
  return remove_unused(Rewriter::run(std::move(program), split));
}

}  // namespace tilewright::passes
