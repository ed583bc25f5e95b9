// Functions that the device composes from several instructions, and that may need scratch space.
#pragma once

#include "tilewright_kernel/tensors.h"

// Each has overloads with and without a temporary tensor, and with and without a count.
#define TW_OVERLOAD(Name, parameters, operands, scratch, count)                   \
  template <typename T, bool isReuseSource = false>                               \
  void Name(const LocalTensor<T>& dst, TW_LIST parameters, TW_SITE) {             \
    tw_::high_level(TW_CALL, tw_::Op::Name, tw_::tensor(dst), {TW_LIST operands}, \
                    {scratch, isReuseSource}, count);                             \
  }
#define TW_OVERLOADS(Name, parameters, operands, whole)                                            \
  TW_OVERLOAD(Name, parameters, operands, nullptr, whole.GetSize())                                \
  TW_OVERLOAD(Name, (TW_LIST parameters, int32_t count), operands, nullptr, count)                 \
  TW_OVERLOAD(Name, (TW_LIST parameters, const LocalTensor<uint8_t>& tmp), operands, &tmp.tw_view, \
              whole.GetSize())                                                                     \
  TW_OVERLOAD(Name, (TW_LIST parameters, const LocalTensor<uint8_t>& tmp, int32_t count),          \
              operands, &tmp.tw_view, count)
#define TW_UNARY(Name) TW_OVERLOADS(Name, (const LocalTensor<T>& src), (tw_::tensor(src)), src)
#define TW_BINARY(Name)                                                  \
  TW_OVERLOADS(Name, (const LocalTensor<T>& a, const LocalTensor<T>& b), \
               (tw_::tensor(a), tw_::tensor(b)), a)
#define TW_CLAMP(Name)                                                                       \
  TW_OVERLOAD(Name, (const LocalTensor<T>& src, tw_::As<T> bound, int32_t count),            \
              (tw_::tensor(src), tw_::scalar(bound)), nullptr, count)                        \
  TW_OVERLOAD(Name,                                                                          \
              (const LocalTensor<T>& src, const LocalTensor<uint8_t>& tmp, tw_::As<T> bound, \
               int32_t count),                                                               \
              (tw_::tensor(src), tw_::scalar(bound)), &tmp.tw_view, count)

namespace AscendC {

TW_UNARY(Floor)
TW_UNARY(Ceil)
TW_UNARY(Trunc)
TW_UNARY(Round)
TW_UNARY(Frac)
TW_UNARY(Sin)
TW_UNARY(Cos)
TW_UNARY(Tan)
TW_UNARY(Asin)
TW_UNARY(Acos)
TW_UNARY(Atan)
TW_UNARY(Asinh)
TW_UNARY(Acosh)
TW_UNARY(Atanh)
TW_UNARY(Sinh)
TW_UNARY(Cosh)
TW_UNARY(Tanh)
TW_UNARY(Erf)
TW_UNARY(Erfc)
TW_UNARY(Sigmoid)
TW_UNARY(Sign)
TW_UNARY(Log)
TW_UNARY(Log2)
TW_UNARY(Log10)
TW_BINARY(Power)
TW_OVERLOADS(Power, (const LocalTensor<T>& a, tw_::As<T> b), (tw_::tensor(a), tw_::scalar(b)), a)
TW_OVERLOADS(Power, (tw_::As<T> a, const LocalTensor<T>& b), (tw_::scalar(a), tw_::tensor(b)), b)
TW_BINARY(Fmod)
TW_BINARY(Xor)
TW_CLAMP(ClampMin)
TW_CLAMP(ClampMax)

inline namespace tilewright_yielding {

// The activations have template flags of their own, which choose among ways to the same value.
#define TW_ACTIVATION_FORM(Name, op, parameters, operands, scratch, count)                         \
  template <typename T, bool highPrecision = false, bool highPerformance = false>                  \
  void Name(const LocalTensor<T>& dst, TW_LIST parameters, TW_SITE) {                              \
    tw_::high_level(TW_CALL, tw_::Op::op, tw_::tensor(dst), {TW_LIST operands}, {scratch}, count); \
  }
#define TW_ACTIVATION(Name, op, parameters, operands)                                           \
  TW_ACTIVATION_FORM(Name, op, parameters, operands, nullptr, a.GetSize())                      \
  TW_ACTIVATION_FORM(Name, op, (TW_LIST parameters, int32_t count), operands, nullptr, count)   \
  TW_ACTIVATION_FORM(Name, op, (TW_LIST parameters, const LocalTensor<uint8_t>& tmp), operands, \
                     &tmp.tw_view, a.GetSize())                                                 \
  TW_ACTIVATION_FORM(Name, op,                                                                  \
                     (TW_LIST parameters, const LocalTensor<uint8_t>& tmp, int32_t count),      \
                     operands, &tmp.tw_view, count)
TW_ACTIVATION(Gelu, Gelu, (const LocalTensor<T>& a), (tw_::tensor(a)))
TW_ACTIVATION(FasterGelu, FasterGelu, (const LocalTensor<T>& a), (tw_::tensor(a)))
TW_ACTIVATION(FasterGeluV2, FasterGeluV2, (const LocalTensor<T>& a), (tw_::tensor(a)))
TW_ACTIVATION(GeGLU, GeGlu, (const LocalTensor<T>& a, const LocalTensor<T>& b),
              (tw_::tensor(a), tw_::tensor(b)))
TW_ACTIVATION(ReGlu, ReGlu, (const LocalTensor<T>& a, const LocalTensor<T>& b),
              (tw_::tensor(a), tw_::tensor(b)))
TW_ACTIVATION(SwiGLU, SwiGlu, (const LocalTensor<T>& a, const LocalTensor<T>& b, float beta),
              (tw_::tensor(a), tw_::tensor(b), tw_::scalar(beta)))
TW_ACTIVATION_FORM(Silu, Swish, (const LocalTensor<T>& a, int32_t count),
                   (tw_::tensor(a), tw_::scalar(T(1))), nullptr, count)
TW_ACTIVATION_FORM(Swish, Swish, (const LocalTensor<T>& a, int32_t count, tw_::As<T> beta),
                   (tw_::tensor(a), tw_::scalar(beta)), nullptr, count)
#undef TW_ACTIVATION
#undef TW_ACTIVATION_FORM

}  // namespace tilewright_yielding

}  // namespace AscendC

#undef TW_CLAMP
#undef TW_BINARY
#undef TW_UNARY
#undef TW_OVERLOADS
#undef TW_OVERLOAD
