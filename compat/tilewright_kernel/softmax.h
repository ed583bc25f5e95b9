// Softmax, in its plain, flash and backward forms.
#pragma once

#include "tilewright/npu/row_functions.h"
#include "tilewright_kernel/tensors.h"
#include "tilewright_kernel/tilings.h"

namespace AscendC {
inline namespace tilewright_yielding {

struct SoftMaxShapeInfo {
  uint32_t srcM = 0;
  uint32_t srcK = 0;
  uint32_t oriSrcM = 0;
  uint32_t oriSrcK = 0;
};

enum class SoftmaxMode { SOFTMAX_NORMAL, SOFTMAX_OUTPUT_WITHOUT_BRC };

struct SoftmaxConfig {
  bool isCheckTiling = true;
  uint32_t oriSrcM = 0;
  uint32_t oriSrcK = 0;
  SoftmaxMode mode = SoftmaxMode::SOFTMAX_NORMAL;
};
constexpr SoftmaxConfig SOFTMAX_DEFAULT_CFG = {};

/// The rows that a softmax works on. Their shape is taken from the call's argument if it gives one,
/// or else from the source tensor's SetShapeInfo, or else from the tiling.
template <bool isDataFormatNZ, typename T, typename Tiling>
tw_::Rows tw_softmax_rows(const SoftMaxShapeInfo& given, const LocalTensor<T>& src,
                          const Tiling& tiling, const SoftmaxConfig& config = {}) {
  static_assert(!isDataFormatNZ, "Tilewright's softmax does not take the NZ layout");
  tw_::Rows rows{given.srcM, given.srcK, given.oriSrcK};
  if (rows.pitch == 0) rows = {src.tw_shape[0], src.tw_shape[1], src.tw_shape[2]};
  if (rows.pitch == 0) rows = {tiling.srcM, tiling.srcK, tiling.srcK};
  if (config.oriSrcK != 0) rows.length = config.oriSrcK;
  return rows;
}

template <typename T, typename Statistic>
void tw_softmax(const tw_::Call& call, tw_::Softmax what, const LocalTensor<T>& dst,
                const LocalTensor<Statistic>& sum, const LocalTensor<Statistic>& max,
                const LocalTensor<T>& src, tw_::Rows rows, tw_::Scratch scratch) {
  const tw_::Operand statistics[] = {tw_::tensor(sum), tw_::tensor(max)};
  what.sum = &statistics[0];
  what.maximum = &statistics[1];
  tw_::softmax(call, tw_::tensor(dst), tw_::tensor(src), what, rows, scratch);
}

template <typename T, typename Statistic>
void tw_flash_softmax(const tw_::Call& call, tw_::Softmax what, bool isUpdate,
                      const LocalTensor<T>& dst, const LocalTensor<Statistic>& sum,
                      const LocalTensor<Statistic>& max, const LocalTensor<T>& src,
                      const LocalTensor<T>& expMax, const LocalTensor<Statistic>& inSum,
                      const LocalTensor<Statistic>& inMax, tw_::Rows rows, tw_::Scratch scratch) {
  const tw_::Operand carried[] = {tw_::tensor(expMax), tw_::tensor(inSum), tw_::tensor(inMax)};
  if (isUpdate) {
    what.rescale = &carried[0];
    what.earlier_sum = &carried[1];
    what.earlier_maximum = &carried[2];
  }
  tw_softmax(call, what, dst, sum, max, src, rows, scratch);
}

// The sums and maxima have either the data's type or float. Their type, S, is the last template
// parameter, so that it is still deduced when a kernel spells out T and the flags.
#define TW_FLAGS bool isReuseSource = false, bool isBasicBlock = false
#define TW_LAYOUT bool isDataFormatNZ = false, const SoftmaxConfig &config = SOFTMAX_DEFAULT_CFG
#define TW_TENSORS                                                              \
  const LocalTensor<T>&dst, const LocalTensor<S>&sum, const LocalTensor<S>&max, \
      const LocalTensor<T>&src
#define TW_CARRIED \
  const LocalTensor<T>&expMax, const LocalTensor<S>&inSum, const LocalTensor<S>&inMax
#define TW_SHAPE const SoftMaxShapeInfo &shape = {}, TW_SITE
#define TW_ROWS tw_softmax_rows<isDataFormatNZ>(shape, src, tiling, config)
#define TW_FORMS(parameter, scratch)                                                               \
  template <typename T, TW_FLAGS, TW_LAYOUT, typename S>                                           \
  void SoftMax(TW_TENSORS, TW_LIST parameter const SoftMaxTiling& tiling, TW_SHAPE) {              \
    tw_softmax(TW_CALL, {}, dst, sum, max, src, TW_ROWS, {scratch});                               \
  }                                                                                                \
  template <typename T, TW_FLAGS, TW_CONSTANT(SoftmaxConfig) config = SOFTMAX_DEFAULT_CFG>         \
  void SoftMax(const LocalTensor<T>& dst, const LocalTensor<T>& src,                               \
               TW_LIST parameter const SoftMaxTiling& tiling, TW_SHAPE) {                          \
    tw_::softmax(TW_CALL, tw_::tensor(dst), tw_::tensor(src), {},                                  \
                 tw_softmax_rows<false>(shape, src, tiling, config), {scratch});                   \
  }                                                                                                \
  template <typename T, TW_FLAGS, TW_LAYOUT, typename S>                                           \
  void SimpleSoftMax(TW_TENSORS, TW_LIST parameter const SoftMaxTiling& tiling, TW_SHAPE) {        \
    tw_softmax(TW_CALL, {tw_::Softmax::Form::FromStatistics}, dst, sum, max, src, TW_ROWS,         \
               {scratch});                                                                         \
  }                                                                                                \
  template <typename T, bool isReuseSource = false, TW_LAYOUT, typename S>                         \
  void LogSoftMax(TW_TENSORS, TW_LIST parameter const LogSoftMaxTiling& tiling, TW_SHAPE) {        \
    tw_softmax(TW_CALL, {tw_::Softmax::Form::Logarithm}, dst, sum, max, src, TW_ROWS, {scratch});  \
  }                                                                                                \
  template <typename T, bool isUpdate = false, TW_FLAGS, TW_LAYOUT, typename S>                    \
  void SoftmaxFlashV2(TW_TENSORS, TW_CARRIED, TW_LIST parameter const SoftMaxTiling& tiling,       \
                      TW_SHAPE) {                                                                  \
    tw_::Softmax what{tw_::Softmax::Form::FlashUndivided};                                         \
    what.fills_blocks = config.mode == SoftmaxMode::SOFTMAX_NORMAL;                                \
    tw_flash_softmax(TW_CALL, what, isUpdate, dst, sum, max, src, expMax, inSum, inMax, TW_ROWS,   \
                     {scratch});                                                                   \
  }                                                                                                \
  template <typename T, TW_FLAGS, TW_LAYOUT, typename S>                                           \
  void SoftmaxFlash(TW_TENSORS, TW_CARRIED, TW_LIST parameter const SoftMaxTiling& tiling,         \
                    bool isUpdate = false, TW_SHAPE) {                                             \
    tw_flash_softmax(TW_CALL, {tw_::Softmax::Form::Flash}, isUpdate, dst, sum, max, src, expMax,   \
                     inSum, inMax, TW_ROWS, {scratch});                                            \
  }                                                                                                \
  template <typename T, bool isReuseSource = false, TW_LAYOUT>                                     \
  void SoftmaxGrad(const LocalTensor<T>& dst, const LocalTensor<T>& grad,                          \
                   const LocalTensor<T>& src, TW_LIST parameter const SoftMaxTiling& tiling,       \
                   bool isFront = false, TW_SHAPE) {                                               \
    tw_::softmax_gradient(TW_CALL, tw_::tensor(dst), tw_::tensor(grad), tw_::tensor(src), TW_ROWS, \
                          isFront, {scratch});                                                     \
  }                                                                                                \
  template <typename T, bool isBasicBlock = false, TW_LAYOUT>                                      \
  void SoftmaxGradFront(const LocalTensor<T>& dst, const LocalTensor<T>& grad,                     \
                        const LocalTensor<T>& src, TW_LIST parameter const SoftMaxTiling& tiling,  \
                        TW_SHAPE) {                                                                \
    tw_::softmax_gradient(TW_CALL, tw_::tensor(dst), tw_::tensor(grad), tw_::tensor(src), TW_ROWS, \
                          true, {scratch});                                                        \
  }
TW_WITH_AND_WITHOUT_TMP(TW_FORMS)
#undef TW_FORMS
#undef TW_ROWS
#undef TW_SHAPE
#undef TW_CARRIED
#undef TW_TENSORS
#undef TW_LAYOUT
#undef TW_FLAGS

template <typename T, typename S, bool isDataFormatNZ = false, uint8_t stepSizeMode = 0>
bool AdjustSoftMaxRes(const LocalTensor<T>& result, const LocalTensor<S>& max, uint32_t from,
                      tw_::As<T> to, const SoftMaxShapeInfo& shape, TW_SITE) {
  return tw_::fill_marked_rows(TW_CALL, tw_::tensor(result), tw_::tensor(max), from,
                               tw_::scalar(to),
                               tw_softmax_rows<isDataFormatNZ>(shape, result, shape));
}

constexpr SoftMaxTiling SoftMaxFlashV2TilingFunc(const SoftMaxShapeInfo& shape, uint32_t /*size*/,
                                                 uint32_t /*statisticSize*/, uint32_t /*tmpBytes*/,
                                                 bool /*isUpdate*/ = false,
                                                 bool /*isBasicBlock*/ = false,
                                                 bool /*isDataFormatNZ*/ = false,
                                                 bool /*noBroadcast*/ = false) {
  return {shape.srcM, shape.srcK};
}

}  // namespace tilewright_yielding
}  // namespace AscendC
