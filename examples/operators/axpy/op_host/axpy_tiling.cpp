#include "../op_kernel/axpy_graph.h"
#include "atvoss/broadcast/broadcast_tiling.h"
#include "register/op_impl_registry.h"

namespace optiling {
namespace {

using namespace axpy_op;

template <typename T>
ge::graphStatus TileAs(gert::TilingContext* context) {
  BroadcastBaseTiling<typename Graph<T>::Dag> tiling(context);
  tiling.SetScalar(*context->GetAttrs()->GetFloat(0));
  if (const auto status = tiling.DoTiling()) return status;
  return context->SetTilingKey(GET_TPL_TILING_KEY(tiling.GetSchMode()));
}

ge::graphStatus Tile(gert::TilingContext* context) {
  switch (context->GetInputDesc(0)->GetDataType()) {
    case ge::DT_FLOAT: return TileAs<float>(context);
    case ge::DT_INT32: return TileAs<int32_t>(context);
    default: return TileAs<half>(context);  // Only the sizes of the types matter.
  }
}

}  // namespace

IMPL_OP_OPTILING(Axpy).Tiling(Tile);

}  // namespace optiling
