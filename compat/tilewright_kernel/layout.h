// Indexing, broadcasts and transposes.
#pragma once

#include "tilewright_kernel/masks.h"
#include "tilewright_kernel/tilings.h"

namespace AscendC {

template <typename T>
void Gather(const LocalTensor<T>& dst, const LocalTensor<T>& src,
            const LocalTensor<uint32_t>& offsets, uint32_t base, int32_t count, TW_SITE) {
  tw_::gather(TW_CALL, tw_::tensor(dst), tw_::tensor(src), tw_::tensor(offsets), base,
              tw_::counted(count));
}
template <typename T>
void Gather(const LocalTensor<T>& dst, const LocalTensor<T>& src,
            const LocalTensor<uint32_t>& offsets, uint32_t base, tw_::Mask mask, int64_t repeats,
            int64_t dstRepStride, TW_SITE) {
  tw_::gather(TW_CALL, tw_::tensor(dst, 1, dstRepStride), tw_::tensor(src), tw_::tensor(offsets),
              base, mask.repeated(repeats));
}

inline namespace tilewright_yielding {
template <typename T>
void Scatter(const LocalTensor<T>& dst, const LocalTensor<T>& src,
             const LocalTensor<uint32_t>& offsets, uint32_t base, uint32_t count, TW_SITE) {
  tw_::scatter(TW_CALL, tw_::tensor(dst), tw_::tensor(src), tw_::tensor(offsets), base, count);
}
}  // namespace tilewright_yielding

struct GatherRepeatParams {
  GatherRepeatParams() = default;
  constexpr GatherRepeatParams(tw_::Integer dstBlk, tw_::Integer dstRep)
      : dstBlkStride(dstBlk), dstRepStride(dstRep) {}

  int64_t dstBlkStride = 1;
  int64_t dstRepStride = 8;
};

template <typename T>
void Gatherb(const LocalTensor<T>& dst, const LocalTensor<T>& src,
             const LocalTensor<uint32_t>& offsets, int64_t repeats,
             const GatherRepeatParams& params, TW_SITE) {
  tw_::gather_blocks(TW_CALL, tw_::tensor(dst, params.dstBlkStride, params.dstRepStride),
                     tw_::tensor(src), tw_::tensor(offsets), repeats);
}

struct GatherMaskParams {
  GatherMaskParams() = default;
  constexpr GatherMaskParams(tw_::Integer src0Blk, tw_::Integer repeats, tw_::Integer src0Rep,
                             tw_::Integer src1Rep)
      : src0BlockStride(src0Blk),
        repeatTimes(repeats),
        src0RepeatStride(src0Rep),
        src1RepeatStride(src1Rep) {}

  int64_t src0BlockStride = 1;
  int64_t repeatTimes = 0;
  int64_t src0RepeatStride = 8;
  int64_t src1RepeatStride = 8;
};

template <typename T, typename U>
void GatherMask(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<U>& pattern,
                bool counts, uint32_t mask, const GatherMaskParams& params, uint64_t& kept,
                TW_SITE) {
  kept = tw_::gather_mask(
      TW_CALL, tw_::tensor(dst), tw_::tensor(src, params.src0BlockStride, params.src0RepeatStride),
      tw_::tensor(pattern, 1, params.src1RepeatStride), counts, mask, params.repeatTimes);
}
template <typename T>
void GatherMask(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint8_t pattern, bool counts,
                uint32_t mask, const GatherMaskParams& params, uint64_t& kept, TW_SITE) {
  kept = tw_::gather_mask(TW_CALL, tw_::tensor(dst),
                          tw_::tensor(src, params.src0BlockStride, params.src0RepeatStride),
                          tw_::scalar(pattern), counts, mask, params.repeatTimes);
}

struct BrcbRepeatParams {
  BrcbRepeatParams() = default;
  constexpr BrcbRepeatParams(tw_::Integer dstBlk, tw_::Integer dstRep)
      : dstBlkStride(dstBlk), dstRepStride(dstRep) {}

  int64_t dstBlkStride = 1;
  int64_t dstRepStride = 8;
};

template <typename T>
void Brcb(const LocalTensor<T>& dst, const LocalTensor<T>& src, int64_t repeats,
          const BrcbRepeatParams& params, TW_SITE) {
  tw_::broadcast_to_blocks(TW_CALL, tw_::tensor(dst, params.dstBlkStride, params.dstRepStride),
                           tw_::tensor(src), repeats);
}

#define TW_BROADCAST(Name)                                                                     \
  template <typename T, int32_t dim, int32_t axis, bool isReuseSource = false>                 \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const uint32_t* dstShape,    \
            const uint32_t* srcShape, TW_SITE) {                                               \
    tw_::broadcast(TW_CALL, tw_::tensor(dst), tw_::tensor(src), dstShape, srcShape, dim, axis, \
                   {});                                                                        \
  }                                                                                            \
  template <typename T, int32_t dim, int32_t axis, bool isReuseSource = false>                 \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const uint32_t* dstShape,    \
            const uint32_t* srcShape, const LocalTensor<uint8_t>& tmp, TW_SITE) {              \
    tw_::broadcast(TW_CALL, tw_::tensor(dst), tw_::tensor(src), dstShape, srcShape, dim, axis, \
                   {&tmp.tw_view});                                                            \
  }
