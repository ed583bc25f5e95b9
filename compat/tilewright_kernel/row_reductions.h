// High-level reductions and scans of a matrix.
#pragma once

#include "tilewright/npu/row_functions.h"
#include "tilewright_kernel/tensors.h"

namespace AscendC {
inline namespace tilewright_yielding {

/// A is an axis that stays, and R one that is reduced.
namespace Pattern::Reduce {
struct AR {
  static constexpr bool kDownColumns = false;
};
struct RA {
  static constexpr bool kDownColumns = true;
};
}  // namespace Pattern::Reduce

}  // namespace tilewright_yielding

#define TW_BY_PATTERN(Name, reduction, parameter, scratch)                                      \
  template <typename T, typename Axes, bool isReuseSource = false, bool = Axes::kDownColumns>   \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src,                               \
            TW_LIST parameter const uint32_t* shape, bool innerPad, TW_SITE) {                  \
    tw_::check_on_other_chips({"reduction by pattern", site});                                  \
    const int64_t step = innerPad ? tw_::kBlockBytes / sizeof(T) : 1;                           \
    tw_::reduce_rows(TW_CALL, tw_::RowReduction::reduction, tw_::tensor(dst), tw_::tensor(src), \
                     {shape[0], (shape[1] + step - 1) / step * step, shape[1]},                 \
                     Axes::kDownColumns, {scratch, isReuseSource});                             \
  }
#define TW_FORMS(...)                        \
  TW_BY_PATTERN(ReduceSum, Sum, __VA_ARGS__) \
  TW_BY_PATTERN(ReduceMax, Max, __VA_ARGS__) \
  TW_BY_PATTERN(ReduceMin, Min, __VA_ARGS__)
TW_WITH_AND_WITHOUT_TMP(TW_FORMS)
#undef TW_FORMS

inline namespace tilewright_yielding {

struct MeanParams {
  uint32_t outter = 1;
  uint32_t inner = 0;
  uint32_t n = 0;
};

struct CumSumInfo {
  uint32_t outter = 0;
  uint32_t inner = 0;
};

struct CumSumConfig {
  bool isLastAxis = true;
  bool isReuseSource = false;
  bool outputLastRow = false;
};
constexpr CumSumConfig defaultCumSumConfig = {true, false, true};

#define TW_FORMS(parameter, scratch)                                                               \
  TW_BY_PATTERN(ReduceMean, Mean, parameter, scratch)                                              \
  TW_BY_PATTERN(ReduceProd, Product, parameter, scratch)                                           \
  TW_BY_PATTERN(ReduceAny, Any, parameter, scratch)                                                \
  TW_BY_PATTERN(ReduceAll, All, parameter, scratch)                                                \
  template <typename T, typename Accumulator = T, bool isReuseSource = false,                      \
            bool isBasicBlock = false, int32_t reduceDim = -1>                                     \
  void Mean(const LocalTensor<T>& dst, const LocalTensor<T>& src,                                  \
            TW_LIST parameter const MeanParams& params, TW_SITE) {                                 \
    tw_::reduce_rows(TW_CALL, tw_::RowReduction::Mean, tw_::tensor(dst), tw_::tensor(src),         \
                     {params.outter, params.inner, params.n}, false, {scratch});                   \
  }                                                                                                \
  template <typename T, TW_CONSTANT(CumSumConfig) config = defaultCumSumConfig>                    \
  void CumSum(const LocalTensor<T>& dst, const LocalTensor<T>& lastRow, const LocalTensor<T>& src, \
              TW_LIST parameter const CumSumInfo& info, TW_SITE) {                                 \
    const tw_::Operand last = tw_::tensor(lastRow);                                                \
    tw_::sum_cumulatively(TW_CALL, tw_::tensor(dst), config.outputLastRow ? &last : nullptr,       \
                          tw_::tensor(src), {info.outter, info.inner, info.inner},                 \
                          !config.isLastAxis, {scratch});                                          \
  }
TW_WITH_AND_WITHOUT_TMP(TW_FORMS)
#undef TW_FORMS
#undef TW_BY_PATTERN

}  // namespace tilewright_yielding
}  // namespace AscendC
