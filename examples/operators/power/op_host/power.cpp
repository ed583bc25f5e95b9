// The definition, the shape inference and the tiling of result = base ** exponent.
#include "infershape_broadcast_util.h"
#include "log/log.h"
#include "power_tiling.h"
#include "register/op_def_registry.h"
#include "util/math_util.h"
#include "util/platform_util.h"

namespace optiling {
namespace {

using namespace Ops::Base;

/// A core takes a multiple of this many elements, which is whole blocks in any dtype.
constexpr uint64_t kGrain = 512;

void SetStrides(const gert::Shape& operand, size_t rank, PowerLayout& layout) {
  uint64_t stride = 1;
  for (size_t back = 1; back <= operand.GetDimNum(); ++back) {
    const int64_t extent = operand[operand.GetDimNum() - back];
    layout.get_strides()[rank - back] = extent == 1 ? 0 : stride;
    stride *= extent;
  }
}

ge::graphStatus Tile(gert::TilingContext* context) {
  const gert::Shape& base = context->GetInputShape(0)->GetStorageShape();
  const gert::Shape& exponent = context->GetInputShape(1)->GetStorageShape();
  const gert::Shape& result = context->GetOutputShape(0)->GetStorageShape();
  gert::Shape shape;
  OP_CHECK_IF(!BroadcastShape(&base, &exponent, &shape) || shape != result,
              OP_LOGE(context, "the operands do not broadcast to %s", ToString(result).c_str()),
              return ge::GRAPH_FAILED);
  OP_CHECK_IF(shape.GetDimNum() > kMaxRank, OP_LOGE(context, "the rank is over %zu", kMaxRank),
              return ge::GRAPH_FAILED);
  if (shape.IsScalar()) shape = {1};

  PowerTiling tiling;
  tiling.set_rank(shape.GetDimNum());
  for (size_t axis = 0; axis < shape.GetDimNum(); ++axis) tiling.get_shape()[axis] = shape[axis];
  SetStrides(base, shape.GetDimNum(), tiling.base);
  SetStrides(exponent, shape.GetDimNum(), tiling.exponent);
  const uint64_t length = shape.GetShapeSize();
  tiling.set_length(length);
  tiling.set_blockLength(CeilAlign(CeilDiv<uint64_t>(length, GetAivCoreNum(context)), kGrain));

  gert::TilingData* buffer = context->GetRawTilingData();
  tiling.SaveToBuffer(buffer->GetData(), buffer->GetCapacity());
  buffer->SetDataSize(tiling.GetDataSize());
  return context->SetBlockDim(CeilDiv(length, tiling.get_blockLength()));
}

}  // namespace
}  // namespace optiling

namespace ops {

class Power : public OpDef {
 public:
  explicit Power(const char* name) : OpDef(name) {
    using namespace ge;
    // Each dtype with itself, and then three mixed rows.
    const auto rows = [](std::initializer_list<DataType> mixed) {
      std::vector<DataType> dtypes{DT_FLOAT, DT_FLOAT16, DT_BF16, DT_INT32,
                                   DT_INT16, DT_INT8,    DT_UINT8};
      dtypes.insert(dtypes.end(), mixed);
      return dtypes;
    };
    Input("base").DataType(rows({DT_FLOAT16, DT_INT8, DT_UINT8})).FormatList({FORMAT_ND});
    Input("exponent").DataType(rows({DT_INT32, DT_FLOAT, DT_INT8})).FormatList({FORMAT_ND});
    Output("result").DataType(rows({DT_FLOAT16, DT_FLOAT, DT_INT16})).FormatList({FORMAT_ND});
    SetInferShape(Ops::Base::InferShape4Broadcast);
    AICore().SetTiling(optiling::Tile).AddConfig("ascend910b");
  }
};

OP_ADD(Power);

}  // namespace ops
