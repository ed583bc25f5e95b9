// Accumulators. The order in which they combine elements follows from the element count and the
// lane count alone, so a result never depends on threads or addresses.
#pragma once

#include "arithmetic.h"
#include "memory.h"

namespace tilewright::prelude {

struct Add {
  template <class T>
  static constexpr T kIdentity = 0;
  template <class V>
  TW_INLINE static V combine(const V& a, const V& b) {
    return a + b;
  }
};
struct Mul {
  template <class T>
  static constexpr T kIdentity = 1;
  template <class V>
  TW_INLINE static V combine(const V& a, const V& b) {
    return a * b;
  }
};
struct Maximum {
  template <class T>
  static constexpr T kIdentity = kLowest<T>;
  template <class V>
  TW_INLINE static V combine(const V& a, const V& b) {
    return maximum(a, b);
  }
};
struct Minimum {
  template <class T>
  static constexpr T kIdentity = kHighest<T>;
  template <class V>
  TW_INLINE static V combine(const V& a, const V& b) {
    return minimum(a, b);
  }
};

namespace detail {

template <int Distance, class R, int... L>
TW_INLINE R exchange(R x, Sequence<L...>) {
  return __builtin_shufflevector(x, x, (L ^ Distance)...);
}

/// Combines all lanes as a balanced tree: first the registers, then the lanes of the last one.
template <class Op, int Distance, class V>
TW_INLINE typename V::Lane fold_lanes(const V& x) {
  if constexpr (Distance == 0) {
    return x.r[0][0];
  } else if constexpr (Distance >= V::kWidth) {
    using Halved = Vec<typename V::Lane, Distance>;
    const auto half = [&]<int... I>(int first, Sequence<I...>) {
      return Halved{{}, x.r[first + I]...};
    };
    constexpr typename Halved::Indices kEach;
    return fold_lanes<Op, Distance / 2>(
        Op::combine(half(0, kEach), half(Distance / V::kWidth, kEach)));
  } else {
    const V other = {{}, exchange<Distance>(x.r[0], UpTo<V::kWidth>{})};
    return fold_lanes<Op, Distance / 2>(Op::combine(x, other));
  }
}

}  // namespace detail

/// One running result in each lane.
template <class Op, class V>
struct Fold {
  static constexpr auto kIdentity = Op::template kIdentity<typename V::Lane>;
  V running = kIdentity;

  TW_INLINE void add(const V& x) { running = Op::combine(running, x); }
  TW_INLINE V each_lane() const { return running; }
  TW_INLINE V all_lanes() const { return detail::fold_lanes<Op, V::kLanes / 2>(running); }
};

/// Keeps the minimum of the negations, which takes fewer instructions.
template <Floats V>
struct Fold<Maximum, V> {
  static constexpr auto kIdentity = kLowest<typename V::Lane>;
  Fold<Minimum, V> negated;

  TW_INLINE void add(const V& x) { negated.add(-x); }
  TW_INLINE V each_lane() const { return -negated.each_lane(); }
  TW_INLINE V all_lanes() const { return -negated.all_lanes(); }
};

/// A sum whose error does not grow with its length. Blocks of `Block` terms are added plainly,
/// and the rounding error of adding one to the total (Knuth's two-sum) starts the next.
template <Floats V, int Block>
struct LongSum {
  static constexpr typename V::Lane kIdentity = 0;
  V block = 0;
  V total = 0;
  int terms = 0;

  TW_INLINE void add(const V& x) {
    block = block + x;
    if (TW_UNLIKELY(++terms == Block)) {
      const V sum = total + block;
      const V taken = sum - total;
      const V error = (total - (sum - taken)) + (block - taken);
      block = blend(abs(error) < kInfinity, error, 0);  // Once the sum overflows, there is none.
      total = sum;
      terms = 0;
    }
  }
  TW_INLINE V each_lane() const { return total + block; }
  TW_INLINE V all_lanes() const { return detail::fold_lanes<Add, V::kLanes / 2>(each_lane()); }
};

}  // namespace tilewright::prelude
