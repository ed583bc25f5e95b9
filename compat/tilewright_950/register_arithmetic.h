// Register calls that work lane by lane. Where a call has an older name, both are defined.
#pragma once

#include "tilewright_950/algorithms.h"
#include "tilewright_950/registers.h"

namespace AscendC::Reg {

#define TW_SPECIFIC_MODE(Name, ...)                 \
  struct Name##SpecificMode {                       \
    MaskMergeMode mrgMode = MaskMergeMode::ZEROING; \
    __VA_ARGS__                                     \
    AscendC::Name##Algo algo = {};                  \
  };
TW_SPECIFIC_MODE(Exp, )
TW_SPECIFIC_MODE(Ln, )
TW_SPECIFIC_MODE(Log, )
TW_SPECIFIC_MODE(Log2, )
TW_SPECIFIC_MODE(Log10, )
TW_SPECIFIC_MODE(Div, bool precisionMode = false;)
TW_SPECIFIC_MODE(Sqrt, bool precisionMode = false;)
#undef TW_SPECIFIC_MODE

struct CastTrait {
  RegLayout layoutMode = RegLayout::UNKNOWN;
  SatMode satMode = SatMode::UNKNOWN;
  MaskMergeMode mrgMode = MaskMergeMode::UNKNOWN;
  RoundMode roundMode = RoundMode::UNKNOWN;
};
enum class IndexOrder { INCREASE_ORDER, DECREASE_ORDER };

}  // namespace AscendC::Reg

namespace tilewright::compat {

/// Runs `op` on the lanes that `mask` selects. `mode` is the call's template argument: either a
/// MaskMergeMode, or a pointer to a struct such as ExpSpecificMode, which also names an algorithm.
template <class Mode>
void compute(const Call& call, Op op, const Lanes& to, std::initializer_list<Lanes> from,
             const MaskRegister& mask, Mode mode) {
  if constexpr (std::is_pointer_v<Mode>) {
    compute_lanes(call, op, to, from, masking(mask, mode->mrgMode), subnormals_in(mode->algo));
  } else {
    compute_lanes(call, op, to, from, masking(mask, mode));
  }
}

/// Clamps a shift count to [-1, 64], so that it survives conversion to the lanes' type. A larger
/// count shifts out every bit just as 64 does, and a negative one stays negative.
constexpr int shift_count(std::int64_t count) {
  return count < 0 ? -1 : count > 64 ? 64 : static_cast<int>(count);
}

constexpr Op rounding_op(AscendC::RoundMode mode) {
  using AscendC::RoundMode;
  return mode == RoundMode::CAST_FLOOR   ? Op::Floor
         : mode == RoundMode::CAST_CEIL  ? Op::Ceil
         : mode == RoundMode::CAST_ROUND ? Op::RoundAway
         : mode == RoundMode::CAST_TRUNC ? Op::Trunc
                                         : Op::Round;
}

}  // namespace tilewright::compat

