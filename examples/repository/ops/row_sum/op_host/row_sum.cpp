// y[i] = x[i, 0] + x[i, 1] + ...
#include <algorithm>

#include "../op_kernel/row_sum_tiling_data.h"
#include "log/log.h"
#include "register/op_def_registry.h"
#include "util/platform_util.h"

namespace ops {

static ge::graphStatus Tile(gert::TilingContext* context) {
  constexpr int64_t kLongestRow = 8192;  // The kernel keeps a whole row in local memory.
  const gert::Shape& shape = context->GetInputShape(0)->GetStorageShape();
  OP_CHECK_IF(shape.GetDimNum() != 2 || shape[1] < 1 || shape[1] > kLongestRow,
              OP_LOGE(context, "x must be a matrix with 1 to %ld columns", kLongestRow),
              return ge::GRAPH_FAILED);
  auto* data = context->GetTilingData<RowSumTilingData>();
  data->rows = shape[0];
  data->length = shape[1];
  return context->SetBlockDim(std::min<uint64_t>(data->rows, Ops::Base::GetAivCoreNum(context)));
}

static ge::graphStatus InferSums(gert::InferShapeContext* context) {
  *context->GetOutputShape(0) = {context->GetInputShape(0)->GetDim(0)};
  return ge::GRAPH_SUCCESS;
}

class RowSum : public OpDef {
 public:
  explicit RowSum(const char* name) : OpDef(name) {
    Input("x")
        .ParamType(REQUIRED)
        .DataType({ge::DT_FLOAT})
        .Format({ge::FORMAT_ND})
        .AutoContiguous();
    Output("y").ParamType(REQUIRED).DataType({ge::DT_FLOAT}).Format({ge::FORMAT_ND});
    SetInferShape(InferSums);
    AICore().SetTiling(Tile).AddConfig("ascend910b");
  }
};

OP_ADD(RowSum);

}  // namespace ops
