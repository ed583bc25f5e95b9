// The strides and masks of the vector API, and the settings that it obeys.
#pragma once

#include "tilewright_kernel/tensors.h"

// The trailing parameters of a call's two forms, by count and by mask, and the Span and operands
// that are made from them.
#define TW_COUNT int32_t count, TW_SITE
#define TW_MASK(Params) tw_::Mask mask, int64_t repeats, const Params &params, TW_SITE
#define TW_COUNTED tw_::counted(count, isSetMask)
#define TW_MASKED mask.repeated(repeats, isSetMask)
#define TW_STRIDED(name) tw_::tensor(name, params.name##BlkStride, params.name##RepStride)

namespace AscendC {

constexpr uint16_t ONE_BLK_SIZE = 32;
constexpr int32_t ONE_REPEAT_BYTE_SIZE = 256;
constexpr int32_t DEFAULT_BLK_STRIDE = 1;
constexpr uint8_t DEFAULT_REPEAT_STRIDE = 8;
constexpr uint64_t MASK_PLACEHOLDER = 0;
constexpr uint64_t MASK_PLACEHOLDER_LIST[2] = {0, 0};
constexpr uint8_t B16_BYTE_SIZE = 2;
constexpr uint8_t B32_BYTE_SIZE = 4;
constexpr uint8_t B16_DATA_NUM_PER_BLOCK = 16;
constexpr uint8_t B32_DATA_NUM_PER_BLOCK = 8;
constexpr int32_t B16_DATA_NUM_PER_REPEAT = 128;
constexpr int32_t B32_DATA_NUM_PER_REPEAT = 64;
constexpr uint32_t BRCB_BROADCAST_NUMBER = 8;

struct UnaryRepeatParams {
  UnaryRepeatParams() = default;
  constexpr UnaryRepeatParams(tw_::Integer dstBlk, tw_::Integer srcBlk, tw_::Integer dstRep,
                              tw_::Integer srcRep)
      : dstBlkStride(dstBlk), srcBlkStride(srcBlk), dstRepStride(dstRep), srcRepStride(srcRep) {}

  int64_t dstBlkStride = 1;
  int64_t srcBlkStride = 1;
  int64_t dstRepStride = 8;
  int64_t srcRepStride = 8;
};

struct BinaryRepeatParams {
  BinaryRepeatParams() = default;
  constexpr BinaryRepeatParams(tw_::Integer dstBlk, tw_::Integer src0Blk, tw_::Integer src1Blk,
                               tw_::Integer dstRep, tw_::Integer src0Rep, tw_::Integer src1Rep)
      : dstBlkStride(dstBlk),
        src0BlkStride(src0Blk),
        src1BlkStride(src1Blk),
        dstRepStride(dstRep),
        src0RepStride(src0Rep),
        src1RepStride(src1Rep) {}

  int64_t dstBlkStride = 1;
  int64_t src0BlkStride = 1;
  int64_t src1BlkStride = 1;
  int64_t dstRepStride = 8;
  int64_t src0RepStride = 8;
  int64_t src1RepStride = 8;
};

struct CopyRepeatParams {
  CopyRepeatParams() = default;
  constexpr CopyRepeatParams(tw_::Integer dstBlk, tw_::Integer srcBlk, tw_::Integer dstRep,
                             tw_::Integer srcRep)
      : dstStride(dstBlk), srcStride(srcBlk), dstRepeatSize(dstRep), srcRepeatSize(srcRep) {}

  int64_t dstStride = 1;
  int64_t srcStride = 1;
  int64_t dstRepeatSize = 8;
  int64_t srcRepeatSize = 8;
};

enum class MaskMode : uint8_t { NORMAL, COUNTER };

inline void SetMaskCount(TW_SITE) { tw_::set_counter_mode(true, site); }
inline void SetMaskNorm(TW_SITE) { tw_::set_counter_mode(false, site); }
inline void ResetMask(TW_SITE) { tw_::set_mask(~uint64_t{0}, ~uint64_t{0}, site); }

template <typename T, MaskMode mode = MaskMode::NORMAL>
void SetVectorMask(uint64_t high, uint64_t low, TW_SITE) {
  tw_::set_mask(high, low, site);
}
template <typename T, MaskMode mode = MaskMode::NORMAL>
void SetVectorMask(int32_t length, TW_SITE) {
  tw_::set_mask_length(length, mode == MaskMode::COUNTER, site);
}

/// Sets the bits from `first` to `last` of the control register.
template <int8_t first, int8_t last>
void SetCtrlSpr(int64_t value, TW_SITE) {
  tw_::check_on_other_chips(TW_CALL);
  constexpr uint64_t kField = ~uint64_t{0} >> (63 - last + first) << first;
  uint64_t& control = tw_::control_register();
  control = (control & ~kField) | (static_cast<uint64_t>(value) << first & kField);
}
template <int8_t first, int8_t last>
int64_t GetCtrlSpr(TW_SITE) {
  tw_::check_on_other_chips(TW_CALL);
  return static_cast<int64_t>(tw_::control_register() << (63 - last) >> (63 - last + first));
}

template <int8_t first, int8_t last>
void ResetCtrlSpr(TW_SITE) {
  SetCtrlSpr<first, last>(static_cast<int64_t>(tw_::initial_control() >> first), site);
}

enum class SaturationMode : uint8_t { FLOAT = tw_::kIeeeHalvesBit, CAST = tw_::kWrappingCastsBit };

template <SaturationMode mode>
void SetSaturationFlag(bool saturates, TW_SITE) {
  tw_::check_on_other_chips(TW_CALL);
  SetCtrlSpr<static_cast<int8_t>(mode), static_cast<int8_t>(mode)>(saturates ? 0 : 1, site);
}
template <SaturationMode mode>
bool GetSaturationFlag(TW_SITE) {
  tw_::check_on_other_chips(TW_CALL);
  return GetCtrlSpr<static_cast<int8_t>(mode), static_cast<int8_t>(mode)>(site) == 0;
}

inline void SetDeqScale(half scale) { tw_::set_dequantisation_scale(scale); }

}  // namespace AscendC