namespace AscendC::Reg {

#define TW_UNARY(Name, op)                                                            \
  template <TW_ELEMENT, auto mode = MaskMergeMode::ZEROING, TW_REGISTERS(typename R)> \
  void Name(R& dst, const R& a, const MaskReg& mask, TW_SITE) {                       \
    tw_::compute(TW_CALL, tw_::Op::op, tw_::lanes(dst), {tw_::lanes(a)}, mask, mode); \
  }
TW_UNARY(Abs, Abs)
TW_UNARY(Neg, Neg)
TW_UNARY(Relu, Relu)
TW_UNARY(Not, Not)
TW_UNARY(Exp, Exp)
TW_UNARY(Sqrt, Sqrt)
TW_UNARY(Ln, Ln)
TW_UNARY(Log, Ln)
TW_UNARY(Log2, Log2)
TW_UNARY(Log10, Log10)
#undef TW_UNARY

/// The magnitudes of complex numbers.
template <TW_ELEMENT, typename U = DefaultType, TW_MERGE, TW_REGISTERS(typename R, typename Q),
          typename = std::enable_if_t<tw_::type_of<typename Q::ActualT>().encoding ==
                                      tw_::Encoding::Complex>>
void Abs(R& dst, const Q& a, const MaskReg& mask, TW_SITE) {
  tw_::compute(TW_CALL, tw_::Op::Abs, tw_::lanes(dst), {tw_::lanes(a)}, mask, mode);
}

#define TW_BINARY(Name, op)                                                                   \
  template <TW_ELEMENT, auto mode = MaskMergeMode::ZEROING, TW_REGISTERS(typename R)>         \
  void Name(R& dst, const R& a, const R& b, const MaskReg& mask, TW_SITE) {                   \
    tw_::compute(TW_CALL, tw_::Op::op, tw_::lanes(dst), {tw_::lanes(a), tw_::lanes(b)}, mask, \
                 mode);                                                                       \
  }
TW_BINARY(Add, Add)
TW_BINARY(Sub, Sub)
TW_BINARY(Mul, Mul)
TW_BINARY(Div, Div)
TW_BINARY(Max, Max)
TW_BINARY(Min, Min)
TW_BINARY(Prelu, LeakyRelu)
TW_BINARY(And, And)
TW_BINARY(Or, Or)
TW_BINARY(Xor, Xor)
TW_BINARY(MulAddDst, MulAddDst)
TW_BINARY(MulDstAdd, FusedMulAdd)
TW_BINARY(FusedMulDstAdd, FusedMulAdd)
TW_BINARY(AbsSub, AbsSub)
TW_BINARY(FusedAbsSub, AbsSub)
#undef TW_BINARY

#define TW_SHIFT(Name)                                                                            \
  template <TW_ELEMENT, typename U = DefaultType, TW_MERGE, TW_REGISTERS(typename R, typename Q)> \
  void Name(R& dst, const R& a, const Q& counts, const MaskReg& mask, TW_SITE) {                  \
    static_assert(                                                                                \
        sizeof(R) == sizeof(Q) && sizeof(typename R::ActualT) == sizeof(typename Q::ActualT),     \
        "the counts must be as wide as the values");                                              \
    tw_::compute(TW_CALL, tw_::Op::Name, tw_::lanes(dst), {tw_::lanes(a), tw_::lanes(counts)},    \
                 mask, mode);                                                                     \
  }
TW_SHIFT(ShiftLeft)
TW_SHIFT(ShiftRight)
#undef TW_SHIFT

#define TW_WITH_SCALAR(Name, op, value)                                                            \
  template <TW_ELEMENT, typename S, TW_MERGE, TW_REGISTERS(typename R)>                            \
  void Name(R& dst, const R& a, S scalar, const MaskReg& mask, TW_SITE) {                          \
    tw_::compute(TW_CALL, tw_::Op::op, tw_::lanes(dst), {tw_::lanes(a), tw_::each_lane<R>(value)}, \
                 mask, mode);                                                                      \
  }
TW_WITH_SCALAR(Adds, Add, scalar)
TW_WITH_SCALAR(Muls, Mul, scalar)
TW_WITH_SCALAR(Maxs, Max, scalar)
TW_WITH_SCALAR(Mins, Min, scalar)
TW_WITH_SCALAR(LeakyRelu, LeakyRelu, scalar)
TW_WITH_SCALAR(Axpy, MulAddDst, scalar)
TW_WITH_SCALAR(ShiftLefts, ShiftLeft, tw_::shift_count(scalar))
TW_WITH_SCALAR(ShiftRights, ShiftRight, tw_::shift_count(scalar))
#undef TW_WITH_SCALAR

template <TW_ELEMENT, RoundMode rounding = RoundMode::CAST_RINT, TW_MERGE, TW_REGISTERS(typename R)>
void Truncate(R& dst, const R& a, const MaskReg& mask, TW_SITE) {
  tw_::compute(TW_CALL, tw_::rounding_op(rounding), tw_::lanes(dst), {tw_::lanes(a)}, mask, mode);
}

template <TW_ELEMENT, TW_REGISTERS(typename R)>
void Mull(R& low, R& high, const R& a, const R& b, const MaskReg& mask, TW_SITE) {
  R upper;
  tw_::compute_lanes(TW_CALL, tw_::Op::MulHigh, tw_::lanes(upper), {tw_::lanes(a), tw_::lanes(b)},
                     {&mask});
  tw_::compute_lanes(TW_CALL, tw_::Op::Mul, tw_::lanes(low), {tw_::lanes(a), tw_::lanes(b)},
                     {&mask});
  high = upper;
}

#define TW_WITH_CARRY(Name, subtracts)                                                           \
  template <TW_ELEMENT, TW_REGISTERS(typename R)>                                                \
  void Name(MaskReg& carry, R& dst, const R& a, const R& b, const MaskReg& mask, TW_SITE) {      \
    tw_::add_with_carry(TW_CALL, carry, tw_::lanes(dst), tw_::lanes(a), tw_::lanes(b), nullptr,  \
                        mask, subtracts);                                                        \
  }                                                                                              \
  template <TW_ELEMENT, TW_REGISTERS(typename R)>                                                \
  void Name##C(MaskReg& carry, R& dst, const R& a, const R& b, const MaskReg& carryIn,           \
               const MaskReg& mask, TW_SITE) {                                                   \
    tw_::add_with_carry(TW_CALL, carry, tw_::lanes(dst), tw_::lanes(a), tw_::lanes(b), &carryIn, \
                        mask, subtracts);                                                        \
  }
TW_WITH_CARRY(Add, false)
TW_WITH_CARRY(Sub, true)
#undef TW_WITH_CARRY

template <TW_ELEMENT, CMPMODE comparison = CMPMODE::EQ, TW_REGISTERS(typename R)>
void Compare(MaskReg& dst, const R& a, const R& b, const MaskReg& mask, TW_SITE) {
  tw_::compare_lanes(TW_CALL, static_cast<tw_::Comparison>(comparison), dst, tw_::lanes(a),
                     tw_::lanes(b), mask);
}
template <TW_ELEMENT, TW_REGISTERS(typename R)>
void Select(R& dst, const R& a, const R& b, const MaskReg& mask, TW_SITE) {
  tw_::select_lanes(TW_CALL, tw_::lanes(dst), tw_::lanes(a), tw_::lanes(b), mask);
}

