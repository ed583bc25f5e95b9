#pragma once

#include "tilewright_kernel/tensors.h"

namespace AscendC {

template <typename T>
void Sort32(const LocalTensor<T>& dst, const LocalTensor<T>& scores,
            const LocalTensor<uint32_t>& indices, int32_t repeats, TW_SITE) {
  tw_::sort_runs(TW_CALL, tw_::tensor(dst), tw_::tensor(scores), tw_::tensor(indices), repeats);
}

template <typename T>
struct MrgSortSrcList {
  MrgSortSrcList() = default;
  MrgSortSrcList(const LocalTensor<T>& first, const LocalTensor<T>& second,
                 const LocalTensor<T>& third, const LocalTensor<T>& fourth)
      : src1(first), src2(second), src3(third), src4(fourth) {}

  LocalTensor<T> src1;
  LocalTensor<T> src2;
  LocalTensor<T> src3;
  LocalTensor<T> src4;
};

struct MrgSort4Info {
  MrgSort4Info() = default;
  MrgSort4Info(const uint16_t* lengths, bool suspends, tw_::Integer valid, tw_::Integer repeats)
      : elementLengths{lengths[0], lengths[1], lengths[2], lengths[3]},
        ifExhaustedSuspension(suspends),
        validBit(valid),
        repeatTimes(repeats) {}
  MrgSort4Info(std::initializer_list<uint16_t> lengths, bool suspends, tw_::Integer valid,
               tw_::Integer repeats)
      : ifExhaustedSuspension(suspends), validBit(valid), repeatTimes(repeats) {
    for (size_t i = 0; i < lengths.size() && i < 4; ++i) elementLengths[i] = lengths.begin()[i];
  }

  uint16_t elementLengths[4] = {};
  bool ifExhaustedSuspension = false;
  int64_t validBit = 0;
  int64_t repeatTimes = 1;
};

template <typename T>
void MrgSort(const LocalTensor<T>& dst, const MrgSortSrcList<tw_::As<T>>& src,
             const MrgSort4Info& params, TW_SITE) {
  const uint16_t* lengths = params.elementLengths;
  tw_::merge_sorted(TW_CALL, tw_::tensor(dst),
                    {{src.src1.tw_view, src.src2.tw_view, src.src3.tw_view, src.src4.tw_view},
                     {lengths[0], lengths[1], lengths[2], lengths[3]},
                     params.ifExhaustedSuspension,
                     params.validBit,
                     params.repeatTimes});
}

inline void GetMrgSortResult(uint16_t& first, uint16_t& second, uint16_t& third, uint16_t& fourth) {
  first = tw_::merged_from(0);
  second = tw_::merged_from(1);
  third = tw_::merged_from(2);
  fourth = tw_::merged_from(3);
}

template <typename T>
void Extract(const LocalTensor<T>& scores, const LocalTensor<uint32_t>& indices,
             const LocalTensor<T>& records, int32_t repeats, TW_SITE) {
  tw_::extract(TW_CALL, tw_::tensor(scores), tw_::tensor(indices), tw_::tensor(records), repeats);
}

}  // namespace AscendC
