// The functions that a graph's nodes apply. As in the vendor's API, a node does its work in its
// constructor, which runs once for each tile.
#pragma once

#ifdef __CCE_AICORE__
#include "kernel_operator.h"
#else
#include "tilewright_kernel/qualifiers.h"
#include "tilewright_kernel/scalars.h"

namespace AscendC {
template <typename T>
class LocalTensor {};
template <typename T>
class GlobalTensor {};
}  // namespace AscendC
#endif

namespace tilewright::dag {

enum class Role : std::uint8_t {
  Compute,
  Fill,  ///< Makes a tensor from a scalar.
  Pass,  ///< Passes its argument through unchanged.
  Load,
  Store,
};

template <Role role, int buffers, int bytes, class R, class... Arguments>
struct Function {
  using Result = R;
  static constexpr Role kRole = role;
  static constexpr int kTemporaryBuffers = buffers;
  static constexpr int kTemporaryBytes = bytes;
};
template <class R, Role role = Role::Compute>
using Plain = Function<role, 0, 0, R>;

#ifdef __CCE_AICORE__
template <class T, class Given>
npu::Operand operand(const Given& given) {
  if constexpr (std::is_convertible_v<Given, double>) {
    return compat::scalar(static_cast<T>(given));
  } else {
    return compat::tensor(given);
  }
}

/// Copies a tile as bytes, since the vector unit's Copy does not support every dtype.
template <class T>
void copy_tile(const AscendC::LocalTensor<T>& to, const AscendC::LocalTensor<T>& from, int count) {
  const int bytes = AscendC::AlignUp(count * sizeof(T), npu::kBlockBytes);
  AscendC::DataCopy(to.template ReinterpretCast<uint8_t>(),
                    from.template ReinterpretCast<uint8_t>(), bytes);
  AscendC::PipeBarrier<PIPE_V>();
}

/// to = addend + a * b, rounded once.
template <class T, class Addend, class A, class B>
void multiply_add(const npu::Call& call, const AscendC::LocalTensor<T>& to, const Addend& addend,
                  const A& a, const B& b, int count) {
  copy_tile(to, addend, count);
  npu::elementwise(call, npu::Op::MulAddDst, compat::tensor(to), {operand<T>(a), operand<T>(b)},
                   compat::counted(count));
}
#endif

}  // namespace tilewright::dag

