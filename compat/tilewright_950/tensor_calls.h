// The calls on tensors that the 950 adds.
#pragma once

#include "tilewright/npu/only_950.h"
#include "tilewright_950/register_arithmetic.h"
#include "tilewright_kernel/selection.h"

namespace tilewright::compat {

template <class S>
inline constexpr bool kIsTensor = false;
template <class T>
inline constexpr bool kIsTensor<AscendC::LocalTensor<T>> = true;

/// A tensor, or a number that is converted to T.
template <class T, class Given>
Operand operand_as(const Given& given) {
  if constexpr (kIsTensor<Given>) {
    return tensor(given);
  } else {
    return scalar(static_cast<T>(given));
  }
}

/// The operands of a call such as Adds, where `a` is a number or a tensor and `b` is a tensor. If
/// both are tensors, the one at `scalar_index` (0 or 1) stands for a scalar: its first element.
template <class T, class A, class B>
std::pair<Operand, Operand> with_scalar(const Call& call, const A& a, const B& b,
                                        int scalar_index) {
  std::pair both(operand_as<T>(a), operand_as<T>(b));
  Operand& scalar = scalar_index == 0 ? both.first : both.second;
  if (kIsTensor<A> && kIsTensor<B>) scalar = first_element(call, scalar);
  return both;
}

}  // namespace tilewright::compat

