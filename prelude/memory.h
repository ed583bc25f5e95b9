// Loads and stores. None of them touches a byte outside the lanes that are active.
#pragma once

#include "halves.h"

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
  } else if constexpr (isa::kTailsAreFree) {
    return detail::from_raw<T>(V::load_first(detail::raw(from), lanes.count()));
  } else {
    return detail::from_raw<T>(lanes.whole() ? V::load(from)
                                             : V::load_first(detail::raw(from), lanes.tail()));
  }
}

/// Loads one element into every lane.
template <int N, class T>
TW_INLINE auto load_one(const T* from) {
  if constexpr (kSame<T, bf16>) {
    return Vec<u32, N>(u32{*detail::raw(from)} << 16U).template as<f32>();  // Widened just once.
  } else {
    return detail::from_raw<T>(Vec<detail::Raw<T>, N>(*detail::raw(from)));
  }
}

template <class T, int N, int Tail>
TW_INLINE auto gather(const T* from, i64 stride, Lanes<N, Tail> lanes) {
  using V = Vec<detail::Raw<T>, N>;
  if (!isa::kTailsAreFree && lanes.whole())
    return detail::from_raw<T>(V::gather(detail::raw(from), stride));
  return detail::from_raw<T>(V::gather_first(detail::raw(from), stride, lanes.count()));
}

template <class T, class V, int N, int Tail>
TW_INLINE void store(T* to, const V& x, Lanes<N, Tail> lanes) {
  const auto raw = detail::to_raw<T>(x);
  if constexpr (isa::kTailsAreFree) {
    raw.store_first(detail::raw(to), lanes.count());
  } else if (lanes.whole()) {
    raw.store(to);
  } else if constexpr (Tail != 0) {
    raw.store_first(detail::raw(to), lanes.tail());
  }
}

/// Stores the first lane.
template <class T, class V>
TW_INLINE void store_one(T* to, const V& x) {
  *detail::raw(to) = detail::to_raw<T>(x)[0];
}

template <class T, class V, int N, int Tail>
TW_INLINE void scatter(T* to, i64 stride, const V& x, Lanes<N, Tail> lanes) {
  detail::to_raw<T>(x).scatter_first(detail::raw(to), stride, lanes.count());
}

}  // namespace tilewright::prelude
