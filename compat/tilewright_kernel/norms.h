// The high-level functions RmsNorm and LayerNorm.
#pragma once

#include "tilewright/npu/row_functions.h"
#include "tilewright_kernel/tensors.h"
#include "tilewright_kernel/tilings.h"

namespace AscendC {
inline namespace tilewright_yielding {

struct LayerNormPara {
  uint32_t aLength = 0;
  uint32_t rLength = 0;
  uint32_t rLengthWithPadding = 0;
};

struct LayerNormConfig {
  bool isNoBeta = false;
  bool isNoGamma = false;
  bool isOnlyOutput = false;
  bool isOutputRstd = true;
};
constexpr LayerNormConfig LNCFG_NORM = {};

#define TW_ROWS {int64_t{tiling.bLength} * tiling.sLength, tiling.hLength, tiling.originalHLength}
#define TW_FORMS(parameter, scratch)                                                               \
  template <typename T, bool isBasicBlock = false>                                                 \
  void RmsNorm(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& gamma,  \
               TW_LIST parameter tw_::As<T> epsilon, const RmsNormTiling& tiling, TW_SITE) {       \
    const tw_::Operand scale = tw_::tensor(gamma);                                                 \
    tw_::normalise(TW_CALL, tw_::tensor(dst), tw_::tensor(src), {false, epsilon, &scale}, TW_ROWS, \
                   {scratch});                                                                     \
  }                                                                                                \
  template <typename T, bool isReuseSource = false>                                                \
  void LayerNorm(const LocalTensor<T>& dst, const LocalTensor<T>& mean,                            \
                 const LocalTensor<T>& variance, const LocalTensor<T>& src,                        \
                 const LocalTensor<T>& gamma, const LocalTensor<T>& beta,                          \
                 TW_LIST parameter tw_::As<T> epsilon, const LayerNormTiling& tiling, TW_SITE) {   \
    const tw_::Operand own[] = {tw_::tensor(gamma), tw_::tensor(beta), tw_::tensor(mean),          \
                                tw_::tensor(variance)};                                            \
    tw_::normalise(TW_CALL, tw_::tensor(dst), tw_::tensor(src),                                    \
                   {true, epsilon, &own[0], &own[1], &own[2], &own[3]}, TW_ROWS, {scratch});       \
  }                                                                                                \
  template <typename U, typename T, bool isReuseSource = false,                                    \
            TW_CONSTANT(LayerNormConfig) config = LNCFG_NORM>                                      \
  void LayerNorm(const LocalTensor<T>& dst, const LocalTensor<float>& mean,                        \
                 const LocalTensor<float>& spread, const LocalTensor<T>& src,                      \
                 const LocalTensor<U>& gamma, const LocalTensor<U>& beta, float epsilon,           \
                 TW_LIST parameter const LayerNormPara& shape,                                     \
                 const LayerNormSeparateTiling& /*tiling*/, TW_SITE) {                             \
    const tw_::Operand own[] = {tw_::tensor(gamma), tw_::tensor(beta), tw_::tensor(mean),          \
                                tw_::tensor(spread)};                                              \
    tw_::Norm what{true, epsilon, config.isNoGamma ? nullptr : &own[0],                            \
                   config.isNoBeta ? nullptr : &own[1]};                                           \
    if (!config.isOnlyOutput) {                                                                    \
      what.mean = &own[2];                                                                         \
      (config.isOutputRstd ? what.inverse_deviation : what.variance) = &own[3];                    \
    }                                                                                              \
    tw_::normalise(TW_CALL, tw_::tensor(dst), tw_::tensor(src), what,                              \
                   {shape.aLength, shape.rLengthWithPadding, shape.rLength}, {scratch});           \
  }
TW_WITH_AND_WITHOUT_TMP(TW_FORMS)
#undef TW_FORMS
#undef TW_ROWS

}  // namespace tilewright_yielding
}  // namespace AscendC