TW_BROADCAST(Broadcast)
TW_BROADCAST(BroadCast)
#undef TW_BROADCAST

enum class TransposeType : uint8_t {
  TRANSPOSE_TYPE_NONE,
  TRANSPOSE_ND2ND_B16,
  TRANSPOSE_NCHW2NHWC,
  TRANSPOSE_NHWC2NCHW
};

struct TransposeParamsExt {
  TransposeParamsExt() = default;
  constexpr TransposeParamsExt(tw_::Integer n, tw_::Integer c, tw_::Integer h, tw_::Integer w,
                               TransposeType type)
      : nSize(n), cSize(c), hSize(h), wSize(w), transposeType(type) {}

  int64_t nSize = 0;
  int64_t cSize = 0;
  int64_t hSize = 0;
  int64_t wSize = 0;
  TransposeType transposeType = TransposeType::TRANSPOSE_ND2ND_B16;
};

template <typename T>
void Transpose(const LocalTensor<T>& dst, const LocalTensor<T>& src, TW_SITE) {
  tw_::transpose(TW_CALL, tw_::tensor(dst), tw_::tensor(src), 1, 16, 16, nullptr);
}
template <typename T>
void Transpose(const LocalTensor<T>& dst, const LocalTensor<T>& src,
               const LocalTensor<uint8_t>& tmp, const TransposeParamsExt& params, TW_SITE) {
  if (params.transposeType < TransposeType::TRANSPOSE_NCHW2NHWC) return Transpose(dst, src, site);
  const bool to_channels_last = params.transposeType == TransposeType::TRANSPOSE_NCHW2NHWC;
  const int64_t pixels = params.hSize * params.wSize;
  // The device works through squares of 16 blocks, and keeps some for each channel.
  const int64_t squares = to_channels_last ? params.cSize + 2 : 2 * params.cSize + 1;
  tw_::transpose(TW_CALL, tw_::tensor(dst), tw_::tensor(src), params.nSize,
                 to_channels_last ? params.cSize : pixels, to_channels_last ? pixels : params.cSize,
                 &tmp.tw_view, squares * 16 * tw_::kBlockBytes);
}

struct TransDataTo5HDParams {
  TransDataTo5HDParams() = default;
  constexpr TransDataTo5HDParams(bool dstHigh, bool srcHigh, tw_::Integer repeats,
                                 tw_::Integer dstRep, tw_::Integer srcRep)
      : dstHighHalf(dstHigh),
        srcHighHalf(srcHigh),
        repeatTimes(repeats),
        dstRepStride(dstRep),
        srcRepStride(srcRep) {}

  bool dstHighHalf = false;
  bool srcHighHalf = false;
  int64_t repeatTimes = 1;
  int64_t dstRepStride = 0;
  int64_t srcRepStride = 0;
};

template <typename T>
void TransDataTo5HD(const LocalTensor<T>* dstList, const LocalTensor<T>* srcList,
                    const TransDataTo5HDParams& params, TW_SITE) {
  tw_::BlockList to{{}, params.dstHighHalf, params.dstRepStride};
  tw_::BlockList from{{}, params.srcHighHalf, params.srcRepStride};
  for (int i = 0; i < 16; ++i) {
    to.blocks[i] = dstList[i].tw_view;
    from.blocks[i] = srcList[i].tw_view;
  }
  tw_::transpose_blocks(TW_CALL, tw_::type_of<T>(), to, from, params.repeatTimes);
}
template <typename T>
void TransDataTo5HD(const uint64_t* dstList, const uint64_t* srcList,
                    const TransDataTo5HDParams& params, TW_SITE) {
  LocalTensor<T> to[16];
  LocalTensor<T> from[16];
  for (int i = 0; i < 16; ++i) {
    to[i].tw_view = tw_::view_at(dstList[i]);
    from[i].tw_view = tw_::view_at(srcList[i]);
  }
  TransDataTo5HD(to, from, params, site);
}

struct UnPadParams {
  UnPadParams() = default;
  constexpr UnPadParams(tw_::Integer left, tw_::Integer right) : leftPad(left), rightPad(right) {}

  int64_t leftPad = 0;
  int64_t rightPad = 0;
};

template <typename T>
void UnPad(const LocalTensor<T>& dst, const LocalTensor<T>& src, const UnPadParams& params,
           const UnPadTiling& tiling, TW_SITE) {
  tw_::drop_columns(TW_CALL, tw_::tensor(dst), tw_::tensor(src), tiling.srcHeight, tiling.srcWidth,
                    params.rightPad, {});
}
template <typename T>
void UnPad(const LocalTensor<T>& dst, const LocalTensor<T>& src, const UnPadParams& params,
           const LocalTensor<uint8_t>& tmp, const UnPadTiling& tiling, TW_SITE) {
  tw_::drop_columns(TW_CALL, tw_::tensor(dst), tw_::tensor(src), tiling.srcHeight, tiling.srcWidth,
                    params.rightPad, {&tmp.tw_view});
}

}  // namespace AscendC
