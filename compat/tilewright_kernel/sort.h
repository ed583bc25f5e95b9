#pragma once

#include "tilewright_kernel/tensors.h"
#include "tilewright_kernel/tilings.h"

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
  tw_::check_on_other_chips({"MrgSort with MrgSort4Info", site});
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

template <typename T, bool stopsAtFirstEnd = false>
void MrgSort(const LocalTensor<T>& dst, const MrgSortSrcList<tw_::As<T>>& src,
             const uint16_t* lengths, uint32_t* taken, uint16_t validBit, int32_t repeats,
             TW_SITE) {
  tw_::merge_sorted(TW_CALL, tw_::tensor(dst),
                    {{src.src1.tw_view, src.src2.tw_view, src.src3.tw_view, src.src4.tw_view},
                     {lengths[0], lengths[1], lengths[2], lengths[3]},
                     stopsAtFirstEnd,
                     validBit,
                     repeats});
  for (int list = 0; list < 4 && stopsAtFirstEnd; ++list) taken[list] = tw_::merged_from(list);
}

template <typename T>
void Extract(const LocalTensor<T>& scores, const LocalTensor<uint32_t>& indices,
             const LocalTensor<T>& records, int32_t repeats, TW_SITE) {
  tw_::extract(TW_CALL, tw_::tensor(scores), tw_::tensor(indices), tw_::tensor(records), repeats);
}

inline namespace tilewright_yielding {

/// The model's Sort makes its own records, so this has nothing to prepare.
template <typename T>
void Concat(LocalTensor<T>& joined, const LocalTensor<T>& src, const LocalTensor<T>& /*tmp*/,
            int32_t /*repeats*/) {
  joined = src;
}

template <typename T, bool whole>
void Sort(const LocalTensor<T>& dst, const LocalTensor<T>& joined,
          const LocalTensor<uint32_t>& indices, const LocalTensor<T>& tmp, int32_t repeats,
          TW_SITE) {
  const tw_::Scratch scratch{whole ? &tmp.tw_view : nullptr};
  tw_::sort_runs(TW_CALL, tw_::tensor(dst), tw_::tensor(joined), tw_::tensor(indices), repeats,
                 whole, &scratch);
}

/// The size of `count` records, in elements.
template <typename T>
constexpr uint32_t GetSortLen(uint32_t count) {
  return __NPU_ARCH__ == 2002 ? 8 * count : 8 * count / sizeof(T);
}
template <typename T>
constexpr uint32_t GetSortOffset(uint32_t count) {
  return GetSortLen<T>(count);
}

enum class TopKMode { TOPK_NORMAL, TOPK_NSMALL };

struct TopKInfo {
  int32_t outter = 1;
  int32_t inner = 0;
  int32_t n = 0;
};

#define TW_TOP_K(parameter, scratch)                                                               \
  template <typename T, bool hasIndex = false, bool hasFinish = false, bool isReuseSource = false, \
            TopKMode mode = TopKMode::TOPK_NORMAL>                                                 \
  void TopK(const LocalTensor<T>& values, const LocalTensor<int32_t>& indices,                     \
            const LocalTensor<T>& src, const LocalTensor<int32_t>& srcIndices,                     \
            const LocalTensor<bool>& finish, TW_LIST parameter int32_t k,                          \
            const TopkTiling& /*tiling*/, const TopKInfo& info, bool largest = true, TW_SITE) {    \
    const tw_::Operand given = tw_::tensor(srcIndices);                                            \
    const tw_::Operand finished = tw_::tensor(finish);                                             \
    tw_::top_k(TW_CALL, tw_::tensor(values), tw_::tensor(indices), tw_::tensor(src),               \
               {k, info.outter, info.inner, info.n, largest, mode == TopKMode::TOPK_NSMALL,        \
                hasIndex ? &given : nullptr, hasFinish ? &finished : nullptr},                     \
               {scratch});                                                                         \
  }
TW_WITH_AND_WITHOUT_TMP(TW_TOP_K)
#undef TW_TOP_K

}  // namespace tilewright_yielding
}  // namespace AscendC
