#pragma once

#include "kernel_operator.h"

/// The part of some work that falls to one core.
struct Share {
  uint64_t first;
  uint64_t last;
};

/// Deals out `total` items in whole grains. The first cores take one grain more than the others,
/// and the last grain may be short.
__aicore__ inline Share ShareOfThisCore(uint64_t total, uint64_t grain) {
  const uint64_t cores = AscendC::GetBlockNum();
  const uint64_t core = AscendC::GetBlockIdx();
  const uint64_t grains = (total + grain - 1) / grain;
  const uint64_t before = core * (grains / cores) + min(core, grains % cores);
  const uint64_t own = grains / cores + (core < grains % cores ? 1 : 0);
  return {min(before * grain, total), min((before + own) * grain, total)};
}
