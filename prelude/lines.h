// The library calls: operations on a whole line of a tensor in memory, which have no vector form in
// a nest.
#pragma once

#include "indices.h"
#include "reduce.h"

namespace tilewright::prelude {

template <class T>
struct Line {
  T* first;
  i64 stride;

  TW_INLINE T& operator[](i64 i) const { return first[i * stride]; }
};

/// How a line of positions addresses the indexed axis.
struct Indexing {
  i64 stride;
  i64 limit;
  bool allows_negative;
  Fault* fault;
  int site;

  /// Whether a position is in range. If it is not, this records a fault.
  template <class P>
  TW_INLINE bool accepts(P position) const {
    const bool negative = position < P{0};
    if (!TW_UNLIKELY(negative || static_cast<u64>(position) >= static_cast<u64>(limit)))
      return true;
    if (!(negative && allows_negative))
      isa::record(fault, {site, negative, static_cast<i64>(position), limit});
    return false;
  }
};

/// Stands for the `Op` of a scatter that replaces.
struct Replace {};

namespace detail {

template <class Op, class T>
TW_INLINE void update(Line<T> to, Line<T> from, i64 length) {
  if constexpr (kSame<Op, Replace>) {
    if (to.stride == 1 && from.stride == 1 && length > 1) {
      TW_C(memcpy)(to.first, from.first, static_cast<u64>(length) * sizeof(T));
    } else {
      for (i64 i = 0; i < length; ++i) to[i] = from[i];
    }
  } else {
    constexpr Lanes<kFewestLanes> kAll;
    i64 i = 0;
    for (; to.stride == 1 && from.stride == 1 && i + kFewestLanes <= length; i += kFewestLanes) {
      store(&to[i], Op::combine(load(&to[i], kAll), load(&from[i], kAll)), kAll);
    }
    for (; i < length; ++i)
      store_one(&to[i],
                Op::combine(load_one<kFewestLanes>(&to[i]), load_one<kFewestLanes>(&from[i])));
  }
}

/// Calls `move(i, offset, run)` for each run of elements that share a position.
template <class P, class Move>
TW_INLINE void for_each_run(Line<P> positions, i64 length, const Indexing& indexing,
                            const Move& move) {
  const i64 run = positions.stride == 0 ? length : 1;
  for (i64 i = 0; i < length; i += run) {
    if (indexing.accepts(positions[i]))
      move(i, static_cast<i64>(positions[i]) * indexing.stride, run);
  }
}

/// Whether element `i` comes before element `j` in a stable sort, in which NaN is highest.
template <bool Descending, class T>
TW_INLINE bool precedes(Line<T> values, i32 i, i32 j) {
  const auto is_below = [](T a, T b) { return a < b || (b != b && a == a); };
  const T a = values[Descending ? j : i];
  const T b = values[Descending ? i : j];
  return is_below(a, b) || (i < j && !is_below(b, a));
}

}  // namespace detail

template <class T, class P>
TW_INLINE void gather_line(Line<T> to, Line<T> from, Line<P> positions, i64 length,
                           Indexing indexing) {
  detail::for_each_run(positions, length, indexing, [&](i64 i, i64 offset, i64 run) {
    detail::update<Replace, T>({&to[i], to.stride}, {&from[i] + offset, from.stride}, run);
  });
}

template <class Op, class T, class P>
TW_INLINE void scatter_line(Line<T> to, Line<T> from, Line<P> positions, i64 length,
                            Indexing indexing) {
  detail::for_each_run(positions, length, indexing, [&](i64 i, i64 offset, i64 run) {
    detail::update<Op, T>({&to[i] + offset, to.stride}, {&from[i], from.stride}, run);
  });
}

template <class T>
using ScanTotal = Choose<Float<T>, f64, u64>;

template <class Op, class T>
TW_INLINE void scan_line(Line<T> to, Line<T> from, i64 length,
                         ScanTotal<T> total = Op::template kIdentity<ScanTotal<T>>) {
  for (i64 i = 0; i < length; ++i) {
    total = Op::combine(total, static_cast<ScanTotal<T>>(from[i]));
    to[i] = static_cast<T>(total);
  }
}

/// Writes the positions of the first `wanted` elements in sorted order. They are kept as a heap
/// with the last of them on top, so that most of a long line costs one comparison.
template <bool Descending, class T>
TW_OUTLINE void sort_line(Line<i32> order, Line<T> values, i64 wanted, i64 length) {
  const auto precedes = [&](i32 i, i32 j) { return detail::precedes<Descending>(values, i, j); };
  const auto sink = [&](i32 position, i64 hole, i64 size) {
    for (i64 child = 2 * hole + 1; child < size; child = 2 * hole + 1) {
      if (child + 1 < size && precedes(order[child], order[child + 1])) ++child;
      if (!precedes(position, order[child])) break;
      order[hole] = order[child];
      hole = child;
    }
    order[hole] = position;
  };
  for (i64 i = wanted - 1; i >= 0; --i) sink(static_cast<i32>(i), i, wanted);
  for (auto i = static_cast<i32>(wanted); wanted > 0 && i < length; ++i) {
    if (precedes(i, order[0])) sink(i, 0, wanted);
  }
  for (i64 size = wanted - 1; size > 0; --size) {
    const i32 displaced = order[size];
    order[size] = order[0];
    sink(displaced, 0, size);
  }
}

}  // namespace tilewright::prelude
