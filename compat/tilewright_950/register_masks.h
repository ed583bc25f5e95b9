// The calls that make and combine masks. Where a call has an older name, both are defined.
#pragma once

#include "tilewright_950/registers.h"

namespace tilewright::compat {

/// How many elements of type T a RegTensor with this trait holds.
template <class T, const AscendC::Reg::RegTrait& trait = AscendC::Reg::RegTraitNumOne>
inline constexpr int kLanes = trait.REG_NUM * kVectorBytes / sizeof(T);

}  // namespace tilewright::compat

namespace AscendC::Reg {

/// The lanes that CreateMask selects. VLn is the first n, and has n as its value. ALLF is none, H
/// the first half and Q the first quarter. M3 and M4 are every third and every fourth lane.
enum class MaskPattern {
  // clang-format off
  ALLF, VL1, VL2, VL3, VL4, VL8 = 8, VL16 = 16, VL32 = 32, VL64 = 64, VL128 = 128, ALL = 256, H, Q, M3, M4,
  // clang-format on
};

template <typename T, MaskPattern pattern = MaskPattern::ALL,
          const RegTrait& trait = RegTraitNumOne>
MaskReg CreateMask(TW_SITE) {
  constexpr int kAll = tw_::kLanes<T, trait>;
  MaskReg mask;
  tw_::make_mask(TW_CALL, mask, kAll,
                 pattern == MaskPattern::H   ? kAll / 2
                 : pattern == MaskPattern::Q ? kAll / 4
                                             : static_cast<int>(pattern),
                 pattern == MaskPattern::M3   ? 3
                 : pattern == MaskPattern::M4 ? 4
                                              : 1);
  return mask;
}

template <typename T, const RegTrait& trait = RegTraitNumOne>
MaskReg UpdateMask(uint32_t& remaining, TW_SITE) {
  constexpr uint32_t kAll = tw_::kLanes<T, trait>;
  const uint32_t count = remaining;
  remaining = count < kAll ? 0 : count - kAll;
  MaskReg mask;
  tw_::make_mask(TW_CALL, mask, kAll, count);
  return mask;
}

template <typename T>
MaskReg MoveMask(TW_SITE) {
  MaskReg mask;
  tw_::spread_to_mask(TW_CALL, mask, nullptr, tw_::kLanes<T>, 0);
  return mask;
}

template <TW_ELEMENT, int16_t offset = 0, TW_REGISTERS(typename R)>
void MaskGenWithRegTensor(MaskReg& dst, const R& src, TW_SITE) {
  constexpr int kAll =
      tw_::kLanes<std::conditional_t<std::is_same_v<T, DefaultType>, typename R::ActualT, T>>;
  const tw_::Lanes bits = tw_::lanes(src);
  tw_::spread_to_mask(TW_CALL, dst, &bits, kAll, offset * kAll);
}

#define TW_OF_TWO(Name, op)                                                               \
  inline void Name(MaskReg& dst, const MaskReg& a, const MaskReg& b, const MaskReg& mask, \
                   TW_SITE) {                                                             \
    tw_::combine_masks(TW_CALL, tw_::MaskOp::op, dst, a, b, &mask);                       \
  }
#define TW_OF_ONE(Name, op)                                                        \
  inline void Name(MaskReg& dst, const MaskReg& a, const MaskReg& mask, TW_SITE) { \
    tw_::combine_masks(TW_CALL, tw_::MaskOp::op, dst, a, a, &mask);                \
  }
#define TW_MOVE(Name, op)                                             \
  TW_OF_ONE(Name, op)                                                 \
  inline void Name(MaskReg& dst, const MaskReg& a, TW_SITE) {         \
    tw_::combine_masks(TW_CALL, tw_::MaskOp::op, dst, a, a, nullptr); \
  }
#define TW_INTERLEAVE(Name, undoes)                                                      \
  template <typename T>                                                                  \
  void Name(MaskReg& dst0, MaskReg& dst1, const MaskReg& a, const MaskReg& b, TW_SITE) { \
    tw_::interleave_masks(TW_CALL, dst0, dst1, a, b, tw_::kLanes<T>, undoes);            \
  }
#define TW_PACK(Name, undoes)                                                \
  template <HighLowPart part = HighLowPart::LOWEST>                          \
  void Name(MaskReg& dst, const MaskReg& src, TW_SITE) {                     \
    tw_::pack_mask(TW_CALL, dst, src, part == HighLowPart::HIGHEST, undoes); \
  }
#define TW_BOTH_NAMES(Form, Name, OlderName, what) Form(Name, what) Form(OlderName, what)
// clang-format off
TW_BOTH_NAMES(TW_OF_TWO, And, MaskAnd, And)
TW_BOTH_NAMES(TW_OF_TWO, Or, MaskOr, Or)
TW_BOTH_NAMES(TW_OF_TWO, Xor, MaskXor, Xor)
TW_BOTH_NAMES(TW_OF_TWO, Select, MaskSel, Select)
TW_BOTH_NAMES(TW_OF_ONE, Not, MaskNot, Not)
TW_BOTH_NAMES(TW_MOVE, Move, MaskMov, Copy)
TW_BOTH_NAMES(TW_INTERLEAVE, Interleave, MaskInterleave, false)
TW_BOTH_NAMES(TW_INTERLEAVE, DeInterleave, MaskDeInterleave, true)
TW_BOTH_NAMES(TW_PACK, Pack, MaskPack, false)
TW_BOTH_NAMES(TW_PACK, UnPack, MaskUnPack, true)
// clang-format on
#undef TW_BOTH_NAMES
#undef TW_PACK
#undef TW_INTERLEAVE
#undef TW_MOVE
#undef TW_OF_ONE
#undef TW_OF_TWO

}  // namespace AscendC::Reg