namespace AscendC {
inline namespace tilewright_yielding {

#define TW_TENSOR(name) const LocalTensor<T>& name
#define TW_DENSE(op, to, ...) \
  tw_::elementwise(TW_CALL, op, tw_::tensor(to), {__VA_ARGS__}, tw_::counted(count))

// Overloads of Exp, Div and others whose template argument chooses an algorithm: see algorithms.h.
#define TW_WITH_CONFIG(Name, Params, sources, dense, strided)                               \
  struct Name##Config {                                                                     \
    Name##Algo algo = {};                                                                   \
  };                                                                                        \
  template <typename T, TW_CONSTANT(Name##Config) config>                                   \
  void Name(TW_TENSOR(dst), TW_LIST sources, TW_COUNT) {                                    \
    tw_::elementwise(TW_CALL, tw_::Op::Name, tw_::tensor(dst), {TW_LIST dense},             \
                     tw_::counted(count), tw_::subnormals_in(config.algo));                 \
  }                                                                                         \
  template <typename T, bool isSetMask, TW_CONSTANT(Name##Config) config>                   \
  void Name(TW_TENSOR(dst), TW_LIST sources, TW_MASK(Params)) {                             \
    tw_::elementwise(TW_CALL, tw_::Op::Name, TW_STRIDED(dst), {TW_LIST strided}, TW_MASKED, \
                     tw_::subnormals_in(config.algo));                                      \
  }
#define TW_UNARY_WITH_CONFIG(Name) \
  TW_WITH_CONFIG(Name, UnaryRepeatParams, (TW_TENSOR(src)), (tw_::tensor(src)), (TW_STRIDED(src)))
TW_UNARY_WITH_CONFIG(Exp)
TW_UNARY_WITH_CONFIG(Ln)
TW_UNARY_WITH_CONFIG(Sqrt)
TW_UNARY_WITH_CONFIG(Rsqrt)
TW_UNARY_WITH_CONFIG(Reciprocal)
TW_WITH_CONFIG(Div, BinaryRepeatParams, (TW_TENSOR(src0), TW_TENSOR(src1)),
               (tw_::tensor(src0), tw_::tensor(src1)), (TW_STRIDED(src0), TW_STRIDED(src1)))
#undef TW_UNARY_WITH_CONFIG
#undef TW_WITH_CONFIG

#define TW_UNARY(Name, op)                              \
  template <typename T>                                 \
  void Name(TW_TENSOR(dst), TW_TENSOR(src), TW_COUNT) { \
    TW_DENSE(tw_::Op::op, dst, tw_::tensor(src));       \
  }
TW_UNARY(Neg, Neg)
TW_UNARY(BitwiseNot, Not)
#undef TW_UNARY

#define TW_BINARY(Name, op, Source, Second)                                                        \
  template <typename T, typename U = T>                                                            \
  void Name(TW_TENSOR(dst), const LocalTensor<Source>& a, const LocalTensor<Second>& b,            \
            TW_COUNT) {                                                                            \
    TW_DENSE(tw_::Op::op, dst, tw_::tensor(a), tw_::tensor(b.template ReinterpretCast<Source>())); \
  }
TW_BINARY(Prelu, LeakyRelu, T, T)
TW_BINARY(AbsSub, AbsSub, T, T)
TW_BINARY(FusedAbsSub, AbsSub, T, T)
TW_BINARY(ExpSub, ExpSub, U, U)
TW_BINARY(FusedExpSub, ExpSub, U, U)
TW_BINARY(ShiftLeft, ShiftLeft, T, U)
TW_BINARY(ShiftRight, ShiftRight, T, U)
TW_BINARY(BitwiseAnd, And, T, T)
TW_BINARY(BitwiseOr, Or, T, T)
TW_BINARY(BitwiseXor, Xor, T, T)
#undef TW_BINARY

template <typename T, RoundMode mode>
void Truncate(TW_TENSOR(dst), TW_TENSOR(src), TW_COUNT) {
  TW_DENSE(tw_::rounding_op(mode), dst, tw_::tensor(src));
}
template <typename T>
void Mull(TW_TENSOR(low), TW_TENSOR(high), TW_TENSOR(a), TW_TENSOR(b), TW_COUNT) {
  tw_::elementwise_twice(TW_CALL, tw_::Op::Mul, tw_::tensor(low), tw_::Op::MulHigh,
                         tw_::tensor(high), {tw_::tensor(a), tw_::tensor(b)}, tw_::counted(count));
}
template <typename T, typename U>
void MulsCast(TW_TENSOR(dst), const LocalTensor<U>& src, tw_::As<U> scalar, TW_COUNT) {
  tw_::elementwise_and_cast(TW_CALL, tw_::Op::Mul, tw_::tensor(dst), tw_::tensor(src),
                            tw_::scalar(scalar), tw_::counted(count),
                            ::tilewright::CastMode::Round);
}

template <typename T>
void Interleave(TW_TENSOR(dst0), TW_TENSOR(dst1), TW_TENSOR(a), TW_TENSOR(b), TW_COUNT) {
  tw_::interleave(TW_CALL, tw_::tensor(dst0), tw_::tensor(dst1), tw_::tensor(a), tw_::tensor(b),
                  count, false);
}
template <typename T>
void DeInterleave(TW_TENSOR(dst0), TW_TENSOR(dst1), TW_TENSOR(a), TW_TENSOR(b), TW_COUNT) {
  tw_::interleave(TW_CALL, tw_::tensor(dst0), tw_::tensor(dst1), tw_::tensor(a), tw_::tensor(b),
                  count, true);
}
/// `count` is the number of elements in `src`.
template <typename T>
void DeInterleave(TW_TENSOR(dst0), TW_TENSOR(dst1), TW_TENSOR(src), TW_COUNT) {
  tw_::deinterleave(TW_CALL, tw_::tensor(dst0), tw_::tensor(dst1), tw_::tensor(src), count);
}

// On the 950, the scalar of a call such as Adds may be the first operand, and may be given as the
// first element of a tensor.
struct BinaryConfig {
  int8_t scalarTensorIndex = 1;
};
inline constexpr BinaryConfig DEFAULT_BINARY_CONFIG{};
#define TW_ANY_SCALAR_TEMPLATE(...)             \
  template <__VA_ARGS__, bool isSetMask = true, \
            TW_CONSTANT(BinaryConfig) config = DEFAULT_BINARY_CONFIG, typename A>
#define TW_WITH_ANY_SCALAR(Name, op)                                                  \
  TW_ANY_SCALAR_TEMPLATE(typename T)                                                  \
  void Name(TW_TENSOR(dst), const A& a, TW_TENSOR(b), TW_COUNT) {                     \
    const auto [x, y] = tw_::with_scalar<T>(TW_CALL, a, b, config.scalarTensorIndex); \
    tw_::elementwise(TW_CALL, tw_::Op::op, tw_::tensor(dst), {x, y}, TW_COUNTED);     \
  }
TW_WITH_ANY_SCALAR(Adds, Add)
TW_WITH_ANY_SCALAR(Subs, Sub)
TW_WITH_ANY_SCALAR(Muls, Mul)
TW_WITH_ANY_SCALAR(Divs, Div)
TW_WITH_ANY_SCALAR(Maxs, Max)
TW_WITH_ANY_SCALAR(Mins, Min)
TW_WITH_ANY_SCALAR(Ands, And)
TW_WITH_ANY_SCALAR(Ors, Or)
#undef TW_WITH_ANY_SCALAR
TW_ANY_SCALAR_TEMPLATE(typename T, typename U)
void Compares(const LocalTensor<U>& bits, const A& a, TW_TENSOR(b), CMPMODE mode, TW_COUNT) {
  const auto [x, y] = tw_::with_scalar<T>(TW_CALL, a, b, config.scalarTensorIndex);
  tw_::compare(TW_CALL, tw_::tensor(bits), x, y, static_cast<tw_::Comparison>(mode), TW_COUNTED);
}
#undef TW_ANY_SCALAR_TEMPLATE
template <typename T, typename U, bool isSetMask = true>
void Select(TW_TENSOR(dst), const LocalTensor<U>& bits, tw_::As<T> a, TW_TENSOR(b), SELMODE mode,
            TW_COUNT) {
  tw_::select(TW_CALL, tw_::tensor(dst), tw_::tensor(bits), tw_::scalar(a), tw_::tensor(b),
              static_cast<tw_::SelectMode>(mode), TW_COUNTED);
}

// The high-level functions. The 950 keeps their steps in registers, so they leave `tmp` alone.

template <typename T, typename A, typename B, typename C>
void Where(TW_TENSOR(dst), const A& a, const B& b, const LocalTensor<C>& condition, TW_COUNT) {
  tw_::select_by_elements(TW_CALL, tw_::tensor(dst), tw_::operand_as<T>(b), tw_::operand_as<T>(a),
                          tw_::tensor(condition), 1, count, count);
}
template <typename T, typename A, typename B>
void Clamp(TW_TENSOR(dst), TW_TENSOR(src), const A& low, const B& high, TW_COUNT) {
  TW_DENSE(tw_::Op::Clamp, dst, tw_::tensor(src), tw_::operand_as<T>(low),
           tw_::operand_as<T>(high));
}

#define TW_TEST(Name, test, parameter, ...)                                                \
  template <typename U, typename T>                                                        \
  void Name(const LocalTensor<U>& dst, TW_TENSOR(a), TW_LIST parameter TW_COUNT) {         \
    tw_::test_lanes(TW_CALL, tw_::LaneTest::test, tw_::tensor(dst), {__VA_ARGS__}, count); \
  }
TW_TEST(LogicalNot, Not, (), tw_::tensor(a))
TW_TEST(LogicalAnd, And, (TW_TENSOR(b), ), tw_::tensor(a), tw_::tensor(b))
TW_TEST(LogicalOr, Or, (TW_TENSOR(b), ), tw_::tensor(a), tw_::tensor(b))
TW_TEST(LogicalXor, Xor, (TW_TENSOR(b), ), tw_::tensor(a), tw_::tensor(b))

enum class SortType { RADIX_SORT, MERGE_SORT };
struct SortConfig {
  SortType type = SortType::RADIX_SORT;
  bool isDescend = false;
};
inline constexpr SortConfig DEFAULT_SORT_CONFIG{};
#define TW_SORT(dstIndex, srcIndex)                                                        \
  tw_::sort_values(TW_CALL, tw_::tensor(dst), dstIndex, tw_::tensor(src), srcIndex, count, \
                   config.isDescend, config.type == SortType::MERGE_SORT)

#define TW_HIGH_LEVEL(tmp)                                                                   \
  TW_TEST(IsNan, IsNan, tmp, tw_::tensor(a))                                                 \
  TW_TEST(IsInf, IsInf, tmp, tw_::tensor(a))                                                 \
  TW_TEST(IsFinite, IsFinite, tmp, tw_::tensor(a))                                           \
  template <typename T>                                                                      \
  void Rint(TW_TENSOR(dst), TW_TENSOR(src), TW_LIST tmp TW_COUNT) {                          \
    TW_DENSE(tw_::Op::Round, dst, tw_::tensor(src));                                         \
  }                                                                                          \
  template <typename T, bool isReuseSource = false>                                          \
  void Hypot(TW_TENSOR(dst), TW_TENSOR(a), TW_TENSOR(b), TW_LIST tmp TW_COUNT) {             \
    TW_DENSE(tw_::Op::Hypot, dst, tw_::tensor(a), tw_::tensor(b));                           \
  }                                                                                          \
  template <typename T>                                                                      \
  void Fma(TW_TENSOR(dst), TW_TENSOR(a), TW_TENSOR(b), TW_TENSOR(c), TW_LIST tmp TW_COUNT) { \
    TW_DENSE(tw_::Op::Fma, dst, tw_::tensor(a), tw_::tensor(b), tw_::tensor(c));             \
  }                                                                                          \
  template <typename T>                                                                      \
  void SinCos(TW_TENSOR(sine), TW_TENSOR(cosine), TW_TENSOR(src), TW_LIST tmp TW_COUNT) {    \
    tw_::elementwise_twice(TW_CALL, tw_::Op::Sin, tw_::tensor(sine), tw_::Op::Cos,           \
                           tw_::tensor(cosine), {tw_::tensor(src)}, tw_::counted(count));    \
  }                                                                                          \
  template <typename T, bool isReuseSource = false,                                          \
            TW_CONSTANT(SortConfig) config = DEFAULT_SORT_CONFIG>                            \
  void Sort(TW_TENSOR(dst), TW_TENSOR(src), TW_LIST tmp TW_COUNT) {                          \
    TW_SORT(nullptr, nullptr);                                                               \
  }                                                                                          \
  template <typename T, bool isReuseSource = false,                                          \
            TW_CONSTANT(SortConfig) config = DEFAULT_SORT_CONFIG>                            \
  void Sort(TW_TENSOR(dst), const LocalTensor<uint32_t>& dstIndex, TW_TENSOR(src),           \
            TW_LIST tmp TW_COUNT) {                                                          \
    const tw_::Operand indices = tw_::tensor(dstIndex);                                      \
    TW_SORT(&indices, nullptr);                                                              \
  }                                                                                          \
  template <typename T, typename U, bool isReuseSource = false,                              \
            TW_CONSTANT(SortConfig) config = DEFAULT_SORT_CONFIG>                            \
  void Sort(TW_TENSOR(dst), const LocalTensor<U>& dstIndex, TW_TENSOR(src),                  \
            const LocalTensor<U>& srcIndex, TW_LIST tmp TW_COUNT) {                          \
    const tw_::Operand indices = tw_::tensor(dstIndex);                                      \
    const tw_::Operand given = tw_::tensor(srcIndex);                                        \
    TW_SORT(&indices, &given);                                                               \
  }
TW_HIGH_LEVEL(())
TW_HIGH_LEVEL((const LocalTensor<uint8_t>& /*tmp*/, ))
#undef TW_HIGH_LEVEL
#undef TW_SORT
#undef TW_TEST
#undef TW_DENSE
#undef TW_TENSOR

}  // namespace tilewright_yielding
}  // namespace AscendC