// Wraps a node's constructor, so that it is left out of host code.
#ifdef __CCE_AICORE__
#define TW_WORK(...) __VA_ARGS__
#else
#define TW_WORK(...)
#endif
#define TW_AT(Name) \
  tw_::Call { #Name, tw_::here() }

namespace Ops::Base {

using namespace AscendC;

struct uint1_t {
  uint8_t storage;
};

namespace Vec {

namespace tw_dag = ::tilewright::dag;

#define TW_CUSTOM(Name, ...)                                                               \
  template <class R, __VA_ARGS__, int buffers = 0, int bytes = 0, bool isAdvanced = false> \
  struct Name : tw_dag::Function<tw_dag::Role::Compute, buffers, bytes, R> {};
TW_CUSTOM(ElemwiseUnaryOP, class)
TW_CUSTOM(ElemwiseBinaryOP, class, class)
TW_CUSTOM(ElemwiseTernaryOP, class, class, class)
TW_CUSTOM(ElemwiseQuaternaryOP, class, class, class, class)
TW_CUSTOM(ElemwiseQuinaryOP, class, class, class, class, class)
TW_CUSTOM(Elemwise6OP, class, class, class, class, class, class)
TW_CUSTOM(Elemwise7OP, class, class, class, class, class, class, class)
TW_CUSTOM(Elemwise8OP, class, class, class, class, class, class, class, class)
TW_CUSTOM(Elemwise9OP, class, class, class, class, class, class, class, class, class)
TW_CUSTOM(Elemwise10OP, class, class, class, class, class, class, class, class, class, class)
TW_CUSTOM(Elemwise11OP, class, class, class, class, class, class, class, class, class, class, class)
#undef TW_CUSTOM

// Every input is broadcast as it is loaded, which leaves Brc nothing to do.
template <class T>
struct CopyIn : tw_dag::Plain<T, tw_dag::Role::Load> {};
template <class T>
struct CopyInBrc : CopyIn<T> {};
template <class T>
struct Brc : tw_dag::Plain<T, tw_dag::Role::Pass> {};
template <class T>
struct CopyOut : tw_dag::Plain<T, tw_dag::Role::Store> {};

template <class T>
struct Copy : tw_dag::Plain<T> {
  TW_WORK(Copy(LocalTensor<T>& dst, LocalTensor<T>& src, int count) {
    tw_dag::copy_tile(dst, src, count);
  })
};

template <class T>
struct Duplicate : tw_dag::Plain<T, tw_dag::Role::Fill> {
  TW_WORK(Duplicate(LocalTensor<T>& dst, T value, int count) {
    AscendC::Duplicate(dst, value, count);
  })
};

template <class To, class From, int mode>
struct Cast
    : tw_dag::Plain<To, std::is_same_v<To, From> ? tw_dag::Role::Pass : tw_dag::Role::Compute> {
  TW_WORK(Cast(LocalTensor<To>& dst, LocalTensor<From>& src, int count) {
    AscendC::Cast(dst, src, static_cast<RoundMode>(mode), count);
  })
  TW_WORK(Cast(To& dst, From src, int /*count*/) {
    dst = ScalarCast<From, To, static_cast<RoundMode>(mode)>(src);
  })
};

template <class T, int mode>
struct Truncate : tw_dag::Plain<T> {
  TW_WORK(Truncate(LocalTensor<T>& dst, LocalTensor<T>& src, int count) {
    AscendC::Cast(dst, src, static_cast<RoundMode>(mode), count);
  })
};

// Any of these operands may be a scalar.
#define TW_NODE(Name, op, call, ...)                                                               \
  template <class T>                                                                               \
  struct Name : tw_dag::Plain<T> {                                                                 \
    TW_WORK(template <class A> Name(LocalTensor<T>& dst, A& a, int count) {                        \
      tw_::call(TW_AT(Name), tw_::Op::op, tw_::tensor(dst), {tw_dag::operand<T>(a)}, __VA_ARGS__); \
    })                                                                                             \
    TW_WORK(template <class A, class B> Name(LocalTensor<T>& dst, A& a, B& b, int count) {         \
      tw_::call(TW_AT(Name), tw_::Op::op, tw_::tensor(dst),                                        \
                {tw_dag::operand<T>(a), tw_dag::operand<T>(b)}, __VA_ARGS__);                      \
    })                                                                                             \
  };
#define TW_BASIC(Name, op) TW_NODE(Name, op, elementwise, tw_::counted(count))
#define TW_HIGH_LEVEL(Name, op) TW_NODE(Name, op, high_level, {}, count)
TW_BASIC(Add, Add)
TW_BASIC(Sub, Sub)
TW_BASIC(Mul, Mul)
TW_BASIC(Div, Div)
TW_BASIC(Min, Min)
TW_BASIC(Max, Max)
TW_BASIC(And, And)
TW_BASIC(Or, Or)
TW_BASIC(Adds, Add)
TW_BASIC(Subs, Sub)
TW_BASIC(Muls, Mul)
TW_BASIC(Divs, Div)
TW_BASIC(Mins, Min)
TW_BASIC(Maxs, Max)
TW_BASIC(Ands, And)
TW_BASIC(Ors, Or)
TW_BASIC(DivHighPrecision, Div)
TW_BASIC(Log, Ln)
TW_BASIC(Abs, Abs)
TW_BASIC(Exp, Exp)
TW_BASIC(Sqrt, Sqrt)
TW_BASIC(Reciprocal, Reciprocal)
TW_BASIC(Not, Not)
TW_HIGH_LEVEL(Sin, Sin)
TW_HIGH_LEVEL(Cos, Cos)
TW_HIGH_LEVEL(Erf, Erf)
TW_HIGH_LEVEL(Erfc, Erfc)
TW_HIGH_LEVEL(Power, Power)
TW_HIGH_LEVEL(Fmod, Fmod)
TW_HIGH_LEVEL(FmodHighPrecision, Fmod)
#undef TW_HIGH_LEVEL
#undef TW_BASIC
#undef TW_NODE

template <class T>
struct FusedMulAdd : tw_dag::Plain<T> {
  TW_WORK(template <class A, class B, class C>
          FusedMulAdd(LocalTensor<T>& dst, A& a, B& b, C& c, int count) {
            tw_dag::multiply_add(TW_AT(FusedMulAdd), dst, a, b, c, count);
          })
};

template <class T>
struct Axpy : tw_dag::Plain<T> {
  TW_WORK(Axpy(LocalTensor<T>& dst, LocalTensor<T>& a, LocalTensor<T>& b, T scale, int count) {
    tw_dag::multiply_add(TW_AT(Axpy), dst, a, b, scale, count);
  })
  TW_WORK(Axpy(LocalTensor<T>& dst, T scale, LocalTensor<T>& a, LocalTensor<T>& b,
               int count) : Axpy(dst, a, b, scale, count){})
};

template <class Mask, class T, int mode>
struct Compare : tw_dag::Plain<Mask> {
  TW_WORK(template <class A, class B> Compare(LocalTensor<Mask>& dst, A& a, B& b, int count) {
    // The instruction takes whole repeats, and the buffers have room for them.
    tw_::compare(TW_AT(Compare), tw_::tensor(dst), tw_dag::operand<T>(a), tw_dag::operand<T>(b),
                 static_cast<tw_::Comparison>(mode),
                 tw_::counted(AlignUp(count, tw_::kRepeatBytes / sizeof(T))));
  })
};

template <class Mask, class T, int mode>
struct Select : tw_dag::Plain<T> {
  TW_WORK(template <class A, class B>
          Select(LocalTensor<T>& dst, LocalTensor<Mask>& mask, A& a, B& b, int count) {
            const auto form = std::is_convertible_v<B, double> ? tw_::SelectMode::TensorScalar
                                                               : tw_::SelectMode::TensorTensor;
            tw_::select(TW_AT(Select), tw_::tensor(dst), tw_::tensor(mask), tw_dag::operand<T>(a),
                        tw_dag::operand<T>(b), form, tw_::counted(count));
          })
};

}  // namespace Vec
}  // namespace Ops::Base

#undef TW_AT
#undef TW_WORK
