#pragma once

#include "tilewright_kernel/masks.h"

namespace AscendC {

enum class ReduceType : uint8_t { SUM, MAX, MIN };
enum class ReduceOrder : uint8_t {
  ORDER_VALUE_INDEX,
  ORDER_INDEX_VALUE,
  ORDER_ONLY_VALUE,
  ORDER_ONLY_INDEX
};

template <typename T, bool isSetMask = true>
void ReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& tmp,
               int32_t count, TW_SITE) {
  tw_::reduce_all(TW_CALL, tw_::Reduction::Sum, tw_::tensor(dst), tw_::tensor(src), tmp.tw_view,
                  tw_::counted(count, isSetMask), false);
}
template <typename T>
void ReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& tmp,
               tw_::Mask mask, int32_t repeats, int32_t srcRepStride, TW_SITE) {
  tw_::reduce_all(TW_CALL, tw_::Reduction::Sum, tw_::tensor(dst), tw_::tensor(src, 1, srcRepStride),
                  tmp.tw_view, mask.repeated(repeats), false);
}

#define TW_EXTREME(which)                                                                        \
  template <typename T, bool isSetMask = true>                                                   \
  void Reduce##which(const LocalTensor<T>& dst, const LocalTensor<T>& src,                       \
                     const LocalTensor<T>& tmp, int32_t count, bool calIndex = false, TW_SITE) { \
    tw_::reduce_all(TW_CALL, tw_::Reduction::which, tw_::tensor(dst), tw_::tensor(src),          \
                    tmp.tw_view, tw_::counted(count, isSetMask), calIndex);                      \
  }                                                                                              \
  template <typename T>                                                                          \
  void Reduce##which(const LocalTensor<T>& dst, const LocalTensor<T>& src,                       \
                     const LocalTensor<T>& tmp, tw_::Mask mask, int32_t repeats,                 \
                     int32_t srcRepStride, bool calIndex = false, TW_SITE) {                     \
    tw_::reduce_all(TW_CALL, tw_::Reduction::which, tw_::tensor(dst),                            \
                    tw_::tensor(src, 1, srcRepStride), tmp.tw_view, mask.repeated(repeats),      \
                    calIndex);                                                                   \
  }
TW_EXTREME(Max)
TW_EXTREME(Min)
#undef TW_EXTREME

// The reductions within a repeat differ in the order of their mask and their repeat count.
#define TW_OPERANDS const LocalTensor<T>&dst, const LocalTensor<T>&src
#define TW_STRIDES int32_t dstRepStride, int32_t srcBlkStride, int32_t srcRepStride
#define TW_REDUCE(reduction, group, order)                                               \
  tw_::reduce_groups(TW_CALL, static_cast<tw_::Reduction>(reduction), tw_::Group::group, \
                     tw_::tensor(dst, 1, dstRepStride),                                  \
                     tw_::tensor(src, srcBlkStride, srcRepStride),                       \
                     mask.repeated(repeats, isSetMask), static_cast<tw_::Record>(order))

// These calls take either one element type, or two: the result's and then the source's.
#define TW_BY_REDUCE_TYPE(Source, ...)                                                            \
  template <ReduceType type, __VA_ARGS__, bool isSetMask = true>                                  \
  void ReduceRepeat(const LocalTensor<T>& dst, const LocalTensor<Source>& src, tw_::Mask mask,    \
                    int32_t repeats, TW_STRIDES,                                                  \
                    ReduceOrder order = ReduceOrder::ORDER_VALUE_INDEX, TW_SITE) {                \
    TW_REDUCE(type, Repeat, type == ReduceType::SUM ? ReduceOrder::ORDER_ONLY_VALUE : order);     \
  }                                                                                               \
  template <ReduceType type, __VA_ARGS__, bool isSetMask = true>                                  \
  void ReduceDataBlock(const LocalTensor<T>& dst, const LocalTensor<Source>& src, tw_::Mask mask, \
                       int32_t repeats, TW_STRIDES, TW_SITE) {                                    \
    TW_REDUCE(type, Block, ReduceOrder::ORDER_ONLY_VALUE);                                        \
  }                                                                                               \
  template <ReduceType type, __VA_ARGS__, bool isSetMask = true>                                  \
  void ReducePairElem(const LocalTensor<T>& dst, const LocalTensor<Source>& src, tw_::Mask mask,  \
                      int32_t repeats, TW_STRIDES, TW_SITE) {                                     \
    TW_REDUCE(type, Pair, ReduceOrder::ORDER_ONLY_VALUE);                                         \
  }
