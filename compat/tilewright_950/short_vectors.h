// Short vectors such as float2 and float4. Kernels copy them through volatile pointers, which needs
// extra overloads of the copy constructor and of assignment. Those overloads are templates, because
// a template does not count as a copy operation, and so the types stay trivially copyable.
#pragma once

#include "tilewright_kernel/bridge.h"

namespace tilewright::compat {

template <class T>
struct alignas(2 * sizeof(T)) TwoOf {
  TwoOf() = default;
  constexpr TwoOf(T first, T second = {}) : x(first), y(second) {}
  template <class = void>
  TwoOf(const volatile TwoOf& other) : TwoOf(const_cast<const TwoOf&>(other)) {}
  template <class = void>
  void operator=(const TwoOf& other) volatile {
    const_cast<TwoOf&>(*this) = other;
  }

#define TW_OPERATOR(op)                                                                           \
  friend constexpr TwoOf operator op(TwoOf a, TwoOf b) { return {T(a.x op b.x), T(a.y op b.y)}; } \
  constexpr TwoOf& operator op## = (TwoOf other) { return *this = *this op other; }
  TW_OPERATOR(+)
  TW_OPERATOR(-)
  TW_OPERATOR(*)
  TW_OPERATOR(/)
#undef TW_OPERATOR

  T x, y;
};

template <class T>
struct alignas(4 * sizeof(T)) FourOf {
  FourOf() = default;
  constexpr FourOf(T first, T second = {}, T third = {}, T fourth = {})
      : x(first), y(second), z(third), w(fourth) {}
  template <class = void>
  FourOf(const volatile FourOf& other) : FourOf(const_cast<const FourOf&>(other)) {}
  template <class = void>
  void operator=(const FourOf& other) volatile {
    const_cast<FourOf&>(*this) = other;
  }

  T x, y, z, w;
};

template <class T>
struct ElementsOf : Identity<T> {};
template <class T>
struct ElementsOf<TwoOf<T>> : Identity<T> {};

}  // namespace tilewright::compat

inline namespace tilewright_yielding {

#define TW_SHORT_VECTORS(name, T)                                 \
  using name##2 = ::tilewright::compat::TwoOf<T>;                 \
  using name##4 = ::tilewright::compat::FourOf<T>;                \
  template <typename... None>                                     \
  constexpr name##2 make_##name##2(T x, T y, None...) {           \
    return {x, y};                                                \
  }                                                               \
  template <typename... None>                                     \
  constexpr name##4 make_##name##4(T x, T y, T z, T w, None...) { \
    return {x, y, z, w};                                          \
  }
TW_SHORT_VECTORS(char, int8_t)
TW_SHORT_VECTORS(uchar, uint8_t)
TW_SHORT_VECTORS(short, int16_t)
TW_SHORT_VECTORS(ushort, uint16_t)
TW_SHORT_VECTORS(int, int32_t)
TW_SHORT_VECTORS(uint, uint32_t)
TW_SHORT_VECTORS(long, long)
TW_SHORT_VECTORS(ulong, unsigned long)
TW_SHORT_VECTORS(longlong, long long)
TW_SHORT_VECTORS(ulonglong, unsigned long long)
TW_SHORT_VECTORS(float, float)
#undef TW_SHORT_VECTORS

using half2 = ::tilewright::compat::TwoOf<half>;
using bfloat16x2_t = ::tilewright::compat::TwoOf<bfloat16_t>;
constexpr half2 make_half2(half x, half y) { return {x, y}; }
constexpr bfloat16x2_t make_bfloat162(bfloat16_t x, bfloat16_t y) { return {x, y}; }

}  // namespace tilewright_yielding
