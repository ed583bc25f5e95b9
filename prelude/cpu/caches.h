// Accesses that are arranged to suit a CPU's caches.
#pragma once

#include "../memory.h"

namespace tilewright::prelude {
namespace detail {

/// Collects every `Stride`th element, from register `Part` and those after it. The last register is
/// loaded from an earlier address, so that it reads nothing past the last element that is wanted.
template <int Stride, int Part, class R, class T, int... L>
TW_INLINE R pick(R picked, const T* from, Sequence<L...> each) {
  constexpr int kWidth = sizeof...(L);
  constexpr int kFirst = min(Part * kWidth, (Stride - 1) * (kWidth - 1));
  const R part = Vec<T, kWidth>::load(from + kFirst).r[0];
  picked = __builtin_shufflevector(picked, part,
                                   (L * Stride >= kFirst + kWidth ? -1
                                    : L * Stride >= kFirst        ? kWidth + L * Stride - kFirst
                                    : Part == 1                   ? L * Stride
                                                                  : L)...);
  if constexpr (kFirst + kWidth <= Stride * (kWidth - 1))
    return pick<Stride, Part + 1>(picked, from, each);
  return picked;
}

template <int Stride, class V, int... I>
TW_INLINE V pick_registers(const typename V::Lane* from, Sequence<I...>) {
  using One = Vec<typename V::Lane, V::kWidth>;
  constexpr int kSpan = Stride * V::kWidth;
  return {
      {},
      pick<Stride, 1>(One::load(from + I * kSpan).r[0], from + I * kSpan, UpTo<V::kWidth>{})...};
}

template <class V, class T, int... I>
TW_INLINE V load_words(const T* from, Sequence<I...>) {
  return {{}, isa::load_bytes_as_words<typename V::Register>(from + I * V::kWidth)...};
}

}  // namespace detail

/// Loads bytes, and widens them to i32 on the way.
template <class T, int N, int Tail>
TW_INLINE Vec<i32, N> load_widened(const T* from, Lanes<N, Tail> lanes) {
  using V = Vec<i32, N>;
  return lanes.whole() ? detail::load_words<V>(from, typename V::Indices{})
                       : convert<i32>(load(from, lanes));
}

/// As `gather`, for a short stride through dense memory: it loads all of that, and shuffles.
template <int Stride, class T, int N, int Tail>
TW_INLINE auto gather_near(const T* from, Lanes<N, Tail> lanes) {
  using V = Vec<detail::Raw<T>, N>;
  return detail::from_raw<T>(
      lanes.whole() ? detail::pick_registers<Stride, V>(detail::raw(from), typename V::Indices{})
                    : V::gather_first(detail::raw(from), Stride, lanes.tail()));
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
