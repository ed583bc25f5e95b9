// The tiling structs of the high-level API, as kernels see them. Kernels only pass most of them on,
// so those hold no more than the shape. tiling/tiling_api.h has the same ones for host code.
#pragma once

#include <cstdint>

#include "tilewright/npu/cube_tiling.h"

struct TCubeTiling {
  TW_CUBE_TILING_FIELDS(TW_CUBE_TILING_FIELD)
};

struct UnPadTiling {
  std::uint32_t srcHeight = 0;
  std::uint32_t srcWidth = 0;
};

inline namespace tilewright_yielding {

struct SoftMaxTiling {
  std::uint32_t srcM = 0;
  std::uint32_t srcK = 0;
};

struct LogSoftMaxTiling {
  std::uint32_t srcM = 0;
  std::uint32_t srcK = 0;
};

struct RmsNormTiling {
  std::uint32_t bLength = 0;
  std::uint32_t sLength = 0;
  std::uint32_t hLength = 0;
  std::uint32_t originalHLength = 0;
};

struct LayerNormTiling {
  std::uint32_t bLength = 0;
  std::uint32_t sLength = 0;
  std::uint32_t hLength = 0;
  std::uint32_t originalHLength = 0;
};

struct LayerNormSeparateTiling {
  std::uint32_t aLength = 0;
  std::uint32_t rLength = 0;
};

struct TopkTiling {
  std::uint32_t k = 0;
};

}  // namespace tilewright_yielding

namespace AscendC::tiling {
using ::TCubeTiling, ::UnPadTiling;
inline namespace tilewright_yielding {
using ::LayerNormSeparateTiling, ::LayerNormTiling, ::LogSoftMaxTiling, ::RmsNormTiling,
    ::SoftMaxTiling, ::TopkTiling;
}  // namespace tilewright_yielding
}  // namespace AscendC::tiling
