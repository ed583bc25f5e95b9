#pragma once

#include "graph/types.h"
#include "tiling/platform/platform_ascendc.h"

namespace op {

/// API code compares these by their order.
enum class SocVersion {
  ASCEND910,
  ASCEND910B,
  ASCEND910_93,
  ASCEND950,
  ASCEND910_95 = ASCEND950,
  ASCEND910E,
  ASCEND310,
  ASCEND310P,
  ASCEND310B,
  ASCEND310C,
  ASCEND610LITE,
  KIRINX90,
  KIRIN9030,
  RESERVED_VERSION = 99999
};

struct PlatformInfo : platform_ascendc::PlatformAscendC {
  PlatformInfo() : PlatformAscendC(nullptr) {}
  SocVersion GetSocVersion() const;
  uint32_t GetVectorCoreNum() const { return GetCoreNumAiv(); }
  uint32_t GetCubeCoreNum() const { return GetCoreNumAic(); }
};

inline const PlatformInfo& GetCurrentPlatformInfo() {
  static const PlatformInfo current;
  return current;
}

ge::AscendString ToString(SocVersion version);

}  // namespace op
