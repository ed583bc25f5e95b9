// Traits and scalar helpers. Kernels often define functions of the same names. So ours end in an
// empty parameter pack, which makes overload resolution prefer the kernel's own.
#pragma once

#include <cmath>
#include <tuple>
#include <utility>

#include "graph/c_types.h"
#include "tilewright_kernel/bridge.h"

#ifndef likely
#define likely(condition) __builtin_expect(!!(condition), 1)
#endif
#ifndef unlikely
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#endif

namespace tilewright::compat {

/// The result type of min and max: the operands' type if they agree, or else the type of their sum.
/// A half and any other number give a float.
template <class A, class B>
using Common =
    std::conditional_t<std::is_same_v<A, B>, A, decltype(std::declval<A>() + std::declval<B>())>;

}  // namespace tilewright::compat

template <typename A, typename B, typename... None>
constexpr tilewright::compat::Common<A, B> min(A a, B b, None...) {
  using Result = tilewright::compat::Common<A, B>;
  return static_cast<Result>(b) < static_cast<Result>(a) ? static_cast<Result>(b)
                                                         : static_cast<Result>(a);
}
template <typename A, typename B, typename... None>
constexpr tilewright::compat::Common<A, B> max(A a, B b, None...) {
  using Result = tilewright::compat::Common<A, B>;
  return static_cast<Result>(a) < static_cast<Result>(b) ? static_cast<Result>(b)
                                                         : static_cast<Result>(a);
}

using std::sqrt;

constexpr uint64_t sbitset0(uint64_t value, int64_t bit) { return value & ~(uint64_t{1} << bit); }
constexpr uint64_t sbitset1(uint64_t value, int64_t bit) { return value | uint64_t{1} << bit; }

template <int64_t id>
struct TypeFromId {
  using type = void;
};
#define TW_TYPE(id, T)    \
  template <>             \
  struct TypeFromId<id> { \
    using type = T;       \
  };
TW_TYPE(C_DT_FLOAT, float)
TW_TYPE(C_DT_FLOAT16, half)
TW_TYPE(C_DT_BF16, bfloat16_t)
TW_TYPE(C_DT_DOUBLE, double)
TW_TYPE(C_DT_BOOL, bool)
TW_TYPE(C_DT_INT4, int4b_t)
TW_TYPE(C_DT_INT8, int8_t)
TW_TYPE(C_DT_INT16, int16_t)
TW_TYPE(C_DT_INT32, int32_t)
TW_TYPE(C_DT_INT64, int64_t)
TW_TYPE(C_DT_UINT8, uint8_t)
TW_TYPE(C_DT_UINT16, uint16_t)
TW_TYPE(C_DT_UINT32, uint32_t)
TW_TYPE(C_DT_UINT64, uint64_t)
TW_TYPE(C_DT_FLOAT8_E4M3FN, ::tilewright::compat::NarrowFloat<::tilewright::npu::Encoding::E4M3>)
TW_TYPE(C_DT_FLOAT8_E5M2, ::tilewright::compat::NarrowFloat<::tilewright::npu::Encoding::E5M2>)
TW_TYPE(C_DT_FLOAT8_E8M0, ::tilewright::compat::NarrowFloat<::tilewright::npu::Encoding::E8M0>)
TW_TYPE(C_DT_HIFLOAT8, ::tilewright::compat::NarrowFloat<::tilewright::npu::Encoding::HiFloat8>)
TW_TYPE(C_DT_FLOAT4_E2M1, ::tilewright::compat::NarrowFloat<::tilewright::npu::Encoding::E2M1>)
TW_TYPE(C_DT_FLOAT4_E1M2, ::tilewright::compat::NarrowFloat<::tilewright::npu::Encoding::E1M2>)
TW_TYPE(C_DT_COMPLEX32, complex32)
TW_TYPE(C_DT_COMPLEX64, complex64)
#undef TW_TYPE

namespace AscendC {

template <typename A, typename B>
struct IsSameType : std::is_same<A, B> {};

namespace Std {
using ::max;
using ::min;
// clang-format off
using std::bool_constant, std::integral_constant, std::true_type, std::false_type,
    std::conditional, std::conditional_t, std::enable_if, std::enable_if_t, std::void_t,
    std::conjunction, std::disjunction, std::negation, std::decay, std::decay_t,
    std::is_same, std::is_same_v, std::is_integral, std::is_integral_v,
    std::is_signed, std::is_signed_v, std::is_unsigned, std::is_unsigned_v,
    std::is_base_of, std::is_base_of_v, std::is_convertible, std::is_convertible_v,
    std::is_const, std::is_const_v, std::is_void, std::is_void_v, std::is_array, std::is_array_v,
    std::is_pointer, std::is_pointer_v, std::is_reference, std::is_reference_v,
    std::remove_cv, std::remove_cv_t, std::remove_const, std::remove_const_t,
    std::remove_volatile, std::remove_volatile_t, std::remove_reference, std::remove_reference_t,
    std::remove_pointer, std::remove_pointer_t, std::add_const, std::add_const_t,
    std::add_pointer, std::add_pointer_t, std::declval, std::forward, std::move, std::swap,
    std::integer_sequence, std::index_sequence, std::make_index_sequence,
    std::tuple, std::tuple_size, std::tuple_size_v, std::tuple_element, std::tuple_element_t,
    std::make_tuple, std::tie, std::forward_as_tuple, std::get;
// clang-format on

template <typename T, typename... Candidates>
inline constexpr bool is_one_of_v = (std::is_same_v<T, Candidates> || ...);
template <typename T, typename... Candidates>
struct is_one_of : bool_constant<is_one_of_v<T, Candidates...>> {};
template <typename T>
inline constexpr bool is_floating_point_v =
    is_one_of_v<remove_cv_t<T>, half, float, double, long double>;
template <typename T>
struct is_floating_point : bool_constant<is_floating_point_v<T>> {};
}  // namespace Std

// A divisor of 0 gives 0.
template <typename... None>
constexpr uint32_t DivCeil(uint32_t a, uint32_t b, None...) {
  return b == 0 ? 0 : (a + b - 1) / b;
}
template <typename... None>
constexpr uint32_t Ceil(uint32_t a, uint32_t b, None...) {
  return DivCeil(a, b);
}
template <typename... None>
constexpr uint32_t AlignUp(uint32_t a, uint32_t b, None...) {
  return DivCeil(a, b) * b;
}
template <typename... None>
constexpr int32_t CeilDivision(int32_t a, int32_t b, None...) {
  return b == 0 ? 0 : (a + b - 1) / b;
}

template <typename T>
uint64_t GetScalarBitcodeValue(T value) {
  return tw_::bits_of(value);
}

/// The position of the lowest bit that equals `wanted`, or -1.
template <int wanted>
constexpr int64_t GetSFFValue(uint64_t value) {
  const uint64_t matches = wanted == 0 ? ~value : value;
  return matches == 0 ? -1 : __builtin_ctzll(matches);
}
template <int wanted>
constexpr int64_t ScalarGetSFFValue(uint64_t value) {
  return GetSFFValue<wanted>(value);
}
template <int wanted>
constexpr int64_t ScalarGetCountOfValue(uint64_t value) {
  return __builtin_popcountll(wanted == 0 ? ~value : value);
}
constexpr int64_t ScalarCountLeadingZero(uint64_t value) {
  return value == 0 ? 64 : __builtin_clzll(value);
}

struct AscendCUtils {
  static constexpr int32_t GetBitSize(int32_t bytes) { return 8 * bytes; }
};

}  // namespace AscendC
