// The high-level functions that convert between floats and scaled integers: AscendQuant,
// AscendDequant and AscendAntiQuant.
#pragma once

#include "tilewright/npu/row_functions.h"
#include "tilewright_kernel/tensors.h"

namespace tilewright::compat {

template <class T>
Operand tensor_or_scalar(const AscendC::LocalTensor<T>& given) {
  return tensor(given);
}
template <class T>
Operand tensor_or_scalar(const T& given) {
  if constexpr (std::is_same_v<T, double>) return scalar(static_cast<float>(given));
  return scalar(given);
}

}  // namespace tilewright::compat

namespace AscendC {
inline namespace tilewright_yielding {

enum class DeQuantMode { DEQUANT_WITH_SINGLE_ROW, DEQUANT_WITH_MULTI_ROW };

struct DequantParams {
  uint32_t m = 0;
  uint32_t n = 0;
  uint32_t calCount = 0;
};

struct AntiQuantShapeInfo {
  uint32_t offsetHeight = 0;
  uint32_t offsetWidth = 0;
  uint32_t scaleHeight = 0;
  uint32_t scaleWidth = 0;
};

template <typename D, DeQuantMode mode>
tw_::Rows tw_dequant_rows(const DequantParams& params) {
  const auto [m, n, count] = params;
  const bool is_cut = mode == DeQuantMode::DEQUANT_WITH_SINGLE_ROW && m == 1 && count != 0 &&
                      n % count == 0 && count * sizeof(D) % tw_::kBlockBytes == 0;
  return is_cut ? tw_::Rows{n / count, count, count} : tw_::Rows{m, n, count};
}

template <bool transposed, typename S, typename D>
void tw_anti_quant(const tw_::Call& call, const LocalTensor<D>& dst, const LocalTensor<S>& src,
                   const tw_::Operand& offset, const tw_::Operand& scale, uint32_t k,
                   const AntiQuantShapeInfo& shape, tw_::Scratch scratch) {
  const int64_t n = k == 0 ? 0 : src.GetSize() / k;
  const int64_t groups = n == 0 ? 0 : scale.view.bytes / sizeof(D) / n;
  tw_::Rows scales = transposed ? tw_::Rows{n, groups, groups} : tw_::Rows{groups, n, n};
  if (shape.scaleHeight != 0) scales = {shape.scaleHeight, shape.scaleWidth, shape.scaleWidth};
  tw_::widen_weights(call, tw_::tensor(dst), tw_::tensor(src), offset, scale,
                     transposed ? tw_::Rows{n, k, k} : tw_::Rows{k, n, n}, scales, scratch);
}

#define TW_QUANT(parameter, scratch, rest, period, count)                                    \
  template <typename T, bool isReuseSource = false>                                          \
  void AscendQuant(const LocalTensor<int8_t>& dst, const LocalTensor<T>& src,                \
                   TW_LIST parameter TW_LIST rest, TW_SITE) {                                \
    tw_::quantise(TW_CALL, tw_::tensor(dst), tw_::tensor(src), tw_::tensor_or_scalar(scale), \
                  tw_::tensor_or_scalar(offset), period, count, {scratch});                  \
  }
#define TW_FORMS(parameter, scratch)                                                              \
  TW_QUANT(parameter, scratch, (float scale, float offset), 0, src.GetSize())                     \
  TW_QUANT(parameter, scratch, (float scale, float offset, uint32_t count), 0, count)             \
  TW_QUANT(parameter, scratch, (const LocalTensor<T>& scale, tw_::As<T> offset), scale.GetSize(), \
           src.GetSize())                                                                         \
  TW_QUANT(parameter, scratch, (const LocalTensor<T>& scale, const LocalTensor<T>& offset),       \
           scale.GetSize(), src.GetSize())                                                        \
  TW_QUANT(parameter, scratch,                                                                    \
           (const LocalTensor<T>& scale, tw_::As<T> offset, uint32_t scales, uint32_t count),     \
           scales, count)                                                                         \
  TW_QUANT(parameter, scratch,                                                                    \
           (const LocalTensor<T>& scale, const LocalTensor<T>& offset, uint32_t scales,           \
            uint32_t /*offsets*/, uint32_t count),                                                \
           scales, count)                                                                         \
  template <typename D, typename S, DeQuantMode mode = DeQuantMode::DEQUANT_WITH_SINGLE_ROW>      \
  void AscendDequant(const LocalTensor<D>& dst, const LocalTensor<int32_t>& src,                  \
                     const LocalTensor<S>& scale, TW_LIST parameter const DequantParams& params,  \
                     TW_SITE) {                                                                   \
    tw_::dequantise_rows(TW_CALL, tw_::tensor(dst), tw_::tensor(src), tw_::tensor(scale),         \
                         tw_dequant_rows<D, mode>(params), {scratch});                            \
  }                                                                                               \
  template <typename D, typename S, DeQuantMode mode = DeQuantMode::DEQUANT_WITH_SINGLE_ROW>      \
  void AscendDequant(const LocalTensor<D>& dst, const LocalTensor<int32_t>& src, const S& scale,  \
                     TW_LIST parameter const DequantParams& params, TW_SITE) {                    \
    tw_::dequantise_rows(TW_CALL, tw_::tensor(dst), tw_::tensor(src),                             \
                         tw_::tensor_or_scalar(scale), tw_dequant_rows<D, mode>(params),          \
                         {scratch});                                                              \
  }                                                                                               \
  TW_ANTI_QUANT(parameter, scratch, (const LocalTensor<D>& offset, const LocalTensor<D>& scale),  \
                offset)                                                                           \
  TW_ANTI_QUANT(parameter, scratch, (tw_::As<D> offset, tw_::As<D> scale), offset)                \
  TW_ANTI_QUANT(parameter, scratch, (const LocalTensor<D>& scale), 0.0F)                          \
  TW_ANTI_QUANT(parameter, scratch, (tw_::As<D> scale), 0.0F)
#define TW_ANTI_QUANT(parameter, scratch, factors, offset)                                    \
  template <typename S, typename D, bool transposed>                                          \
  void AscendAntiQuant(const LocalTensor<D>& dst, const LocalTensor<S>& src, TW_LIST factors, \
                       TW_LIST parameter uint32_t k, const AntiQuantShapeInfo& shape = {},    \
                       TW_SITE) {                                                             \
    tw_anti_quant<transposed>(TW_CALL, dst, src, tw_::tensor_or_scalar(offset),               \
                              tw_::tensor_or_scalar(scale), k, shape, {scratch});             \
  }
TW_WITH_AND_WITHOUT_TMP(TW_FORMS)
#undef TW_ANTI_QUANT
#undef TW_FORMS
#undef TW_QUANT

}  // namespace tilewright_yielding
}  // namespace AscendC
