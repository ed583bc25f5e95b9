// The tiling structs of the high-level API, as kernels see them.
#pragma once

#include <cstdint>

struct UnPadTiling {
  std::uint32_t srcHeight = 0;
  std::uint32_t srcWidth = 0;
};

namespace AscendC::tiling {
using ::UnPadTiling;
}  // namespace AscendC::tiling
