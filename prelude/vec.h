// Vec<T, N>: N lanes of T, in as many registers as they take. An operation handles its registers
// back to back, which keeps several independent chains in flight through long polynomials.
#pragma once

#include "isa.h"

namespace tilewright::prelude {

/// The fewest lanes of any Vec: floats always fill their registers.
inline constexpr int kFewestLanes = kVectorBytes / 4;

template <class T, int N>
inline constexpr int kRegisters = (N * kBytes<T> + kVectorBytes - 1) / kVectorBytes;

template <class T, int N, class = UpTo<kRegisters<T, N>>>
struct Vec;

template <class T, int N, int... I>
struct Vec<T, N, Sequence<I...>> {
  using Lane = T;
  using Indices = Sequence<I...>;
  template <class U>
  using Of = Vec<U, N>;
  using Bits = Vec<Unsigned<kBytes<T>>, N>;
  using Mask = Vec<Signed<kBytes<T>>, N>;  ///< Each lane is all ones or all zeros.

  static constexpr int kLanes = N;
  static constexpr int kWidth = N / sizeof...(I);
  using Register = Native<T, kWidth>;
  struct Parts {};

  Register r[sizeof...(I)];

  Vec() = default;
  // Implicit, so that formulas can name constants. Subtracting zero preserves -0.
  TW_INLINE Vec(T x) : r{(void(I), x - Register{})...} {}  // NOLINT(*-explicit-*)
  // NOLINTNEXTLINE(*-explicit-*): the pack is never empty.
  TW_INLINE Vec(Parts, Choose<I >= 0, Register, void>... parts) : r{parts...} {}

  Vec(const Vec&) = default;
  // By registers: left to itself, g++ copies to memory in small pieces.
  TW_INLINE Vec& operator=(const Vec& other) {  // NOLINT(*-self-assignment)
    ((r[I] = other.r[I]), ...);
    return *this;
  }

  /// The same bits as lanes of another type of the same size.
  template <class U>
  TW_INLINE Of<U> as() const {
    return {{}, Native<U, kWidth>(r[I])...};
  }
  TW_INLINE Bits bits() const { return as<typename Bits::Lane>(); }
  TW_INLINE T operator[](int lane) const { return r[lane / kWidth][lane % kWidth]; }

#define TW_ARITHMETIC(op)                                        \
  TW_INLINE friend Vec operator op(const Vec& a, const Vec& b) { \
    return {{}, (a.r[I] op b.r[I])...};                          \
  }
#define TW_COMPARISON(op)                                         \
  TW_INLINE friend Mask operator op(const Vec& a, const Vec& b) { \
    return {{}, typename Mask::Register(a.r[I] op b.r[I])...};    \
  }
  TW_ARITHMETIC(+)
  TW_ARITHMETIC(-)
  TW_ARITHMETIC(*)
  TW_ARITHMETIC(/)
  TW_ARITHMETIC(&)
  TW_ARITHMETIC(|)
  TW_ARITHMETIC(^)
  TW_ARITHMETIC(<<)
  TW_ARITHMETIC(>>)
  TW_COMPARISON(==)
  TW_COMPARISON(!=)
  TW_COMPARISON(<)
  TW_COMPARISON(<=)
  TW_COMPARISON(>)
  TW_COMPARISON(>=)
#undef TW_ARITHMETIC
#undef TW_COMPARISON

  TW_INLINE Vec operator-() const { return {{}, -r[I]...}; }
  TW_INLINE Vec operator~() const { return {{}, ~r[I]...}; }

  /// a * b + c, with one rounding where the hardware can.
  TW_INLINE friend Vec mul_add(const Vec& a, const Vec& b, const Vec& c) {
    return {{}, isa::mul_add(a.r[I], b.r[I], c.r[I])...};
  }
  TW_INLINE friend Vec small_product(const Vec& a, const Vec& b) {
    return {{}, isa::small_product(a.r[I], b.r[I])...};
  }
  TW_INLINE friend Vec sqrt(const Vec& x) { return {{}, isa::sqrt(x.r[I])...}; }

  /// Clamps from one side. A NaN in `x` passes through.
  TW_INLINE friend Vec at_most(const Vec& x, const Vec& bound) {
    return {{}, isa::lesser(bound.r[I], x.r[I])...};
  }
  TW_INLINE friend Vec at_least(const Vec& x, const Vec& bound) {
    return {{}, isa::greater(bound.r[I], x.r[I])...};
  }

  TW_INLINE friend Vec blend(const Mask& mask, const Vec& yes, const Vec& no) {
    return {{}, (mask.r[I] ? yes.r[I] : no.r[I])...};
  }
  TW_INLINE friend bool any(const Vec& mask) { return isa::any((mask.r[I] | ...)); }

  template <Rounding Mode>
  TW_INLINE Vec round_in_hardware() const {
    return {{}, isa::round<Mode>(r[I])...};
  }

  /// 0, 1, 2, ...
  TW_INLINE static Vec iota() { return {{}, count_from(I * kWidth, UpTo<kWidth>{})...}; }

  TW_INLINE static Vec load(const void* from) {
    using Unaligned = typename NativeOf<T, kWidth>::Unaligned;
    return {{}, static_cast<const Unaligned*>(from)[I]...};
  }
  TW_INLINE void store(void* to) const {
    using Unaligned = typename NativeOf<T, kWidth>::Unaligned;
    ((static_cast<Unaligned*>(to)[I] = r[I]), ...);
  }
  TW_INLINE void stream(void* to) const {
    (isa::stream(static_cast<T*>(to) + I * kWidth, r[I]), ...);
  }
  TW_INLINE static Vec load_masked(const void* from, int count) {
    return {
        {},
        isa::load_first<Register>(static_cast<const T*>(from) + I * kWidth, count - I * kWidth)...};
  }
  TW_INLINE static Vec gather(const T* from, i64 stride) {
    return {{}, gather_register(from + I * kWidth * stride, stride, UpTo<kWidth>{})...};
  }

 private:
  template <int... L>
  TW_INLINE static Register count_from(int first, Sequence<L...>) {
    return Register{static_cast<T>(first + L)...};
  }
  template <int... L>
  TW_INLINE static Register gather_register(const T* from, i64 stride, Sequence<L...>) {
    return Register{from[L * stride]...};
  }
};

template <class V>
concept Floats = Float<typename V::Lane>;
template <class V>
concept Singles = kSame<typename V::Lane, f32>;
template <class V>
concept Doubles = kSame<typename V::Lane, f64>;
template <class V>
concept Integers = !Floats<V>;

template <class V, class U>
using VecOf = typename V::template Of<U>;
template <class V>
using FormatOf = Format<typename V::Lane>;

/// A function of the C library, in f64.
#define TW_LIBM(name) [](auto... x) { return __builtin_##name(x...); }

/// Applies a scalar function to each lane: for rare inputs and for what has no vector form.
template <class Result, class Function, class... V>
[[gnu::noinline]] Result by_lane(Function function, V... operands) {
  typename Result::Lane lanes[Result::kLanes];
  for (int i = 0; i < Result::kLanes; ++i) {
    lanes[i] = static_cast<typename Result::Lane>(function(operands[i]...));
  }
  return Result::load(lanes);
}

}  // namespace tilewright::prelude
