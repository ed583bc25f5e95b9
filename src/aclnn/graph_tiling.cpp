// Tiling for the element-wise and broadcast schedulers.
#include "aclnn/platform.h"
#include "aclnn/spelling.h"
#include "aclnn/status.h"
#include "tilewright/npu/operands.h"
#include "tilewright_dag/tiling.h"
#include "tilewright_host/inference.h"
#include "tiling/tiling.h"

namespace tilewright::dag {
namespace {

using gert::Shape;
using Ops::Base::CeilAlign;
using Ops::Base::CeilDiv;

/// With less work than this, starting a core costs more than it saves.
constexpr int64_t kLeastBytesPerCore = 4096;
constexpr int64_t kRepeatBytes = npu::kRepeatBytes;

template <class... Args>
ge::graphStatus refuse(std::string_view pattern, const Args&... args) {
  ops::log(ops::Severity::Error, text(pattern, args...));
  return ge::GRAPH_FAILED;
}

/// The limits on cores and tile length, from which both kinds of tiling start.
struct Budget {
  Shape shape;  ///< Of the first output.
  int64_t elements = 0;
  int64_t cores = 0;
  int64_t grain = 0;
  int64_t longest_tile = 0;

  ge::graphStatus compute(const gert::TilingContext& context, const Footprint& footprint) {
    if (context.GetOutputShape(0) == nullptr) return refuse("the operator has no output");
    shape = context.GetOutputShape(0)->GetStorageShape();
    elements = shape.GetShapeSize();
    if (elements <= 0) return refuse("the output's shape, {}, has no elements", shape);
    const tiling::Chip& chip = context.GetPlatformInfo()->chip;
    cores = std::min<int64_t>(chip.vector_cores,
                              CeilDiv(elements * footprint.narrowest, kLeastBytesPerCore));
    grain = kRepeatBytes / footprint.narrowest;
    // Leave some local memory unallocated, since Select and the high-level functions borrow it.
    const int64_t room =
        chip.local_bytes - footprint.fixed_bytes - std::max(chip.select_scratch, kRepeatBytes);
    const int64_t bytes_per_element = footprint.buffers * footprint.widest;
    longest_tile = tiling::tile_length(room, bytes_per_element, grain);
    if (longest_tile * bytes_per_element <= room) return ge::GRAPH_SUCCESS;
    return refuse("the graph's {} buffers do not fit in local memory", footprint.buffers);
  }
};

/// Drops axes of size 1, and merges neighbouring axes along which the same inputs are broadcast.
void merge_axes(const Shape& output, const std::vector<gert::Tensor>& inputs, BroadcastPlan& plan) {
  std::optional<unsigned> earlier;
  for (size_t axis = 0; axis < output.GetDimNum(); ++axis) {
    if (output[axis] == 1) continue;
    unsigned stretched = 0;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Shape& input = inputs[i].GetStorageShape();
      const size_t missing = output.GetDimNum() - std::min(input.GetDimNum(), output.GetDimNum());
      if (axis < missing || input[axis - missing] == 1) stretched |= 1U << i;
    }
    if (std::exchange(earlier, stretched) != stretched) plan.shape[plan.rank++] = 1;
    plan.shape[plan.rank - 1] *= output[axis];
    for (size_t i = 0; i < inputs.size(); ++i)
      plan.stretched_axes[i] |= (stretched >> i & 1U) << (plan.rank - 1);
  }
  if (plan.rank == 0) plan.shape[plan.rank++] = 1;
}

}  // namespace

ge::graphStatus tile_elementwise(gert::TilingContext& context, const Footprint& footprint,
                                 bool checks_shapes, Ops::Base::EleBaseTilingData& data) {
  Budget budget;
  if (const auto status = budget.compute(context, footprint)) return status;
  for (const gert::Tensor& input : context.tw_node.inputs.tensors) {
    if (checks_shapes && input.GetStorageShape() != budget.shape && input.GetShapeSize() != 1 &&
        budget.elements != 1) {
      return refuse("an input has the shape {}, and the output {}", input.GetStorageShape(),
                    budget.shape);
    }
  }
  const int64_t block = block_length(budget.elements, budget.cores);
  const int64_t blocks = CeilDiv(budget.elements, block);
  const int64_t last_block = budget.elements - (blocks - 1) * block;
  const int64_t tile = tiling::balance(block, budget.longest_tile, budget.grain);
  data = {.dim0 = budget.elements,
          .coreNum = static_cast<int32_t>(budget.cores),
          .ubFormer = static_cast<int32_t>(tile),
          .blockFormer = block,
          .blockNum = blocks,
          .ubLoopOfFormerBlock = CeilDiv(block, tile),
          .ubLoopOfTailBlock = CeilDiv(last_block, tile),
          .ubTailOfFormerBlock = (block - 1) % tile + 1,
          .ubTailOfTailBlock = (last_block - 1) % tile + 1,
          .elemNum = tile,
          .scheMode = 1};
  return ge::GRAPH_SUCCESS;
}

ge::graphStatus tile_broadcast(gert::TilingContext& context, const Footprint& footprint,
                               BroadcastPlan& plan) {
  Budget budget;
  if (const auto status = budget.compute(context, footprint)) return status;
  const std::vector<gert::Tensor>& inputs = context.tw_node.inputs.tensors;
  if (budget.shape.GetDimNum() > BroadcastPlan::kMaxRank ||
      inputs.size() > BroadcastPlan::kMaxInputs) {
    return refuse("a broadcast takes at most {} inputs, of rank {}", BroadcastPlan::kMaxInputs,
                  BroadcastPlan::kMaxRank);
  }
  const Shape output = budget.shape.IsScalar() ? Shape{1} : budget.shape;
  for (const gert::Tensor& input : inputs) {
    if (Shape met; !ops::broadcast_shapes(input.GetStorageShape(), output, met) || met != output) {
      return refuse("an input's shape, {}, does not broadcast to the output's, {}",
                    input.GetStorageShape(), budget.shape);
    }
  }
  plan = {};
  merge_axes(output, inputs, plan);

  const int64_t wanted = std::min(budget.longest_tile, CeilDiv(budget.elements, budget.cores));
  int64_t inner = 1;
  for (plan.split_axis = plan.rank - 1;
       plan.split_axis > 0 && inner * plan.shape[plan.split_axis] <= wanted; --plan.split_axis) {
    inner *= plan.shape[plan.split_axis];
  }
  const int64_t extent = plan.shape[plan.split_axis];
  const int64_t chunk = tiling::balance(extent, wanted / inner, 1);
  plan.chunk = static_cast<int32_t>(chunk);
  plan.buffer_length = static_cast<int32_t>(CeilAlign(chunk * inner, budget.grain));
  plan.tiles = budget.elements / (extent * inner) * CeilDiv(extent, chunk);
  context.GetWorkspaceSizes(1)[0] = context.GetPlatformInfo()->chip.system_workspace;
  return context.SetBlockDim(std::min(budget.cores, plan.tiles));
}

ge::graphStatus Scalars::keep_in(char* place, size_t room) {
  place_ = place;
  room_ = room;
  if (bytes_.size() > room)
    return refuse("the scalars take {} bytes, and there is room for {}", bytes_.size(), room);
  bytes_.copy(place, room);
  return ge::GRAPH_SUCCESS;
}

}  // namespace tilewright::dag
