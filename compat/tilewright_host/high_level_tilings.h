// The tiling data of the high-level functions, and the host functions that fill it.
//
// Each tiling has two types of the same name. The class in `optiling`, defined here, has setters
// and can be a field of tiling data that is declared with BEGIN_TILING_DATA_DEF. The plain struct
// in tilewright_kernel/tilings.h is what kernels see. The functions here accept either.
#pragma once

#include "register/tilingdata_base.h"
#include "tilewright_host/scratch_sizes.h"
#include "tilewright_kernel/tilings.h"

namespace optiling {

BEGIN_TILING_DATA_DEF(UnPadTiling)
TILING_DATA_FIELD_DEF(uint32_t, srcHeight)
TILING_DATA_FIELD_DEF(uint32_t, srcWidth)
END_TILING_DATA_DEF

inline namespace tilewright_yielding {

BEGIN_TILING_DATA_DEF(SoftMaxTiling)
TILING_DATA_FIELD_DEF(uint32_t, srcM)
TILING_DATA_FIELD_DEF(uint32_t, srcK)
END_TILING_DATA_DEF

BEGIN_TILING_DATA_DEF(LogSoftMaxTiling)
TILING_DATA_FIELD_DEF(uint32_t, srcM)
TILING_DATA_FIELD_DEF(uint32_t, srcK)
END_TILING_DATA_DEF

BEGIN_TILING_DATA_DEF(RmsNormTiling)
TILING_DATA_FIELD_DEF(uint32_t, bLength)
TILING_DATA_FIELD_DEF(uint32_t, sLength)
TILING_DATA_FIELD_DEF(uint32_t, hLength)
TILING_DATA_FIELD_DEF(uint32_t, originalHLength)
END_TILING_DATA_DEF

BEGIN_TILING_DATA_DEF(LayerNormTiling)
TILING_DATA_FIELD_DEF(uint32_t, bLength)
TILING_DATA_FIELD_DEF(uint32_t, sLength)
TILING_DATA_FIELD_DEF(uint32_t, hLength)
TILING_DATA_FIELD_DEF(uint32_t, originalHLength)
END_TILING_DATA_DEF

BEGIN_TILING_DATA_DEF(LayerNormSeparateTiling)
TILING_DATA_FIELD_DEF(uint32_t, aLength)
TILING_DATA_FIELD_DEF(uint32_t, rLength)
END_TILING_DATA_DEF

BEGIN_TILING_DATA_DEF(TopkTiling)
TILING_DATA_FIELD_DEF(uint32_t, k)
END_TILING_DATA_DEF

}  // namespace tilewright_yielding
}  // namespace optiling

// Sets a field of `tiling`: directly in the plain struct, or through the class's setter.
#define TW_SET(field, value)                            \
  do {                                                  \
    if constexpr (requires { tiling.field; }) {         \
      tiling.field = static_cast<uint32_t>(value);      \
    } else {                                            \
      tiling.set_##field(static_cast<uint32_t>(value)); \
    }                                                   \
  } while (false)

namespace AscendC {
inline namespace tilewright_yielding {

template <class Tiling>
void UnPadTilingFunc(const ge::Shape& shape, uint32_t /*tmpBytes*/, uint32_t /*size*/,
                     Tiling& tiling) {
  TW_SET(srcHeight, shape.GetDim(0));
  TW_SET(srcWidth, shape.GetDim(1));
}

#define TW_SOFTMAX(Name, ...)                                                \
  template <class Tiling, class... Flags>                                    \
  void Name(const ge::Shape& shape, __VA_ARGS__, Tiling& tiling, Flags...) { \
    TW_SET(srcM, tw_scratch::rows_of(shape));                                \
    TW_SET(srcK, tw_scratch::columns_of(shape));                             \
  }
TW_SOFTMAX(SoftMaxTilingFunc, uint32_t /*size*/, uint32_t /*tmpBytes*/);
TW_SOFTMAX(LogSoftMaxTilingFunc, uint32_t /*size*/, uint32_t /*tmpBytes*/);
TW_SOFTMAX(SoftMaxFlashTilingFunc, uint32_t /*size*/, uint32_t /*tmpBytes*/);
TW_SOFTMAX(SoftMaxGradTilingFunc, uint32_t /*size*/, uint32_t /*tmpBytes*/);
TW_SOFTMAX(SoftMaxFlashV2TilingFunc, uint32_t /*size*/, uint32_t /*statisticSize*/,
           uint32_t /*tmpBytes*/);
#undef TW_SOFTMAX

inline bool IsBasicBlockInSoftMax(const ::SoftMaxTiling& tiling, uint32_t size = 2) {
  return tiling.srcM % 8 == 0 && tiling.srcK % 64 == 0 && tiling.srcK >= 256 / size &&
         tiling.srcK < 2048;
}
template <class Tiling, class = decltype(&Tiling::get_srcM)>
bool IsBasicBlockInSoftMax(const Tiling& tiling, uint32_t size = 2) {
  return IsBasicBlockInSoftMax(::SoftMaxTiling{tiling.get_srcM(), tiling.get_srcK()}, size);
}

template <class Tiling>
bool GetRmsNormTilingInfo(const ge::Shape& padded, const ge::Shape& shape, uint32_t /*tmpBytes*/,
                          uint32_t /*size*/, Tiling& tiling, bool /*isBasicBlock*/ = false) {
  TW_SET(bLength, padded.GetDim(0));
  TW_SET(sLength, padded.GetDim(1));
  TW_SET(hLength, padded.GetDim(2));
  TW_SET(originalHLength, shape.GetDim(2));
  return true;
}

#define TW_LAYER_NORM(Name)                                                                       \
  template <class Tiling>                                                                         \
  void Name(const ge::Shape& shape, uint32_t tmpBytes, uint32_t size, bool /*reuse*/,             \
            Tiling& tiling) {                                                                     \
    GetRmsNormTilingInfo(shape, ge::Shape({0, 0, tw_scratch::columns_of(shape)}), tmpBytes, size, \
                         tiling);                                                                 \
  }                                                                                               \
  template <class Tiling>                                                                         \
  void Name(const ge::Shape& shape, uint32_t /*tmpBytes*/, uint32_t /*size*/, bool /*reuse*/,     \
            bool /*isComputeRstd*/, Tiling& tiling) {                                             \
    TW_SET(aLength, tw_scratch::rows_of(shape));                                                  \
    TW_SET(rLength, tw_scratch::columns_of(shape));                                               \
  }
TW_LAYER_NORM(GetLayerNormNDTilingInfo)
TW_LAYER_NORM(GetLayerNormNDTillingInfo)
#undef TW_LAYER_NORM

template <class Tiling>
bool TopKTilingFunc(const platform_ascendc::PlatformAscendC& /*platform*/, int32_t inner,
                    int32_t /*outter*/, int32_t k, uint32_t /*size*/, bool /*hasIndex*/,
                    TopKMode /*mode*/, bool /*largest*/, Tiling& tiling) {
  TW_SET(k, k);
  return k >= 1 && k <= inner;
}

}  // namespace tilewright_yielding
}  // namespace AscendC

#undef TW_SET
