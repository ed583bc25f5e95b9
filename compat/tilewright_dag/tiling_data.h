// What the host tells the graph schedulers.
#pragma once

#include <cstdint>

#include "ascendc/host_api/tiling/template_argument.h"

namespace Ops::Base {

struct EleBaseTilingData {
  int64_t dim0;
  int32_t coreNum;
  int32_t ubFormer;
  int64_t blockFormer;
  int64_t blockNum;
  int64_t ubLoopOfFormerBlock;
  int64_t ubLoopOfTailBlock;
  int64_t ubTailOfFormerBlock;
  int64_t ubTailOfTailBlock;
  int64_t elemNum;
  uint64_t scheMode;
};
using EleBaseTilingDataV2 = EleBaseTilingData;

struct EleBaseTilingData16B {
  int64_t dim0;
  int32_t coreNum;
  int32_t ubFormer;
};
struct EleBaseTilingData24B : EleBaseTilingData16B {
  char scalarData[8];
};
struct EleBaseTilingData32B : EleBaseTilingData16B {
  char scalarData[16];
};

enum BROADCAST_KERNEL_TYPE : uint32_t {
  KERNEL_TYPE_BOTH,
  KERNEL_TYPE_NDDMA,
  KERNEL_TYPE_UB_BROADCAST
};

}  // namespace Ops::Base

namespace tilewright::dag {

/// The local memory in which a graph's scalar nodes are computed: 256 bytes for the result, and for
/// each of up to 12 arguments.
inline constexpr int kScalarBytes = 13 * 256;

/// The elements in every block but the last.
constexpr int64_t block_length(int64_t elements, int64_t cores) {
  constexpr int64_t kGrain = 512;
  return (elements + cores * kGrain - 1) / (cores * kGrain) * kGrain;
}

/// The tiling data of a broadcast. A tile covers `chunk` positions of the split axis, and the whole
/// of each later axis. So each input's part of a tile is contiguous too.
struct BroadcastPlan {
  static constexpr int kMaxRank = 8;
  static constexpr int kMaxInputs = 12;

  int64_t shape[kMaxRank];
  int32_t rank;
  int32_t split_axis;
  int32_t chunk;
  int32_t buffer_length;
  int64_t tiles;
  /// For each input, a bit for each axis that it is broadcast along.
  uint8_t stretched_axes[kMaxInputs];
  char scalars[16];  ///< The scalars' values, packed in order with no padding.
};

}  // namespace tilewright::dag

#define TW_NDDMA_MODES 1, 2, 201, 202, 301, 303, 304, 305
#define TW_ALL_MODES 1, 2, 101, 102, 103, 104, 109, 201, 202, 301, 302, 303, 304, 305
#define BRC_TEMP_SCH_MODE_KEY_DECL(name) \
  ASCENDC_TPL_UINT_DECL(name, 16, ASCENDC_TPL_UI_LIST, TW_ALL_MODES, 999)
#define BRC_TEMP_SCH_MODE_KEY_SEL(name) \
  ASCENDC_TPL_UINT_SEL(name, ASCENDC_TPL_UI_LIST, TW_ALL_MODES)
#define BRC_NDDMA_SCH_MODE_KEY_DECL(name) \
  ASCENDC_TPL_UINT_DECL(name, 16, ASCENDC_TPL_UI_LIST, TW_NDDMA_MODES, 999)
#define BRC_NDDMA_SCH_MODE_KEY_SEL(name) \
  ASCENDC_TPL_UINT_SEL(name, ASCENDC_TPL_UI_LIST, TW_NDDMA_MODES)
