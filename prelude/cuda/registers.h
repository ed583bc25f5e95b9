// Vec<T, N> on a GPU: N scalars of one thread, which it loads and stores up to 128 bits at a time.
#pragma once

#include "isa.h"

namespace tilewright::prelude {

inline constexpr int kFewestLanes = 1;

/// Returns the `Result` whose lane `i` is `value`.
#define TW_EACH(Result, value)                                                                 \
  Result each;                                                                                 \
  TW_UNROLL for (int i = 0; i < N; ++i) each.r[i] = static_cast<typename Result::Lane>(value); \
  return each

template <class T, int N>
struct Vec {
  using Lane = T;
  template <class U>
  using Of = Vec<U, N>;
  using Bits = Vec<Unsigned<kBytes<T>>, N>;
  using Mask = Vec<Signed<kBytes<T>>, N>;  ///< Each lane is all ones or all zeros.
  static constexpr int kLanes = N;

  T r[N];

  Vec() = default;
  TW_INLINE Vec(T x) {  // NOLINT(*-explicit-*): formulas name constants.
    TW_UNROLL for (T& lane : r) lane = x;
  }

  template <class U>
  TW_INLINE Of<U> as() const {
    TW_EACH(Of<U>, __builtin_bit_cast(U, r[i]));
  }
  TW_INLINE Bits bits() const { return as<typename Bits::Lane>(); }
  TW_INLINE T operator[](int lane) const { return r[lane]; }

// NOLINTBEGIN(*-macro-parentheses)
#define TW_OPERATOR(Result, op, value) \
  TW_INLINE friend Result operator op(const Vec& a, const Vec& b) { TW_EACH(Result, value); }
#define TW_BITWISE(op) TW_OPERATOR(Vec, op, a.r[i] op b.r[i])
#define TW_COMPARISON(op) TW_OPERATOR(Mask, op, a.r[i] op b.r[i] ? -1 : 0)
  TW_OPERATOR(Vec, +, isa::add(a.r[i], b.r[i]))
  TW_OPERATOR(Vec, -, isa::subtract(a.r[i], b.r[i]))
  TW_OPERATOR(Vec, *, isa::multiply(a.r[i], b.r[i]))
  TW_OPERATOR(Vec, /, isa::divide(a.r[i], b.r[i]))
  TW_BITWISE(&)
  TW_BITWISE(|)
  TW_BITWISE(^)
  TW_BITWISE(<<)
  TW_BITWISE(>>)
  TW_COMPARISON(==)
  TW_COMPARISON(!=)
  TW_COMPARISON(<)
  TW_COMPARISON(<=)
  TW_COMPARISON(>)
  TW_COMPARISON(>=)
#undef TW_OPERATOR
#undef TW_BITWISE
#undef TW_COMPARISON
  // NOLINTEND(*-macro-parentheses)

  TW_INLINE Vec operator-() const { TW_EACH(Vec, isa::negate(r[i])); }
  TW_INLINE Vec operator~() const { TW_EACH(Vec, ~r[i]); }

  TW_INLINE friend Vec mul_add(const Vec& a, const Vec& b, const Vec& c) {
    TW_EACH(Vec, isa::mul_add(a.r[i], b.r[i], c.r[i]));
  }
  TW_INLINE friend Vec sqrt(const Vec& x) { TW_EACH(Vec, isa::sqrt(x.r[i])); }

  /// Clamps from one side. A NaN in `x` passes through.
  TW_INLINE friend Vec at_most(const Vec& x, const Vec& bound) {
    return blend(bound < x, bound, x);
  }
  TW_INLINE friend Vec at_least(const Vec& x, const Vec& bound) {
    return blend(bound > x, bound, x);
  }

