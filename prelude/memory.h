// Loads and stores. None of them touches a byte outside the lanes that are active.
#pragma once

#include "convert.h"

namespace tilewright::prelude {

inline constexpr int kAnyTail = -1;

/// The active lanes of one step of a loop. `Tail` is the length of the short last step: 0 when
/// there is none, kAnyTail when only the run knows.
template <int N, int Tail = 0>
struct Lanes {
  i64 left = N;  ///< Elements from here to the end of the loop.

  TW_INLINE bool whole() const { return Tail == 0 || !TW_UNLIKELY(left < N); }
  TW_INLINE int tail() const { return Tail == kAnyTail ? static_cast<int>(left) : Tail; }
  TW_INLINE int count() const { return whole() ? N : tail(); }

  /// Puts `filler` in the idle lanes.
  template <class V>
  TW_INLINE V fill(const V& x, typename V::Lane filler) const {
    if (whole()) return x;
    return blend(V::Mask::iota() < static_cast<typename V::Mask::Lane>(tail()), x, filler);
  }
};

namespace detail {

/// The lane type that has the bits of an element of type T.
template <class T>
using Raw = Choose<Half<T>, u16, Choose<kSame<T, b8>, u8, T>>;

template <class T, class V>
TW_INLINE auto from_raw(const V& raw) {
  if constexpr (Half<T>) {
    return decode<T>(raw);
  } else if constexpr (kSame<T, b8>) {
    return raw != 0;
  } else {
    return raw;
  }
}

template <class T, class V>
TW_INLINE VecOf<V, Raw<T>> to_raw(const V& x) {
  if constexpr (Half<T>) {
    return encode<T>(x);
  } else if constexpr (kSame<T, b8>) {
    return convert<u8>(x) & 1;
  } else {
    return x;
  }
}

/// Copies fewer than 2 * Piece elements, in pieces whose sizes the compiler knows.
template <int Piece, class T>
TW_INLINE void copy_first(T* to, const T* from, int count) {
  const int done = count & -(2 * Piece);
  if ((count & Piece) != 0) __builtin_memcpy(to + done, from + done, Piece * sizeof(T));
  if constexpr (Piece > 1) copy_first<Piece / 2>(to, from, count);
}

template <class V>
TW_INLINE V load_first(const typename V::Lane* from, int count) {
  if constexpr (isa::kMaskedLoads && kBytes<typename V::Lane> >= 4) {
    return V::load_masked(from, count);
  } else {
    typename V::Lane lanes[V::kLanes] = {};
    copy_first<V::kLanes / 2>(lanes, from, count);
    return V::load(lanes);
  }
}

template <class T>
TW_INLINE const Raw<T>* raw(const T* address) {
  return reinterpret_cast<const Raw<T>*>(address);
}
template <class T>
TW_INLINE Raw<T>* raw(T* address) {
  return reinterpret_cast<Raw<T>*>(address);
}

}  // namespace detail

/// Loads adjacent elements. Idle lanes hold zero.
template <class T, int N, int Tail>
TW_INLINE auto load(const T* from, Lanes<N, Tail> lanes) {
  using V = Vec<detail::Raw<T>, N>;
  if constexpr (Tail == 0) {
    return detail::from_raw<T>(V::load(from));
  } else {
    return detail::from_raw<T>(
        lanes.whole() ? V::load(from) : detail::load_first<V>(detail::raw(from), lanes.tail()));
  }
}

/// Loads one element into every lane.
template <int N, class T>
TW_INLINE auto load_one(const T* from) {
  return detail::from_raw<T>(Vec<detail::Raw<T>, N>(*detail::raw(from)));
}

template <class T, int N, int Tail>
TW_INLINE auto gather(const T* from, i64 stride, Lanes<N, Tail> lanes) {
  using V = Vec<detail::Raw<T>, N>;
  if (lanes.whole()) return detail::from_raw<T>(V::gather(detail::raw(from), stride));
  detail::Raw<T> found[N] = {};
  for (int i = 0; i < lanes.tail(); ++i) found[i] = detail::raw(from)[i * stride];
  return detail::from_raw<T>(V::load(found));
}

template <class T, class V, int N, int Tail>
TW_INLINE void store(T* to, const V& x, Lanes<N, Tail> lanes) {
  const auto raw = detail::to_raw<T>(x);
  if (lanes.whole()) {
    raw.store(to);
  } else if constexpr (Tail != 0) {
    detail::Raw<T> values[N];
    raw.store(values);
    detail::copy_first<N / 2>(detail::raw(to), values, lanes.tail());
  }
}

/// A store that, if `bypass` is set, spares the caches a result too large to stay in them.
template <class T, class V, int N, int Tail>
TW_INLINE void stream(T* to, const V& x, Lanes<N, Tail> lanes, bool bypass) {
  if (bypass && lanes.whole() && reinterpret_cast<__UINTPTR_TYPE__>(to) % 16 == 0) {
    detail::to_raw<T>(x).stream(to);
  } else {
    store(to, x, lanes);
  }
}

/// Stores the first lane.
template <class T, class V>
TW_INLINE void store_one(T* to, const V& x) {
  *detail::raw(to) = detail::to_raw<T>(x).r[0][0];
}

template <class T, class V, int N, int Tail>
TW_INLINE void scatter(T* to, i64 stride, const V& x, Lanes<N, Tail> lanes) {
  detail::Raw<T> values[N];
  detail::to_raw<T>(x).store(values);
  if (lanes.whole()) {
#pragma GCC unroll 16
    for (int i = 0; i < N; ++i) detail::raw(to)[i * stride] = values[i];
  } else {
    for (int i = 0; i < lanes.tail(); ++i) detail::raw(to)[i * stride] = values[i];
  }
}

/// Asks for the cache lines of N elements. The address may be invalid, so it is never formed as
/// a pointer into the tensor.
template <int N, class T>
TW_INLINE void prefetch(const T* base, i64 offset) {
  const auto address =
      reinterpret_cast<__UINTPTR_TYPE__>(base) + static_cast<u64>(offset) * sizeof(T);
#pragma GCC unroll 8
  for (u64 line = 0; line < N * sizeof(T); line += 64) {
    __builtin_prefetch(reinterpret_cast<const void*>(address + line));  // NOLINT(*-int-to-ptr)
  }
}

/// A dense copy of up to `Rows` short rows, so that vectors can run across the ends of rows.
template <class T, int Rows, int Columns>
class PackedRows {
 public:
  TW_INLINE const T* pack(const T* from, i64 rows, i64 row_stride, i64 column_stride) {
    if (row_stride == 0) {
      if (from == repeated_) return elements_;
      repeated_ = from;
      rows = Rows;
    }
    for (i64 row = 0; row < rows; ++row) {
      const auto* source = detail::raw(from) + row * row_stride;
      auto* target = detail::raw(elements_) + row * Columns;
      if (column_stride == 0) {
        for (int i = 0; i < Columns; i += kStep)
          Vec<detail::Raw<T>, kStep>(*source).store(target + i);
      } else if (column_stride == 1) {
        __builtin_memcpy(target, source, Columns * sizeof(T));
      } else {
        for (int i = 0; i < Columns; ++i) target[i] = source[i * column_stride];
      }
    }
    return elements_;
  }

 private:
  static constexpr int kStep = kFewestLanes;
  alignas(64) T elements_[Rows * Columns + kStep];
  const T* repeated_ = nullptr;  ///< The row that `elements_` already repeats.
};

}  // namespace tilewright::prelude
