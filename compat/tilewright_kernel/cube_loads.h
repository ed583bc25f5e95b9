// The calls that fill the cube core's memories. As in copies.h, the fields are wider than the
// device's, so that the checker can see a value that does not fit.
#pragma once

#include "tilewright/npu/cube.h"
#include "tilewright_kernel/copies.h"

namespace tilewright::compat {

template <class T>
AnyView any(const AscendC::LocalTensor<T>& tensor) {
  return {{}, tensor.tw_view, true};
}
template <class T>
AnyView any(const AscendC::GlobalTensor<T>& tensor) {
  return {tensor.tw_view, {}, false};
}

}  // namespace tilewright::compat

namespace AscendC {
inline namespace tilewright_yielding {

struct Nd2NzParams {
  constexpr Nd2NzParams() : Nd2NzParams(0, 0, 0, 0, 0, 0, 0, 0) {}
  constexpr Nd2NzParams(tw_::Integer matrices, tw_::Integer rows, tw_::Integer columns,
                        tw_::Integer srcMatrix, tw_::Integer srcRow, tw_::Integer dstStrip,
                        tw_::Integer dstRow, tw_::Integer dstMatrix)
      : ndNum(matrices),
        nValue(rows),
        dValue(columns),
        srcNdMatrixStride(srcMatrix),
        srcDValue(srcRow),
        dstNzC0Stride(dstStrip),
        dstNzNStride(dstRow),
        dstNzMatrixStride(dstMatrix) {}

  int64_t ndNum;
  int64_t nValue;
  int64_t dValue;
  int64_t srcNdMatrixStride;
  int64_t srcDValue;
  int64_t dstNzC0Stride;
  int64_t dstNzNStride;
  int64_t dstNzMatrixStride;
};

struct LoadData2DParams {
  constexpr LoadData2DParams(tw_::Integer first = 0, tw_::Integer repeats = 0,
                             tw_::Integer stride = 0, tw_::Integer id = 0, tw_::Integer gap = 0,
                             bool transposes = false, tw_::Integer mode = 0)
      : startIndex(first),
        repeatTimes(repeats),
        srcStride(stride),
        sid(id),
        dstGap(gap),
        ifTranspose(transposes),
        addrMode(mode) {}

  int64_t startIndex;
  int64_t repeatTimes;
  int64_t srcStride;
  int64_t sid;
  int64_t dstGap;
  bool ifTranspose;
  int64_t addrMode;
};
using LoadData2dParams = LoadData2DParams;

struct LoadData2DParamsV2 {
  constexpr LoadData2DParamsV2(tw_::Integer row = 0, tw_::Integer column = 0, tw_::Integer rows = 0,
                               tw_::Integer columns = 0, tw_::Integer src = 0, tw_::Integer dst = 0,
                               bool transposes = false, tw_::Integer id = 0)
      : mStartPosition(row),
        kStartPosition(column),
        mStep(rows),
        kStep(columns),
        srcStride(src),
        dstStride(dst),
        ifTranspose(transposes),
        sid(id) {}

  int64_t mStartPosition;
  int64_t kStartPosition;
  int64_t mStep;
  int64_t kStep;
  int64_t srcStride;
  int64_t dstStride;
  bool ifTranspose;
  int64_t sid;
};

struct LoadData2dTransposeParams {
  constexpr LoadData2dTransposeParams(tw_::Integer first = 0, tw_::Integer repeats = 0,
                                      tw_::Integer stride = 0, tw_::Integer gap = 0,
                                      tw_::Integer gapInSquare = 0, tw_::Integer mode = 0)
      : startIndex(first),
        repeatTimes(repeats),
        srcStride(stride),
        dstGap(gap),
        dstFracGap(gapInSquare),
        addrMode(mode) {}

  int64_t startIndex;
  int64_t repeatTimes;
  int64_t srcStride;
  int64_t dstGap;
  int64_t dstFracGap;
  int64_t addrMode;
};

template <typename T>
struct LoadData3DParamsV2 {
  LoadData3DParamsV2() = default;
  LoadData3DParamsV2(const uint8_t (&pads)[4], tw_::Integer height, tw_::Integer width,
                     tw_::Integer channels, tw_::Integer columns, tw_::Integer rows,
                     tw_::Integer column, tw_::Integer row, tw_::Integer stepW, tw_::Integer stepH,
                     tw_::Integer windowW, tw_::Integer windowH, tw_::Integer dilationW,
                     tw_::Integer dilationH, bool transposes, bool hasSmallK, T padding)
      : padList{pads[0], pads[1], pads[2], pads[3]},
        l1H(height),
        l1W(width),
        channelSize(channels),
        kExtension(columns),
        mExtension(rows),
        kStartPt(column),
        mStartPt(row),
        strideW(stepW),
        strideH(stepH),
        filterW(windowW),
        filterH(windowH),
        dilationFilterW(dilationW),
        dilationFilterH(dilationH),
        enTranspose(transposes),
        enSmallK(hasSmallK),
        padValue(padding) {}

  uint8_t padList[4] = {};  ///< Left, right, top and bottom.
  int64_t l1H = 0;
  int64_t l1W = 0;
  int64_t channelSize = 0;
  int64_t kExtension = 0;
  int64_t mExtension = 0;
  int64_t kStartPt = 0;
  int64_t mStartPt = 0;
  int64_t strideW = 1;
  int64_t strideH = 1;
  int64_t filterW = 1;
  int64_t filterH = 1;
  int64_t dilationFilterW = 1;
  int64_t dilationFilterH = 1;
  bool enTranspose = false;
  bool enSmallK = false;
  T padValue{};
};

template <typename T>
struct InitConstValueParams {
  constexpr InitConstValueParams(tw_::Integer repeats = 0, tw_::Integer length = 0,
                                 tw_::Integer gap = 0, T value = {})
      : repeatTimes(repeats), blockNum(length), dstGap(gap), initValue(value) {}

  int64_t repeatTimes;
  int64_t blockNum;
  int64_t dstGap;
  T initValue;
};

}  // namespace tilewright_yielding

template <typename T>
void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const Nd2NzParams& params,
              TW_SITE) {
  tw_::copy_as_fractals(
      TW_CALL, tw_::tensor(dst), src.tw_view,
      {params.ndNum, params.nValue, params.dValue, params.srcNdMatrixStride, params.srcDValue,
       params.dstNzC0Stride, params.dstNzNStride, params.dstNzMatrixStride});
}