TW_BY_REDUCE_TYPE(T, typename T)
TW_BY_REDUCE_TYPE(U, typename T, typename U)
#undef TW_BY_REDUCE_TYPE

template <typename T, bool isSetMask = true>
void WholeReduceSum(TW_OPERANDS, tw_::Mask mask, int32_t repeats, TW_STRIDES, TW_SITE) {
  TW_REDUCE(ReduceType::SUM, Repeat, ReduceOrder::ORDER_ONLY_VALUE);
}
template <typename T, bool isSetMask = true>
void WholeReduceMax(TW_OPERANDS, tw_::Mask mask, int32_t repeats, TW_STRIDES,
                    ReduceOrder order = ReduceOrder::ORDER_VALUE_INDEX, TW_SITE) {
  TW_REDUCE(ReduceType::MAX, Repeat, order);
}
template <typename T, bool isSetMask = true>
void WholeReduceMin(TW_OPERANDS, tw_::Mask mask, int32_t repeats, TW_STRIDES,
                    ReduceOrder order = ReduceOrder::ORDER_VALUE_INDEX, TW_SITE) {
  TW_REDUCE(ReduceType::MIN, Repeat, order);
}
template <typename T, bool isSetMask = true>
void RepeatReduceSum(TW_OPERANDS, int32_t repeats, tw_::Mask mask, int32_t /*dstBlkStride*/,
                     int32_t srcBlkStride, int32_t dstRepStride, int32_t srcRepStride, TW_SITE) {
  TW_REDUCE(ReduceType::SUM, Repeat, ReduceOrder::ORDER_ONLY_VALUE);
}

#define TW_REPEATS_FIRST(Name, type, group)                                      \
  template <typename T, bool isSetMask = true>                                   \
  void Name(TW_OPERANDS, int32_t repeats, tw_::Mask mask, TW_STRIDES, TW_SITE) { \
    TW_REDUCE(ReduceType::type, group, ReduceOrder::ORDER_ONLY_VALUE);           \
  }
TW_REPEATS_FIRST(BlockReduceSum, SUM, Block)
TW_REPEATS_FIRST(BlockReduceMax, MAX, Block)
TW_REPEATS_FIRST(BlockReduceMin, MIN, Block)
TW_REPEATS_FIRST(PairReduceSum, SUM, Pair)

struct SumParams {
  uint32_t outter = 1;
  uint32_t inner = 0;
  uint32_t n = 0;
};

template <typename T, int32_t reduceDim = -1, bool isReuseSource = false, bool isBasicBlock = false>
void Sum(TW_OPERANDS, const LocalTensor<uint8_t>& tmp, const SumParams& params, TW_SITE) {
  tw_::sum_rows(TW_CALL, tw_::tensor(dst), tw_::tensor(src), {&tmp.tw_view}, params.outter,
                params.inner, params.n);
}
template <typename T, int32_t reduceDim = -1, bool isReuseSource = false, bool isBasicBlock = false>
void Sum(TW_OPERANDS, const SumParams& params, TW_SITE) {
  tw_::sum_rows(TW_CALL, tw_::tensor(dst), tw_::tensor(src), {}, params.outter, params.inner,
                params.n);
}

#define TW_REGISTER_READERS(SumName, ExtremeName)                             \
  template <typename T>                                                       \
  T SumName(TW_SITE) {                                                        \
    return tw_::from_bits<T>(tw_::reduction_register(TW_CALL, true).value);   \
  }                                                                           \
  template <typename T>                                                       \
  void ExtremeName(T& value, T& index, TW_SITE) {                             \
    const tw_::Reduced reduced = tw_::reduction_register(TW_CALL, false);     \
    value = tw_::from_bits<T>(reduced.value);                                 \
    index = tw_::from_bits<T>(reduced.index);                                 \
  }                                                                           \
  template <typename T>                                                       \
  void ExtremeName(T& value, TW_SITE) {                                       \
    value = tw_::from_bits<T>(tw_::reduction_register(TW_CALL, false).value); \
  }
TW_REGISTER_READERS(GetAccVal, GetReduceMaxMinCount)
TW_REGISTER_READERS(GetReduceRepeatSumSpr, GetReduceRepeatMaxMinSpr)

#undef TW_REGISTER_READERS
#undef TW_REPEATS_FIRST
#undef TW_REDUCE
#undef TW_STRIDES
#undef TW_OPERANDS

}  // namespace AscendC
