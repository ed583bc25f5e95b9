// Vec<T, N>: N lanes of T, in as many registers as they take. An operation handles its registers
// back to back, which keeps several independent chains in flight through long polynomials.
#pragma once

#include "isa.h"

namespace tilewright::prelude {

/// The fewest lanes of any Vec: floats always fill their registers.
inline constexpr int kFewestLanes = kVectorBytes / 4;

template <class T, int N>
inline constexpr int kRegisters = (N * kBytes<T> + kVectorBytes - 1) / kVectorBytes;

namespace detail {

/// Copies fewer than 2 * Piece elements, in pieces whose sizes the compiler knows.
template <int Piece, class T>
TW_INLINE void copy_first(T* to, const T* from, int count) {
  const int done = count & -(2 * Piece);
  if ((count & Piece) != 0) __builtin_memcpy(to + done, from + done, Piece * sizeof(T));
  if constexpr (Piece > 1) copy_first<Piece / 2>(to, from, count);
}

template <int Distance, class R, int... L>
TW_INLINE R exchange(R x, Sequence<L...>) {
  return __builtin_shufflevector(x, x, (L ^ Distance)...);
}

}  // namespace detail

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

  // Mutable only because g++ keeps a const aggregate in memory.
  mutable Register r[sizeof...(I)];

  Vec() = default;
  // Implicit, so that formulas can name constants. Subtracting zero preserves -0.
  TW_INLINE Vec(T x) : r{(void(I), x - Register{})...} {}  // NOLINT(*-explicit-*)
  // NOLINTNEXTLINE(*-explicit-*): the pack is never empty.
  TW_INLINE Vec(Parts, Choose<I >= 0, Register, void>... parts) : r{parts...} {}

  // Copies register by register. With the default constructor, g++ would copy through memory.
  TW_INLINE Vec(const Vec& other) : r{other.r[I]...} {}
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

  /// Times 2 to a whole power.
  TW_INLINE Vec scale_in_hardware(const Vec& exponent) const {
    return {{}, isa::scale(r[I], exponent.r[I])...};
  }
  /// Good to 14 bits.
  TW_INLINE Vec estimate_rsqrt() const { return {{}, isa::estimate_rsqrt(r[I])...}; }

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
  TW_INLINE static Vec gather(const T* from, i64 stride) {
    return {{}, gather_register(from + I * kWidth * stride, stride, UpTo<kWidth>{})...};
  }

  // These touch the first `count` lanes alone, and load zero into the others.
  TW_INLINE static Vec load_first(const T* from, int count) {
    if constexpr (isa::kMaskedLoads<T>) {
      return {{}, isa::load_first<Register>(from + I * kWidth, count - I * kWidth)...};
    } else {
      T lanes[N] = {};
      detail::copy_first<N / 2>(lanes, from, count);
      return load(lanes);
    }
  }
  TW_INLINE void store_first(T* to, int count) const {
    if constexpr (isa::kMaskedStores) {
      (isa::store_first(to + I * kWidth, r[I], count - I * kWidth), ...);
    } else {
      T lanes[N];
      store(lanes);
      detail::copy_first<N / 2>(to, lanes, count);
    }
  }
  TW_INLINE static Vec gather_first(const T* from, i64 stride, int count) {
    T lanes[N] = {};
    for (int i = 0; i < count; ++i) lanes[i] = from[i * stride];
    return load(lanes);
  }
  TW_INLINE void scatter_first(T* to, i64 stride, int count) const {
    T lanes[N];
    store(lanes);
    if (count == N) {
#pragma GCC unroll 16
      for (int i = 0; i < N; ++i) to[i * stride] = lanes[i];
    } else {
      for (int i = 0; i < count; ++i) to[i * stride] = lanes[i];
    }
  }

  /// Combines all lanes as a balanced tree: first the registers, then the lanes of the last one.
  template <class Op, int Distance = N / 2>
  TW_INLINE T fold() const {
    if constexpr (Distance == 0) {
      return r[0][0];
    } else if constexpr (Distance >= kWidth) {
      constexpr UpTo<Distance / kWidth> kEach;
      return Op::combine(slice<0>(kEach), slice<Distance / kWidth>(kEach)).template fold<Op>();
    } else {
      const Vec other = {{}, detail::exchange<Distance>(r[I], UpTo<kWidth>{})...};
      return Op::combine(*this, other).template fold<Op, Distance / 2>();
    }
  }

 private:
  template <int First, int... J>
  TW_INLINE Vec<T, sizeof...(J) * kWidth> slice(Sequence<J...>) const {
    return {{}, r[First + J]...};
  }
  template <int... L>
  TW_INLINE static Register count_from(int first, Sequence<L...>) {
    return Register{static_cast<T>(first + L)...};
  }
  template <int... L>
  TW_INLINE static Register gather_register(const T* from, i64 stride, Sequence<L...>) {
    return Register{from[L * stride]...};
  }
};

}  // namespace tilewright::prelude
