// The host's side of the high-level kernel API.
#pragma once

#include "register/tilingdata_base.h"
#include "tilewright_host/shape.h"
#include "tiling/platform/platform_ascendc.h"

namespace ge {

struct Shape : gert::Shape {
  Shape() = default;
  explicit Shape(const std::vector<int64_t>& extents)
      : gert::Shape(extents.data(), extents.size()) {}
  std::vector<int64_t> GetDims() const { return {begin(), end()}; }
};

}  // namespace ge

namespace optiling {

BEGIN_TILING_DATA_DEF(UnPadTiling)
TILING_DATA_FIELD_DEF(uint32_t, srcHeight)
TILING_DATA_FIELD_DEF(uint32_t, srcWidth)
END_TILING_DATA_DEF

}  // namespace optiling

namespace matmul_tiling {}

namespace AscendC {

inline void GetUnPadMaxMinTmpSize(const platform_ascendc::PlatformAscendC& /*platform*/,
                                  const ge::Shape& shape, uint32_t typeSize, uint32_t& most,
                                  uint32_t& least) {
  constexpr int64_t kRowsAtOnce = 16;
  least = std::max<int64_t>(kRowsAtOnce * shape.GetDim(1) * typeSize, 256);
  most = std::max<int64_t>(shape.GetShapeSize() * typeSize, least);
}

inline void UnPadTilingFunc(const ge::Shape& shape, uint32_t /*tmpBytes*/, uint32_t /*typeSize*/,
                            optiling::UnPadTiling& tiling) {
  tiling.set_srcHeight(shape.GetDim(0));
  tiling.set_srcWidth(shape.GetDim(1));
}

}  // namespace AscendC
