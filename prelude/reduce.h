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

/// One running result in each lane.
template <class Op, class V>
struct Fold {
  static constexpr auto kIdentity = Op::template kIdentity<typename V::Lane>;
  V running = kIdentity;

  TW_INLINE void add(const V& x) { running = Op::combine(running, x); }
  TW_INLINE V each_lane() const { return running; }
  TW_INLINE V all_lanes() const { return running.template fold<Op>(); }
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
  TW_INLINE V all_lanes() const { return each_lane().template fold<Add>(); }
};

}  // namespace tilewright::prelude
