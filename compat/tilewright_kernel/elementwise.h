// The element-wise API. Each operation has a form that takes a count, and a form that takes a mask,
// repeats and strides.
#pragma once

#include "tilewright_kernel/masks.h"

namespace AscendC {

#define TW_UNARY(Name)                                                                          \
  template <typename T, bool isSetMask = true>                                                  \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, TW_COUNT) {                   \
    tw_::elementwise(TW_CALL, tw_::Op::Name, tw_::tensor(dst), {tw_::tensor(src)}, TW_COUNTED); \
  }                                                                                             \
  template <typename T, bool isSetMask = true>                                                  \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, TW_MASK(UnaryRepeatParams)) { \
    tw_::elementwise(TW_CALL, tw_::Op::Name, TW_STRIDED(dst), {TW_STRIDED(src)}, TW_MASKED);    \
  }
TW_UNARY(Abs)
TW_UNARY(Exp)
TW_UNARY(Ln)
TW_UNARY(Sqrt)
TW_UNARY(Reciprocal)
TW_UNARY(Rsqrt)
TW_UNARY(Relu)
TW_UNARY(Not)
#undef TW_UNARY

// `Source` is T, or U where the sources may be narrower than the destination.
#define TW_BINARY_OF(Name, op, Source, ...)                                                       \
  template <__VA_ARGS__, bool isSetMask = true>                                                   \
  void Name(const LocalTensor<T>& dst, const LocalTensor<Source>& src0,                           \
            const LocalTensor<Source>& src1, TW_COUNT) {                                          \
    tw_::elementwise(TW_CALL, tw_::Op::op, tw_::tensor(dst),                                      \
                     {tw_::tensor(src0), tw_::tensor(src1)}, TW_COUNTED);                         \
  }                                                                                               \
  template <__VA_ARGS__, bool isSetMask = true>                                                   \
  void Name(const LocalTensor<T>& dst, const LocalTensor<Source>& src0,                           \
            const LocalTensor<Source>& src1, TW_MASK(BinaryRepeatParams)) {                       \
    tw_::elementwise(TW_CALL, tw_::Op::op, TW_STRIDED(dst), {TW_STRIDED(src0), TW_STRIDED(src1)}, \
                     TW_MASKED);                                                                  \
  }
#define TW_BINARY(Name) TW_BINARY_OF(Name, Name, T, typename T)
TW_BINARY(Add)
TW_BINARY(Sub)
TW_BINARY(Mul)
TW_BINARY(Div)
TW_BINARY(Max)
TW_BINARY(Min)
TW_BINARY(And)
TW_BINARY(Or)
TW_BINARY(AddRelu)
TW_BINARY(SubRelu)
TW_BINARY(FusedMulAdd)
TW_BINARY(MulAddRelu)
TW_BINARY_OF(FusedMulAddRelu, MulAddRelu, T, typename T)
TW_BINARY_OF(MulAddDst, MulAddDst, U, typename T, typename U)

#define TW_WITH_CAST(Name, op)                                                                 \
  template <typename T, typename U, bool isSetMask = true>                                     \
  void Name(const LocalTensor<T>& dst, const LocalTensor<U>& src0, const LocalTensor<U>& src1, \
            TW_COUNT) {                                                                        \
    tw_::elementwise_and_cast(TW_CALL, tw_::Op::op, tw_::tensor(dst), tw_::tensor(src0),       \
                              tw_::tensor(src1), TW_COUNTED);                                  \
  }                                                                                            \
  template <typename T, typename U, bool isSetMask = true>                                     \
  void Name(const LocalTensor<T>& dst, const LocalTensor<U>& src0, const LocalTensor<U>& src1, \
            TW_MASK(BinaryRepeatParams)) {                                                     \
    tw_::elementwise_and_cast(TW_CALL, tw_::Op::op, TW_STRIDED(dst), TW_STRIDED(src0),         \
                              TW_STRIDED(src1), TW_MASKED);                                    \
  }
TW_WITH_CAST(AddReluCast, AddRelu)
TW_WITH_CAST(SubReluCast, SubRelu)
TW_WITH_CAST(MulCast, Mul)
#undef TW_WITH_CAST
#undef TW_BINARY
#undef TW_BINARY_OF

