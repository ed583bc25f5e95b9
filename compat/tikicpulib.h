// The CPU-debug harness: global memory, and launches from a test program.
#pragma once

#include "kernel_operator.h"

enum class KernelMode { MIX_MODE, AIC_MODE, AIV_MODE };

namespace AscendC {

using ::KernelMode;

inline void* GmAlloc(size_t size, TW_SITE) { return tw_::allocate_global(size, true, site); }

inline void GmFree(void* data, TW_SITE) {
  if (data != nullptr && !tw_::free_global(data)) {
    tw_::fail_assertion({"GmFree", site}, "the pointer is from GmAlloc, and not yet freed", true);
  }
}

/// Until this is called, each block is one vector core.
inline void SetKernelMode(KernelMode mode) {
  tw_::set_launch_ratio(mode == KernelMode::MIX_MODE ? 2 : mode == KernelMode::AIV_MODE ? 1 : 0);
}

}  // namespace AscendC

using AscendC::GmAlloc;
using AscendC::GmFree;
using AscendC::SetKernelMode;

#define ICPU_SET_TILING_KEY(key) ::tilewright::npu::set_launch_key(key)
#define ICPU_RUN_KF(kernel, blocks, ...)                                              \
  ::tilewright::npu::launcher(                                                        \
      {#kernel, {__FILE__, __LINE__}},                                                \
      [&](auto&&... tw_args) -> decltype(kernel(tw_args...)) { kernel(tw_args...); }, \
      blocks)(__VA_ARGS__)
