#include "../op_kernel/adds_graph.h"
#include "atvoss/elewise/elewise_tiling.h"
#include "log/log.h"
#include "register/op_impl_registry.h"

namespace optiling {
namespace {

using namespace adds_op;

ge::graphStatus Split(gert::TilingContext* context, ge::DataType dtype, EleBaseTilingData& split) {
  ElewiseBaseTiling tiling(context);
  switch (dtype) {
    case ge::DT_FLOAT16: return tiling.DoTiling<Graph<half>::Dag>(split);
    case ge::DT_BF16: return tiling.DoTiling<Graph<bfloat16_t>::Dag>(split);
    case ge::DT_INT16: return tiling.DoTiling<Graph<int16_t>::Dag>(split);
    case ge::DT_INT32: return tiling.DoTiling<Graph<int32_t>::Dag>(split);
    case ge::DT_INT64: return tiling.DoTiling<Graph<int64_t>::Dag>(split);
    default: return tiling.DoTiling<Graph<float>::Dag>(split);
  }
}

ge::graphStatus Tile(gert::TilingContext* context) {
  OP_CHECK_IF(*context->GetInputShape(0) != *context->GetOutputShape(0),
              OP_LOGE(context, "x and y must have one shape"), return ge::GRAPH_FAILED);
  const ge::DataType dtype = context->GetInputDesc(0)->GetDataType();
  auto* data = context->GetTilingData<TilingData>();
  if (const auto status = Split(context, dtype, data->split)) return status;
  data->value = *context->GetAttrs()->GetFloat(0);
  context->SetBlockDim(data->split.blockNum);
  return context->SetTilingKey(GET_TPL_TILING_KEY(data->split.scheMode, dtype));
}

}  // namespace

IMPL_OP_OPTILING(Adds).Tiling(Tile);

}  // namespace optiling