template <TW_ELEMENT, typename S, TW_REGISTERS(typename R)>
void Duplicate(R& dst, S scalar, TW_SITE) {
  tw_::compute_lanes(TW_CALL, tw_::Op::Copy, tw_::lanes(dst), {tw_::each_lane<R>(scalar)}, {});
}
template <TW_ELEMENT, TW_MERGE, TW_REGISTERS(typename S, typename R), typename = tw_::IfScalar<S>>
void Duplicate(R& dst, S scalar, const MaskReg& mask, TW_SITE) {
  tw_::compute(TW_CALL, tw_::Op::Copy, tw_::lanes(dst), {tw_::each_lane<R>(scalar)}, mask, mode);
}

template <TW_ELEMENT, IndexOrder order = IndexOrder::INCREASE_ORDER,
          TW_REGISTERS(typename S, typename R)>
void Arange(R& dst, S first, TW_SITE) {
  tw_::count_from(TW_CALL, tw_::lanes(dst), tw_::each_lane<R>(first),
                  order == IndexOrder::DECREASE_ORDER);
}

template <typename T, typename U, TW_CONSTANT(CastTrait) trait,
          TW_REGISTERS(typename R, typename Q)>
void Cast(R& dst, const Q& src, const MaskReg& mask, TW_SITE) {
  tw_::cast_lanes(TW_CALL, tw_::lanes(dst), tw_::lanes(src),
                  {static_cast<int>(trait.layoutMode), tw_::cast_mode(trait.roundMode),
                   static_cast<tw_::LaneCast::Saturation>(trait.satMode)},
                  tw_::masking(mask, trait.mrgMode));
}

// Defines four calls. It is expanded once with their present names, and once with the older ones.
#define TW_RENAMED(WithScalar, Moved, ExpOfDifference, ScaledCast)                                \
  template <TW_ELEMENT, CMPMODE comparison = CMPMODE::EQ, TW_REGISTERS(typename R, typename S)>   \
  void WithScalar(MaskReg& dst, const R& a, S scalar, const MaskReg& mask, TW_SITE) {             \
    tw_::compare_lanes(TW_CALL, static_cast<tw_::Comparison>(comparison), dst, tw_::lanes(a),     \
                       tw_::each_lane<R>(scalar), mask);                                          \
  }                                                                                               \
  template <TW_ELEMENT, MaskMergeMode = MaskMergeMode::MERGING, TW_REGISTERS(typename R)>         \
  void Moved(R& dst, const R& a, const MaskReg& mask, TW_SITE) {                                  \
    tw_::compute_lanes(TW_CALL, tw_::Op::Copy, tw_::lanes(dst), {tw_::lanes(a)}, {&mask, true});  \
  }                                                                                               \
  template <TW_ELEMENT, TW_REGISTERS(typename R)>                                                 \
  void Moved(R& dst, const R& a, TW_SITE) {                                                       \
    tw_::compute_lanes(TW_CALL, tw_::Op::Copy, tw_::lanes(dst), {tw_::lanes(a)}, {});             \
  }                                                                                               \
  template <TW_ELEMENT, typename U = DefaultType, RegLayout layout = RegLayout::ZERO, TW_MERGE,   \
            TW_REGISTERS(typename R, typename Q)>                                                 \
  void ExpOfDifference(R& dst, const Q& a, const Q& b, const MaskReg& mask, TW_SITE) {            \
    tw_::exp_of_difference(TW_CALL, tw_::lanes(dst), tw_::lanes(a), tw_::lanes(b),                \
                           static_cast<int>(layout), tw_::masking(mask, mode));                   \
  }                                                                                               \
  template <TW_ELEMENT, typename U = DefaultType, typename S, RegLayout layout = RegLayout::ZERO, \
            TW_REGISTERS(typename R, typename Q)>                                                 \
  void ScaledCast(R& dst, const Q& a, S scalar, const MaskReg& mask, TW_SITE) {                   \
    Q product;                                                                                    \
    tw_::compute_lanes(TW_CALL, tw_::Op::Mul, tw_::lanes(product),                                \
                       {tw_::lanes(a), tw_::each_lane<Q>(scalar)}, {&mask});                      \
    tw_::cast_lanes(TW_CALL, tw_::lanes(dst), tw_::lanes(product),                                \
                    {static_cast<int>(layout), ::tilewright::CastMode::Round,                     \
                     tw_::LaneCast::Saturation::Unstated},                                        \
                    {&mask});                                                                     \
  }
TW_RENAMED(Compares, Move, ExpSub, MulsCast)
TW_RENAMED(CompareScalar, Copy, FusedExpSub, FusedMulsCast)
#undef TW_RENAMED

}  // namespace AscendC::Reg
