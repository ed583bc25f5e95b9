// The chip's figures, for tiling.
#pragma once

#include <cstdint>

#include "platform/soc_spec.h"

namespace fe {
class PlatFormInfos;
}

namespace platform_ascendc {

enum class CoreMemType { L0_A, L0_B, L0_C, L1, L2, UB, HBM, FB, BT };
enum class SocVersion {
  ASCEND910,
  ASCEND910B,
  ASCEND310P,
  ASCEND310B,
  ASCEND950,
  ASCEND910_95 = ASCEND950,
  ASCEND910_93,
  ASCEND910_55,
  KIRINX90,
  KIRIN9030,
  RESERVED_VERSION = 99999
};

class PlatformAscendC {
 public:
  /// A null `platform` means the chip of the operator that is being tiled, or else the program's
  /// chip.
  explicit PlatformAscendC(fe::PlatFormInfos* platform) : platform_(platform) {}

  void GetCoreMemSize(const CoreMemType& type, uint64_t& bytes) const;
  uint32_t GetCoreNum() const { return GetCoreNumAiv(); }
  uint32_t GetCoreNumAiv() const;
  uint32_t GetCoreNumAic() const;
  uint32_t GetLibApiWorkSpaceSize() const;
  SocVersion GetSocVersion() const;
  NpuArch GetCurNpuArch() const;

 private:
  fe::PlatFormInfos* platform_;
};

struct PlatformAscendCManager {
  static PlatformAscendC* GetInstance(const char* /*soc*/ = nullptr) {
    static PlatformAscendC current(nullptr);
    return &current;
  }
};

}  // namespace platform_ascendc
