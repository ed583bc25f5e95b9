// Register calls that work across lanes. Where a call has an older name, both are defined.
#pragma once

#include "tilewright_950/registers.h"

namespace AscendC::Reg {

enum class PairReduce { SUM };
enum class GatherMaskMode { NO_STORE_REG, STORE_REG };
enum class HistogramsBinType { BIN0, BIN1 };
enum class HistogramsType { FREQUENCY, ACCUMULATE };

#define TW_REDUCTION(Name, kind, group, ...)                                         \
  template <__VA_ARGS__, TW_MERGE, TW_REGISTERS(typename R, typename Q)>             \
  void Name(R& dst, const Q& src, const MaskReg& mask, TW_SITE) {                    \
    tw_::reduce_lanes(TW_CALL, static_cast<tw_::Reduction>(kind), tw_::Group::group, \
                      tw_::lanes(dst), tw_::lanes(src), tw_::masking(mask, mode));   \
  }
TW_REDUCTION(Reduce, type, Repeat, ReduceType type = ReduceType::SUM, TW_ELEMENT,
             typename U = DefaultType)
TW_REDUCTION(ReduceSum, ReduceType::SUM, Repeat, TW_ELEMENT, typename U = DefaultType)
TW_REDUCTION(ReduceMax, ReduceType::MAX, Repeat, TW_ELEMENT)
TW_REDUCTION(ReduceMin, ReduceType::MIN, Repeat, TW_ELEMENT)
TW_REDUCTION(ReduceDataBlock, type, Block, ReduceType type = ReduceType::SUM, TW_ELEMENT)
TW_REDUCTION(ReduceSumWithDataBlock, ReduceType::SUM, Block, TW_ELEMENT)
TW_REDUCTION(ReduceMaxWithDataBlock, ReduceType::MAX, Block, TW_ELEMENT)
TW_REDUCTION(ReduceMinWithDataBlock, ReduceType::MIN, Block, TW_ELEMENT)
TW_REDUCTION(PairReduceElem, ReduceType::SUM, Pair, PairReduce = PairReduce::SUM, TW_ELEMENT)
#undef TW_REDUCTION

template <TW_ELEMENT, HighLowPart part = HighLowPart::LOWEST, TW_MERGE, TW_REGISTERS(typename R)>
void Duplicate(R& dst, const R& src, const MaskReg& mask, TW_SITE) {
  tw_::broadcast_lane(TW_CALL, tw_::lanes(dst), tw_::lanes(src), part == HighLowPart::HIGHEST,
                      tw_::masking(mask, mode));
}

#define TW_BOTH_WAYS(Interleaving, Packing, undoes)                                             \
  template <TW_ELEMENT, TW_REGISTERS(typename R)>                                               \
  void Interleaving(R& dst0, R& dst1, const R& a, const R& b, TW_SITE) {                        \
    tw_::interleave_lanes(TW_CALL, tw_::lanes(dst0), tw_::lanes(dst1), tw_::lanes(a),           \
                          tw_::lanes(b), undoes);                                               \
  }                                                                                             \
  template <TW_ELEMENT, typename U = DefaultType, HighLowPart part = HighLowPart::LOWEST,       \
            TW_REGISTERS(typename R, typename Q)>                                               \
  void Packing(R& dst, const Q& src, TW_SITE) {                                                 \
    static_assert((sizeof(typename R::ActualT) > sizeof(typename Q::ActualT)) == (undoes),      \
                  "Pack narrows, and UnPack widens");                                           \
    tw_::change_width(TW_CALL, tw_::lanes(dst), tw_::lanes(src), part == HighLowPart::HIGHEST); \
  }
TW_BOTH_WAYS(Interleave, Pack, false)
TW_BOTH_WAYS(DeInterleave, UnPack, true)
#undef TW_BOTH_WAYS

template <TW_ELEMENT, typename U = DefaultType, TW_REGISTERS(typename R, typename I)>
void Gather(R& dst, const R& src, const I& index, TW_SITE) {
  tw_::permute_lanes(TW_CALL, tw_::lanes(dst), tw_::lanes(src), tw_::lanes(index));
}

#define TW_RENAMED(Squeezing, Counting)                                     \
  template <TW_ELEMENT, GatherMaskMode mode = GatherMaskMode::NO_STORE_REG, \
            TW_REGISTERS(typename R)>                                       \
  void Squeezing(R& dst, const R& src, const MaskReg& mask, TW_SITE) {      \
    tw_::squeeze_lanes(TW_CALL, tw_::lanes(dst), tw_::lanes(src), mask,     \
                       mode == GatherMaskMode::STORE_REG);                  \
  }                                                                         \
  template <TW_ELEMENT, TW_REGISTERS(typename R)>                           \
  void Counting(R& dst, const MaskReg& mask, TW_SITE) {                     \
    tw_::count_active_lanes(TW_CALL, tw_::lanes(dst), mask);                \
  }
TW_RENAMED(Squeeze, Unsqueeze)
TW_RENAMED(GatherMask, PrefixSum)
#undef TW_RENAMED

template <typename T, typename U, HistogramsBinType bins, HistogramsType type,
          TW_REGISTERS(typename R, typename Q)>
void Histograms(R& dst, const Q& src, const MaskReg& mask, TW_SITE) {
  tw_::add_to_histogram(TW_CALL, tw_::lanes(dst), tw_::lanes(src), mask,
                        bins == HistogramsBinType::BIN1 ? 128 : 0,
                        type == HistogramsType::ACCUMULATE);
}

}  // namespace AscendC::Reg
