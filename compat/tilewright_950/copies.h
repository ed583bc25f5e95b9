// The 950's copies of more than two dimensions.
#pragma once

#include "tilewright/npu/only_950.h"
#include "tilewright_kernel/copies.h"

namespace AscendC {
inline namespace tilewright_yielding {

enum class DataCopyMVType : uint8_t { UB_TO_OUT, OUT_TO_UB };
struct LoopModeParams {
  constexpr LoopModeParams(tw_::Integer inner = 0, tw_::Integer outer = 0,
                           tw_::Integer innerSrc = 0, tw_::Integer innerDst = 0,
                           tw_::Integer outerSrc = 0, tw_::Integer outerDst = 0)
      : loop1Size(inner),
        loop2Size(outer),
        loop1SrcStride(innerSrc),
        loop1DstStride(innerDst),
        loop2SrcStride(outerSrc),
        loop2DstStride(outerDst) {}

  int64_t loop1Size;
  int64_t loop2Size;
  int64_t loop1SrcStride;
  int64_t loop1DstStride;
  int64_t loop2SrcStride;
  int64_t loop2DstStride;
};

inline void SetLoopModePara(const LoopModeParams& params, DataCopyMVType type, TW_SITE) {
  const tw_::CopyLoops loops{{params.loop1Size, params.loop1SrcStride, params.loop1DstStride},
                             {params.loop2Size, params.loop2SrcStride, params.loop2DstStride}};
  tw_::set_loop_mode(type == DataCopyMVType::OUT_TO_UB, &loops, site);
}
inline void ResetLoopModePara(DataCopyMVType type, TW_SITE) {
  tw_::set_loop_mode(type == DataCopyMVType::OUT_TO_UB, nullptr, site);
}

struct NdDmaConfig {
  static constexpr uint16_t unsetPad = 0xffff;
  bool isNearestValueMode = false;
  uint16_t loopLpSize = unsetPad;
  uint16_t loopRpSize = unsetPad;
  bool ascOptimize = false;
};
inline constexpr NdDmaConfig kDefaultNdDmaConfig{};

template <uint8_t dim>
struct NdDmaLoopInfo {
  uint64_t loopSrcStride[dim] = {};
  uint32_t loopDstStride[dim] = {};
  uint32_t loopSize[dim] = {};
  uint8_t loopLpSize[dim] = {};
  uint8_t loopRpSize[dim] = {};
};
template <typename T, uint8_t dim>
struct NdDmaParams {
  NdDmaLoopInfo<dim> loopInfo;
  T constantValue{};
};

using MultiCopyConfig = NdDmaConfig;
inline constexpr MultiCopyConfig kDefaultMultiCopyConfig{};
template <uint8_t dim>
using MultiCopyLoopInfo = NdDmaLoopInfo<dim>;
template <typename T, uint8_t dim>
using MultiCopyParams = NdDmaParams<T, dim>;

template <typename T, uint8_t dim, TW_CONSTANT(NdDmaConfig) config = kDefaultNdDmaConfig>
void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src,
              const NdDmaParams<T, dim>& params, TW_SITE) {
  static_assert(dim >= 1 && dim <= 5, "a copy has 1 to 5 dimensions");
  const NdDmaLoopInfo<dim>& loops = params.loopInfo;
  tw_::CopyAxis axes[dim];
  for (int i = 0; i < dim; ++i) {
    axes[i] = {
        loops.loopSize[i], static_cast<int64_t>(loops.loopSrcStride[i]), loops.loopDstStride[i],
        config.loopLpSize == NdDmaConfig::unsetPad ? loops.loopLpSize[i] : config.loopLpSize,
        config.loopRpSize == NdDmaConfig::unsetPad ? loops.loopRpSize[i] : config.loopRpSize};
  }
  const uint64_t constant = tw_::bits_of(params.constantValue);
  tw_::copy_axes(TW_CALL, tw_::tensor(dst), src.tw_view, axes, dim,
                 config.isNearestValueMode ? nullptr : &constant);
}

inline void NdDmaDci() { tw_::drop_copy_cache(); }

}  // namespace tilewright_yielding
}  // namespace AscendC
