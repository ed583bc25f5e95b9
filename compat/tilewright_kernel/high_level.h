// Functions that the device composes from several instructions, and that may need scratch space.
#pragma once

#include "tilewright_kernel/tensors.h"

// Each has overloads with and without a temporary tensor, and with and without a count.
#define TW_UNPACK(...) __VA_ARGS__
#define TW_OVERLOAD(Name, op, parameters, operands, scratch, count)               \
  template <typename T, bool isReuseSource = false>                               \
  void Name(const LocalTensor<T>& dst, TW_UNPACK parameters, TW_SITE) {           \
    tw_::high_level(TW_CALL, tw_::Op::op, tw_::tensor(dst), {TW_UNPACK operands}, \
                    {scratch, isReuseSource}, count);                             \
  }
#define TW_OVERLOADS(Name, parameters, operands, whole)                                           \
  TW_OVERLOAD(Name, Name, parameters, operands, nullptr, whole.GetSize())                         \
  TW_OVERLOAD(Name, Name, (TW_UNPACK parameters, int32_t count), operands, nullptr, count)        \
  TW_OVERLOAD(Name, Name, (TW_UNPACK parameters, const LocalTensor<uint8_t>& tmp), operands,      \
              &tmp.tw_view, whole.GetSize())                                                      \
  TW_OVERLOAD(Name, Name, (TW_UNPACK parameters, const LocalTensor<uint8_t>& tmp, int32_t count), \
              operands, &tmp.tw_view, count)
#define TW_UNARY(Name) TW_OVERLOADS(Name, (const LocalTensor<T>& src), (tw_::tensor(src)), src)
#define TW_BINARY(Name)                                                  \
  TW_OVERLOADS(Name, (const LocalTensor<T>& a, const LocalTensor<T>& b), \
               (tw_::tensor(a), tw_::tensor(b)), a)
#define TW_CLAMP(Name)                                                                       \
  TW_OVERLOAD(Name, Name, (const LocalTensor<T>& src, tw_::As<T> bound, int32_t count),      \
              (tw_::tensor(src), tw_::scalar(bound)), nullptr, count)                        \
  TW_OVERLOAD(Name, Name,                                                                    \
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

}  // namespace AscendC

#undef TW_CLAMP
#undef TW_BINARY
#undef TW_UNARY
#undef TW_OVERLOADS
#undef TW_OVERLOAD
#undef TW_UNPACK
