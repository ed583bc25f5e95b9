// The types of the 950's register-level API, and the scope that marks a vector function.
//
// In the vendor's API, a register call's first template argument is its element type. The types of
// the registers already say that, so our calls accept the argument and ignore it.
#pragma once

#include "tilewright/npu/registers.h"
#include "tilewright_kernel/elementwise.h"
#include "tilewright_kernel/reductions.h"

namespace tilewright::compat {

/// Tells the model where a vector function starts and ends. The accesses in between are checked as
/// one instruction.
struct VectorScope {
  VectorScope(Site site = here()) { begin_vector_function(site); }
  VectorScope(const VectorScope&) = delete;
  ~VectorScope() { end_vector_function(); }
};

}  // namespace tilewright::compat

#define __VEC_SCOPE__ if (const ::tilewright::compat::VectorScope tw_vector_scope; true)

namespace AscendC {
inline namespace tilewright_yielding {

constexpr uint32_t GetVecLen() { return tw_::kVectorBytes; }

enum class SpecialPurposeReg { AR };
template <SpecialPurposeReg>
void ClearSpr() {
  tw_::clear_appended_bytes();
}
template <SpecialPurposeReg>
int64_t GetSpr(TW_SITE) {
  return tw_::appended_bytes(TW_CALL);
}

}  // namespace tilewright_yielding

namespace Reg {

using AscendC::ClearSpr, AscendC::CMPMODE, AscendC::ReduceType, AscendC::RoundMode,
    AscendC::SpecialPurposeReg;

struct DefaultType {};
struct RegTrait {
  int REG_NUM = 1;
};
inline constexpr RegTrait RegTraitNumOne{1};
inline constexpr RegTrait RegTraitNumTwo{2};

template <typename T, const RegTrait& regTrait = RegTraitNumOne>
struct RegTensor {
  using ActualT = T;
  static constexpr RegTrait trait = regTrait;
  static constexpr int REG_NUM = regTrait.REG_NUM;
  static_assert(REG_NUM == 1 || sizeof(T) == 8 || std::is_same_v<T, complex32>,
                "RegTraitNumTwo is for 64-bit types and complex32");

  tw_::VectorRegister reg[REG_NUM];
};
struct MaskReg : tw_::MaskRegister {};
struct AddrReg {
  int64_t tw_bytes = 0;
};
struct UnalignReg : tw_::UnalignedRegister {};
using UnalignRegForLoad = UnalignReg;
using UnalignRegForStore = UnalignReg;

enum class MaskMergeMode { UNKNOWN, MERGING, ZEROING };
enum class HighLowPart { LOWEST, HIGHEST };
enum class RegLayout { UNKNOWN = -1, ZERO, ONE, TWO, THREE };
enum class SatMode { UNKNOWN = -1, NO_SAT, SAT };

}  // namespace Reg
namespace MicroAPI = Reg;
}  // namespace AscendC

namespace tilewright::compat {

/// Is well-formed only if R is a RegTensor. As a default template argument, it removes a register
/// call from overload resolution when the operands are tensors.
template <class R>
using IfRegister = typename R::ActualT;
template <class S, class = void>
inline constexpr bool kIsRegister = false;
template <class S>
inline constexpr bool kIsRegister<S, std::void_t<IfRegister<S>>> = true;
template <class S>
using IfScalar = std::enable_if_t<!kIsRegister<S>>;

template <class R>
Lanes lanes(const R& given) {
  constexpr Type kType = type_of<typename R::ActualT>();
  return {const_cast<VectorRegister*>(given.reg), kType, R::REG_NUM == 2};
}

/// A scalar, converted to the element type of register R.
template <class R, class S>
Lanes each_lane(const S& value) {
  using T = typename R::ActualT;
  constexpr Type kType = type_of<T>();
  return {nullptr, kType, false, bits_of(static_cast<T>(value))};
}

inline Masking masking(const MaskRegister& mask, AscendC::Reg::MaskMergeMode mode) {
  return {&mask, mode == AscendC::Reg::MaskMergeMode::MERGING};
}

}  // namespace tilewright::compat

/// The template parameters that most register calls have.
#define TW_ELEMENT typename T = DefaultType
#define TW_MERGE MaskMergeMode mode = MaskMergeMode::ZEROING
#define TW_REGISTERS(...) __VA_ARGS__, typename = tw_::IfRegister<R>