#define TW_WITH_SCALAR_OF(Name, op, Source, ...)                                               \
  template <__VA_ARGS__, bool isSetMask = true>                                                \
  void Name(const LocalTensor<T>& dst, const LocalTensor<Source>& src, tw_::As<Source> scalar, \
            TW_COUNT) {                                                                        \
    tw_::elementwise(TW_CALL, tw_::Op::op, tw_::tensor(dst),                                   \
                     {tw_::tensor(src), tw_::scalar(scalar)}, TW_COUNTED);                     \
  }                                                                                            \
  template <__VA_ARGS__, bool isSetMask = true>                                                \
  void Name(const LocalTensor<T>& dst, const LocalTensor<Source>& src, tw_::As<Source> scalar, \
            TW_MASK(UnaryRepeatParams)) {                                                      \
    tw_::elementwise(TW_CALL, tw_::Op::op, TW_STRIDED(dst),                                    \
                     {TW_STRIDED(src), tw_::scalar(scalar)}, TW_MASKED);                       \
  }
// Newer kernels name the scalar's type too.
#define TW_WITH_SCALAR(Name, op)             \
  TW_WITH_SCALAR_OF(Name, op, T, typename T) \
  TW_WITH_SCALAR_OF(Name, op, T, typename T, typename Scalar)
TW_WITH_SCALAR(Adds, Add)
TW_WITH_SCALAR(Muls, Mul)
TW_WITH_SCALAR(Maxs, Max)
TW_WITH_SCALAR(Mins, Min)
TW_WITH_SCALAR(LeakyRelu, LeakyRelu)
TW_WITH_SCALAR(ShiftLeft, ShiftLeft)
TW_WITH_SCALAR(ShiftRight, ShiftRight)
TW_WITH_SCALAR_OF(Axpy, MulAddDst, U, typename T, typename U)
#if __NPU_ARCH__ >= 3510
TW_WITH_SCALAR(Subs, Sub)
TW_WITH_SCALAR(Divs, Div)
TW_WITH_SCALAR(Ands, And)
TW_WITH_SCALAR(Ors, Or)
#endif
#undef TW_WITH_SCALAR
#undef TW_WITH_SCALAR_OF

template <typename T, bool isSetMask = true>
void ShiftRight(const LocalTensor<T>& dst, const LocalTensor<T>& src, tw_::As<T> scalar,
                tw_::Mask mask, int64_t repeats, const UnaryRepeatParams& params, bool roundEn,
                TW_SITE) {
  tw_::elementwise(TW_CALL, roundEn ? tw_::Op::ShiftRightRounding : tw_::Op::ShiftRight,
                   TW_STRIDED(dst), {TW_STRIDED(src), tw_::scalar(scalar)}, TW_MASKED);
}

template <typename T, bool isSetMask = true>
void Duplicate(const LocalTensor<T>& dst, tw_::As<T> scalar, TW_COUNT) {
  tw_::elementwise(TW_CALL, tw_::Op::Copy, tw_::tensor(dst), {tw_::scalar(scalar)}, TW_COUNTED);
}
template <typename T, bool isSetMask = true>
void Duplicate(const LocalTensor<T>& dst, tw_::As<T> scalar, tw_::Mask mask, int64_t repeats,
               int64_t blockStride, int64_t repeatStride, TW_SITE) {
  tw_::elementwise(TW_CALL, tw_::Op::Copy, tw_::tensor(dst, blockStride, repeatStride),
                   {tw_::scalar(scalar)}, TW_MASKED);
}

template <typename T, bool isSetMask = true>
void Copy(const LocalTensor<T>& dst, const LocalTensor<T>& src, TW_MASK(CopyRepeatParams)) {
  tw_::elementwise(TW_CALL, tw_::Op::Copy, tw_::tensor(dst, params.dstStride, params.dstRepeatSize),
                   {tw_::tensor(src, params.srcStride, params.srcRepeatSize)}, TW_MASKED);
}
#if __NPU_ARCH__ >= 3510
template <typename T, bool isSetMask = true>
void Copy(const LocalTensor<T>& dst, const LocalTensor<T>& src, TW_COUNT) {
  tw_::elementwise(TW_CALL, tw_::Op::Copy, tw_::tensor(dst), {tw_::tensor(src)}, TW_COUNTED);
}
#endif

