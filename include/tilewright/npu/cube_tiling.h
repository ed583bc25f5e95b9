// The tiling of a Matmul object. The host and the kernel each have their own struct for it, so the
// fields are listed once, here.
#pragma once

#include <cstdint>

// clang-format off
#define TW_CUBE_TILING_FIELDS(F)                                                                    \
  F(usedCoreNum) F(M) F(N) F(Ka) F(Kb) F(singleCoreM) F(singleCoreN) F(singleCoreK)                 \
  F(baseM) F(baseN) F(baseK) F(depthA1) F(depthB1) F(stepM) F(stepN) F(isBias) F(transLength)       \
  F(iterateOrder) F(shareMode) F(shareL1Size) F(shareL0CSize) F(shareUbSize) F(batchM) F(batchN)    \
  F(singleBatchM) F(singleBatchN) F(stepKa) F(stepKb) F(depthAL1CacheUB) F(depthBL1CacheUB)         \
  F(dbL0A) F(dbL0B) F(dbL0C)                                                                        \
  F(ALayoutInfoB) F(ALayoutInfoS) F(ALayoutInfoN) F(ALayoutInfoG) F(ALayoutInfoD)                   \
  F(BLayoutInfoB) F(BLayoutInfoS) F(BLayoutInfoN) F(BLayoutInfoG) F(BLayoutInfoD)                   \
  F(CLayoutInfoB) F(CLayoutInfoS1) F(CLayoutInfoN) F(CLayoutInfoG) F(CLayoutInfoS2)                 \
  F(BatchNum) F(mxTypePara)
// clang-format on
#define TW_CUBE_TILING_FIELD(name) std::int32_t name = 0;

namespace tilewright::npu {

struct CubeTiling {
  TW_CUBE_TILING_FIELDS(TW_CUBE_TILING_FIELD)
};

}  // namespace tilewright::npu
