#include "../op_kernel/scale_add_tiling_data.h"
#include "log/log.h"
#include "register/op_impl_registry.h"
#include "util/math_util.h"
#include "util/platform_util.h"

namespace optiling {

static ge::graphStatus Tile(gert::TilingContext* context) {
  using namespace Ops::Base;
  constexpr uint64_t kBuffers = 6;  // Two for each tensor.
  constexpr uint64_t kGrain = 256;  // Elements, which make whole blocks in any dtype.

  const gert::Shape& shape = context->GetOutputShape(0)->GetStorageShape();
  for (const size_t input : {0, 1}) {
    OP_CHECK_IF(context->GetInputShape(input)->GetStorageShape() != shape,
                OP_LOGE(context, "x, y and z must have one shape"), return ge::GRAPH_FAILED);
  }
  const uint64_t bytes = ge::GetSizeByDataType(context->GetInputDesc(0)->GetDataType());
  auto* data = context->GetTilingData<ScaleAddTilingData>();
  data->length = shape.GetShapeSize();
  data->blockLength = CeilAlign(CeilDiv<uint64_t>(data->length, GetAivCoreNum(context)), kGrain);
  data->tileLength = FloorAlign(GetUbSize(context) / (kBuffers * bytes), kGrain);
  data->scale = *context->GetAttrs()->GetFloat(0);
  return context->SetBlockDim(CeilDiv(data->length, data->blockLength));
}

IMPL_OP_OPTILING(ScaleAdd).Tiling(Tile);

}  // namespace optiling
