// y = max(x @ weight.T + bias, 0), with FP16 matrices and an FP32 bias and result.
#include "linear_relu_tiling.h"
#include "log/log.h"
#include "register/op_def_registry.h"
#include "register/op_impl_registry.h"

namespace optiling {
namespace {

using matmul_tiling::CubeFormat;
using matmul_tiling::DataType;
using matmul_tiling::TPosition;

/// The kernel keeps two tiles of FP32 results in the unified buffer.
constexpr int32_t kMostTileSide = 128;

ge::graphStatus Tile(gert::TilingContext* context) {
  const gert::Shape& x = context->GetInputShape(0)->GetStorageShape();
  const gert::Shape& weight = context->GetInputShape(1)->GetStorageShape();
  const gert::Shape& bias = context->GetInputShape(2)->GetStorageShape();
  OP_CHECK_IF(x.GetDimNum() != 2 || bias.GetDimNum() != 1 ||
                  weight != gert::Shape({bias.GetDim(0), x.GetDim(1)}),
              OP_LOGE(context, "the shapes must be [m, k], [n, k] and [n]"),
              return ge::GRAPH_FAILED);
  const auto m = static_cast<int32_t>(x.GetDim(0));
  const auto n = static_cast<int32_t>(bias.GetDim(0));
  const auto k = static_cast<int32_t>(x.GetDim(1));

  const platform_ascendc::PlatformAscendC platform(context->GetPlatformInfo());
  matmul_tiling::MultiCoreMatmulTiling cube(platform);
  cube.SetDim(static_cast<int32_t>(platform.GetCoreNumAiv()));
  cube.SetAType(TPosition::GM, CubeFormat::ND, DataType::DT_FLOAT16);
  cube.SetBType(TPosition::GM, CubeFormat::ND, DataType::DT_FLOAT16, /*isTrans=*/true);
  cube.SetCType(TPosition::VECIN, CubeFormat::ND_ALIGN, DataType::DT_FLOAT);
  cube.SetBiasType(TPosition::GM, CubeFormat::ND, DataType::DT_FLOAT);
  cube.SetOrgShape(m, n, k);
  cube.SetShape(m, n, k);
  cube.EnableBias(true);
  cube.SetTraverse(matmul_tiling::MatrixTraverse::FIRSTN);
  cube.SetBufferSpace(-1, kMostTileSide * kMostTileSide * sizeof(float));
  LinearReluTiling tiling;
  OP_CHECK_IF(cube.GetTiling(tiling.cube) == -1, OP_LOGE(context, "an axis is empty"),
              return ge::GRAPH_FAILED);

  tiling.SaveToBuffer(context->GetRawTilingData()->GetData(),
                      context->GetRawTilingData()->GetCapacity());
  context->GetRawTilingData()->SetDataSize(tiling.GetDataSize());
  context->GetWorkspaceSizes(1)[0] = platform.GetLibApiWorkSpaceSize();
  // A block is a cube core and two vector cores.
  return context->SetBlockDim((tiling.cube.get_usedCoreNum() + 1) / 2);
}

}  // namespace

IMPL_OP_OPTILING(LinearRelu).Tiling(Tile);

}  // namespace optiling

namespace ops {
namespace {

ge::graphStatus InferShape(gert::InferShapeContext* context) {
  *context->GetOutputShape(0) =
      gert::Shape({context->GetInputShape(0)->GetDim(0), context->GetInputShape(1)->GetDim(0)});
  return ge::GRAPH_SUCCESS;
}

}  // namespace

class LinearRelu : public OpDef {
 public:
  explicit LinearRelu(const char* name) : OpDef(name) {
    Input("x").DataType({ge::DT_FLOAT16}).Format({ge::FORMAT_ND});
    Input("weight").DataType({ge::DT_FLOAT16}).Format({ge::FORMAT_ND});
    Input("bias").DataType({ge::DT_FLOAT}).Format({ge::FORMAT_ND});
    Output("y").DataType({ge::DT_FLOAT}).Format({ge::FORMAT_ND});
    AICore().AddConfig("ascend910b");
  }
};

OP_ADD(LinearRelu);
IMPL_OP_INFERSHAPE(LinearRelu).InferShape(InferShape);

}  // namespace ops