template <typename T>
void CreateVecIndex(const LocalTensor<T>& dst, tw_::As<T> first, TW_COUNT) {
  tw_::progression(TW_CALL, tw_::tensor(dst), tw_::scalar(first), tw_::scalar<T>(1),
                   tw_::counted(count));
}
template <typename T>
void CreateVecIndex(const LocalTensor<T>& dst, tw_::As<T> first, tw_::Mask mask, int64_t repeats,
                    int64_t blockStride, int64_t repeatStride, TW_SITE) {
  tw_::progression(TW_CALL, tw_::tensor(dst, blockStride, repeatStride), tw_::scalar(first),
                   tw_::scalar<T>(1), mask.repeated(repeats));
}
template <typename T>
void ArithProgression(const LocalTensor<T>& dst, tw_::As<T> first, tw_::As<T> step, TW_COUNT) {
  tw_::progression(TW_CALL, tw_::tensor(dst), tw_::scalar(first), tw_::scalar(step),
                   tw_::counted(count));
}
template <typename T>
void Arange(const LocalTensor<T>& dst, tw_::As<T> first, tw_::As<T> step, TW_COUNT) {
  ArithProgression(dst, first, step, count, site);
}

enum class RoundMode : uint8_t {
  CAST_NONE,
  CAST_RINT,
  CAST_FLOOR,
  CAST_CEIL,
  CAST_ROUND,
  CAST_TRUNC,
  CAST_ODD,
  CAST_HYBRID,
  UNKNOWN,
};

}  // namespace AscendC

namespace tilewright::compat {

constexpr CastMode cast_mode(AscendC::RoundMode mode) {
  constexpr CastMode kModes[] = {CastMode::None, CastMode::Rint,  CastMode::Floor,
                                 CastMode::Ceil, CastMode::Round, CastMode::Trunc,
                                 CastMode::Odd,  kHybridRounding};
  return mode < AscendC::RoundMode::UNKNOWN ? kModes[static_cast<size_t>(mode)] : CastMode::None;
}

}  // namespace tilewright::compat

namespace AscendC {

template <typename T, typename U, bool isSetMask = true>
void Cast(const LocalTensor<T>& dst, const LocalTensor<U>& src, RoundMode mode, TW_COUNT) {
  tw_::cast(TW_CALL, tw_::tensor(dst), tw_::tensor(src), tw_::cast_mode(mode), TW_COUNTED);
}
template <typename T, typename U, bool isSetMask = true>
void Cast(const LocalTensor<T>& dst, const LocalTensor<U>& src, RoundMode mode,
          TW_MASK(UnaryRepeatParams)) {
  tw_::cast(TW_CALL, TW_STRIDED(dst), TW_STRIDED(src), tw_::cast_mode(mode), TW_MASKED);
}

template <typename From, typename To, RoundMode mode>
To ScalarCast(tw_::As<From> value) {
  To result{};
  tw_::cast_scalar(&result, tw_::type_of<To>(), tw_::scalar(value), tw_::cast_mode(mode));
  return result;
}
template <typename From, typename To, RoundMode mode>
To Cast(tw_::As<From> value) {
  return ScalarCast<From, To, mode>(value);
}
template <typename T>
constexpr float ToFloat(const T& value, TW_SITE) {
  if (std::is_same_v<T, bfloat16_t> && !__builtin_is_constant_evaluated())
    tw_::check_on_other_chips({"ToFloat of bfloat16_t", site});
  return static_cast<float>(value);
}
constexpr bfloat16_t ToBfloat16(float value, TW_SITE) {
  if (!__builtin_is_constant_evaluated()) tw_::check_on_other_chips(TW_CALL);
  return value;
}
constexpr bfloat16_t Cast(float value, TW_SITE) { return ToBfloat16(value, site); }
template <typename T, typename = std::enable_if_t<std::is_class_v<T>>>
constexpr float Cast(T value, TW_SITE) {
  return ToFloat(value, site);
}

}  // namespace AscendC
