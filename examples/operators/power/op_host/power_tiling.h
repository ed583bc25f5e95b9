#pragma once

#include "register/tilingdata_base.h"

namespace optiling {

constexpr size_t kMaxRank = 10;

BEGIN_TILING_DATA_DEF(PowerLayout)
TILING_DATA_FIELD_DEF_ARR(uint64_t, kMaxRank, strides);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(PowerLayoutOp, PowerLayout);

BEGIN_TILING_DATA_DEF(PowerTiling)
TILING_DATA_FIELD_DEF(uint32_t, rank);
TILING_DATA_FIELD_DEF(uint64_t, length);
TILING_DATA_FIELD_DEF(uint64_t, blockLength);
TILING_DATA_FIELD_DEF_ARR(uint64_t, kMaxRank, shape);
TILING_DATA_FIELD_DEF_STRUCT(PowerLayout, base);
TILING_DATA_FIELD_DEF_STRUCT(PowerLayout, exponent);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(Power, PowerTiling);

}  // namespace optiling