/// A bias may be widened on its way to its table.
template <typename T,
          class = std::enable_if_t<std::is_same_v<T, half> || std::is_same_v<T, bfloat16_t>>>
void DataCopy(const LocalTensor<float>& dst, const LocalTensor<T>& src,
              const DataCopyParams& params, TW_SITE) {
  tw_::load_table(TW_CALL, tw_::tensor(dst), tw_::tensor(src), params.blockCount, params.blockLen,
                  params.srcStride, params.dstStride, false);
}

template <typename T, template <typename> class Tensor>
void LoadData(const LocalTensor<T>& dst, const Tensor<T>& src, const LoadData2DParams& params,
              TW_SITE) {
  tw_::load_fractals(TW_CALL, tw_::tensor(dst), tw_::any(src),
                     {params.startIndex, params.repeatTimes, params.srcStride, params.dstGap,
                      params.addrMode != 0},
                     params.ifTranspose);
}

template <typename T, class Params,
          class = std::enable_if_t<std::is_same_v<Params, LoadData2DParamsV2>>>
void LoadData(const LocalTensor<T>& dst, const LocalTensor<T>& src, const Params& params, TW_SITE) {
  tw_::load_fractal_box(TW_CALL, tw_::tensor(dst), src.tw_view,
                        {params.mStartPosition, params.kStartPosition, params.mStep, params.kStep,
                         params.srcStride, params.dstStride, params.ifTranspose});
}

template <typename T, typename U = T>
void LoadData(const LocalTensor<T>& dst, const LocalTensor<T>& src,
              const LoadData3DParamsV2<U>& params, TW_SITE) {
  tw_::load_unfolded(TW_CALL, tw_::tensor(dst), src.tw_view,
                     {{params.l1H, params.padList[2], params.padList[3], params.strideH,
                       params.filterH, params.dilationFilterH},
                      {params.l1W, params.padList[0], params.padList[1], params.strideW,
                       params.filterW, params.dilationFilterW},
                      params.channelSize,
                      params.mStartPt,
                      params.kStartPt,
                      params.mExtension,
                      params.kExtension,
                      params.enTranspose,
                      tw_::bits_of(params.padValue)});
}

template <typename T>
void LoadDataWithTranspose(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                           const LoadData2dTransposeParams& params, TW_SITE) {
  tw_::load_squares(TW_CALL, tw_::tensor(dst), src.tw_view,
                    {params.startIndex, params.repeatTimes, params.srcStride, params.dstGap,
                     params.addrMode != 0},
                    params.dstFracGap);
}

#define TW_FILL(Name)                                                                             \
  template <typename T>                                                                           \
  void Name(const LocalTensor<T>& dst, const InitConstValueParams<tw_::As<T>>& params, TW_SITE) { \
    tw_::fill_cube_memory(TW_CALL, dst.tw_view, params.repeatTimes, params.blockNum,              \
                          params.dstGap, tw_::scalar(params.initValue));                          \
  }
TW_FILL(Fill)
TW_FILL(InitConstValue)
#undef TW_FILL

}  // namespace AscendC