  TW_INLINE friend Vec blend(const Mask& mask, const Vec& yes, const Vec& no) {
    TW_EACH(Vec, mask.r[i] != 0 ? yes.r[i] : no.r[i]);
  }
  TW_INLINE friend bool any(const Vec& mask) {
    bool found = false;
    TW_UNROLL for (const T lane : mask.r) found |= lane != 0;
    return found;
  }

  template <Rounding Mode>
  TW_INLINE Vec round_in_hardware() const {
    TW_EACH(Vec, isa::round<Mode>(r[i]));
  }
  TW_INLINE Vec exchanged(int bits) const { TW_EACH(Vec, isa::exchange(r[i], bits)); }
  TW_INLINE static Vec iota() { TW_EACH(Vec, i); }

  TW_INLINE static Vec load(const void* from) { return load_first(static_cast<const T*>(from), N); }
  TW_INLINE void store(void* to) const { store_first(static_cast<T*>(to), N); }
  TW_INLINE static Vec gather(const T* from, i64 stride) { return gather_first(from, stride, N); }

  // These touch the first `count` lanes alone, and load zero into the others.
  TW_INLINE static Vec load_first(const T* from, int count) {
    if (!is_one_access(from, count)) return gather_first(from, 1, count);
    const Aligned whole = *reinterpret_cast<const Aligned*>(from);
    TW_EACH(Vec, whole.lanes[i]);
  }
  TW_INLINE void store_first(T* to, int count) const {
    if (!is_one_access(to, count)) return scatter_first(to, 1, count);
    Aligned whole;
    TW_UNROLL for (int i = 0; i < N; ++i) whole.lanes[i] = r[i];
    *reinterpret_cast<Aligned*>(to) = whole;
  }
  TW_INLINE static Vec gather_first(const T* from, i64 stride, int count) {
    TW_EACH(Vec, i < count ? from[i * stride] : T{0});
  }
  TW_INLINE void scatter_first(T* to, i64 stride, int count) const {
    TW_UNROLL for (int i = 0; i < N; ++i) {
      if (i < count) to[i * stride] = r[i];
    }
  }

  /// Combines all lanes as a balanced tree.
  template <class Op>
  TW_INLINE T fold() const {
    if constexpr (N == 1) {
      return r[0];
    } else {
      using Halved = Vec<T, N / 2>;
      return Op::combine(Halved::gather(r, 1), Halved::gather(r + N / 2, 1)).template fold<Op>();
    }
  }

 private:
  struct alignas(N * sizeof(T) < 16 ? N * sizeof(T) : 16) Aligned {
    T lanes[N];
  };
  /// The compiler drops this test where it can prove the answer.
  TW_INLINE static bool is_one_access(const T* address, int count) {
    return count == N && (N == 1 || reinterpret_cast<u64>(address) % alignof(Aligned) == 0);
  }
};

/// Integers wrap, and floats round to nearest. A float must fit the integer it becomes.
template <class To, class T, int N>
TW_INLINE Vec<To, N> convert(const Vec<T, N>& x) {
  using Result = Vec<To, N>;
  TW_EACH(Result, x.r[i]);
}

template <int N>
TW_INLINE Vec<u16, N> upper_halves(const Vec<u32, N>& x) {
  return convert<u16>(x >> 16U);
}

template <int N>
TW_INLINE Vec<f32, N> decode_f16_in_hardware(const Vec<u16, N>& bits) {
  using Result = Vec<f32, N>;
  TW_EACH(Result, isa::from_f16(bits.r[i]));
}

template <int N>
TW_INLINE Vec<u16, N> encode_f16_in_hardware(const Vec<f32, N>& x) {
  using Result = Vec<u16, N>;
  TW_EACH(Result, isa::to_f16(x.r[i]));
}

template <int N>
TW_INLINE Vec<u16, N> encode_bf16_in_hardware(const Vec<f32, N>& x) {
  using Result = Vec<u16, N>;
  TW_EACH(Result, isa::to_bf16(x.r[i]));
}

#undef TW_EACH

}  // namespace tilewright::prelude
