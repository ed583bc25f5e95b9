// Comparisons, which give a bit for each element, and the calls that choose by such bits.
#pragma once

#include "tilewright_kernel/masks.h"

namespace AscendC {

template <typename T, typename U, bool isSetMask = true>
void Compare(const LocalTensor<U>& bits, const LocalTensor<T>& src0, const LocalTensor<T>& src1,
             CMPMODE mode, TW_COUNT) {
  tw_::compare(TW_CALL, tw_::tensor(bits), tw_::tensor(src0), tw_::tensor(src1),
               static_cast<tw_::Comparison>(mode), TW_COUNTED);
}
template <typename T, typename U, bool isSetMask = true>
void Compare(const LocalTensor<U>& bits, const LocalTensor<T>& src0, const LocalTensor<T>& src1,
             CMPMODE mode, TW_MASK(BinaryRepeatParams)) {
  tw_::compare(TW_CALL, tw_::tensor(bits), TW_STRIDED(src0), TW_STRIDED(src1),
               static_cast<tw_::Comparison>(mode), TW_MASKED);
}

#define TW_COMPARE_SCALAR(Name)                                                       \
  template <typename T, typename U, bool isSetMask = true>                            \
  void Name(const LocalTensor<U>& bits, const LocalTensor<T>& src, tw_::As<T> scalar, \
            CMPMODE mode, TW_COUNT) {                                                 \
    tw_::compare(TW_CALL, tw_::tensor(bits), tw_::tensor(src), tw_::scalar(scalar),   \
                 static_cast<tw_::Comparison>(mode), TW_COUNTED);                     \
  }                                                                                   \
  template <typename T, typename U, bool isSetMask = true>                            \
  void Name(const LocalTensor<U>& bits, const LocalTensor<T>& src, tw_::As<T> scalar, \
            CMPMODE mode, TW_MASK(UnaryRepeatParams)) {                               \
    tw_::compare(TW_CALL, tw_::tensor(bits), TW_STRIDED(src), tw_::scalar(scalar),    \
                 static_cast<tw_::Comparison>(mode), TW_MASKED);                      \
  }
TW_COMPARE_SCALAR(CompareScalar)
TW_COMPARE_SCALAR(Compares)
#undef TW_COMPARE_SCALAR

enum class SELMODE : uint8_t { VSEL_CMPMASK_SPR, VSEL_TENSOR_SCALAR_MODE, VSEL_TENSOR_TENSOR_MODE };

#define TW_SELECT(Second, counted_second, masked_second)                                         \
  template <typename T, typename U, bool isSetMask = true>                                       \
  void Select(const LocalTensor<T>& dst, const LocalTensor<U>& bits, const LocalTensor<T>& src0, \
              const Second& src1, SELMODE mode, TW_COUNT) {                                      \
    tw_::select(TW_CALL, tw_::tensor(dst), tw_::tensor(bits), tw_::tensor(src0), counted_second, \
                static_cast<tw_::SelectMode>(mode), TW_COUNTED);                                 \
  }                                                                                              \
  template <typename T, typename U, bool isSetMask = true>                                       \
  void Select(const LocalTensor<T>& dst, const LocalTensor<U>& bits, const LocalTensor<T>& src0, \
              const Second& src1, SELMODE mode, TW_MASK(BinaryRepeatParams)) {                   \
    tw_::select(TW_CALL, TW_STRIDED(dst), tw_::tensor(bits), TW_STRIDED(src0), masked_second,    \
                static_cast<tw_::SelectMode>(mode), TW_MASKED);                                  \
  }
TW_SELECT(LocalTensor<T>, tw_::tensor(src1), TW_STRIDED(src1))
TW_SELECT(tw_::As<T>, tw_::scalar(src1), tw_::scalar(src1))
#undef TW_SELECT

// The overloads below pass an operand or their result through the core's compare register.

template <typename T, bool isSetMask = true>
void Compare(const LocalTensor<T>& src0, const LocalTensor<T>& src1, CMPMODE mode, tw_::Mask mask,
             const BinaryRepeatParams& params, TW_SITE) {
  Compare<T, uint8_t, isSetMask>(LocalTensor<uint8_t>(tw_::compare_register()), src0, src1, mode,
                                 mask, 1, params, site);
}
template <typename T>
void GetCmpMask(const LocalTensor<T>& dst, TW_SITE) {
  tw_::move_compare_bits(TW_CALL, dst.tw_view, tw_::compare_register());
}
template <typename T>
void SetCmpMask(const LocalTensor<T>& src, TW_SITE) {
  tw_::move_compare_bits(TW_CALL, tw_::compare_register(), src.tw_view);
}
/// In the mode VSEL_CMPMASK_SPR, the compare register holds the bits that select. Otherwise it
/// holds their address.
template <typename T, SELMODE mode>
void Select(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1,
            int64_t repeats, const BinaryRepeatParams& params, TW_SITE) {
  const LocalTensor<uint8_t> bits(mode == SELMODE::VSEL_CMPMASK_SPR
                                      ? tw_::compare_register()
                                      : tw_::view_at(tw_::compare_register_word(TW_CALL)));
  Select<T, uint8_t, false>(dst, bits, src0, src1, mode, MASK_PLACEHOLDER, repeats, params, site);
}
/// Selects between `src0` and a scalar, which the compare register holds.
template <typename T, typename U>
void Select(const LocalTensor<T>& dst, const LocalTensor<U>& bits, const LocalTensor<T>& src0,
            int64_t repeats, const BinaryRepeatParams& params, TW_SITE) {
  Select<T, U, false>(dst, bits, src0, tw_::from_bits<T>(tw_::compare_register_word(TW_CALL)),
                      SELMODE::VSEL_TENSOR_SCALAR_MODE, MASK_PLACEHOLDER, repeats, params, site);
}

struct SelectWithBytesMaskShapeInfo {
  uint32_t firstAxis = 0;
  uint32_t srcLastAxis = 0;
  uint32_t maskLastAxis = 0;
};

#define TW_BY_ELEMENTS(Name, First, first, Second, second)                                  \
  template <typename T, typename U, bool isReuseMask = true>                                \
  void Name(const LocalTensor<T>& dst, const First& src0, const Second& src1,               \
            const LocalTensor<U>& mask, const LocalTensor<uint8_t>& /*tmp*/,                \
            const SelectWithBytesMaskShapeInfo& info, TW_SITE) {                            \
    tw_::select_by_elements(TW_CALL, tw_::tensor(dst), tw_::first(src0), tw_::second(src1), \
                            tw_::tensor(mask), info.firstAxis, info.srcLastAxis,            \
                            info.maskLastAxis);                                             \
  }
TW_BY_ELEMENTS(SelectWithBytesMask, LocalTensor<T>, tensor, tw_::As<T>, scalar)
TW_BY_ELEMENTS(SelectWithBytesMask, tw_::As<T>, scalar, LocalTensor<T>, tensor)
TW_BY_ELEMENTS(Select, LocalTensor<T>, tensor, tw_::As<T>, scalar)
TW_BY_ELEMENTS(Select, tw_::As<T>, scalar, LocalTensor<T>, tensor)
#undef TW_BY_ELEMENTS

}  // namespace AscendC
