// These are templates, so that overload resolution prefers an operator's own functions of these
// names.
#pragma once

#include "log/log.h"
#include "tilewright_host/contexts.h"
#include "tiling/platform/platform_ascendc.h"

#define TW_FIGURE(Name, ...)                                       \
  template <typename Context>                                      \
  uint32_t Name(Context* context) {                                \
    [[maybe_unused]] const platform_ascendc::PlatformAscendC chip( \
        context ? context->GetPlatformInfo() : nullptr);           \
    __VA_ARGS__;                                                   \
  }

namespace Ops::Base {

TW_FIGURE(GetUbBlockSize, return 32)
TW_FIGURE(GetVRegSize, return 256)
TW_FIGURE(GetCacheLineSize, return 256)
TW_FIGURE(GetAivCoreNum, return chip.GetCoreNumAiv())
TW_FIGURE(GetAicCoreNum, return chip.GetCoreNumAic())
TW_FIGURE(GetWorkspaceSize, return chip.GetLibApiWorkSpaceSize())
TW_FIGURE(GetUbSize, uint64_t bytes = 0;
          chip.GetCoreMemSize(platform_ascendc::CoreMemType::UB, bytes); return bytes)

}  // namespace Ops::Base

#undef TW_FIGURE
