#pragma once

#include "../indices.h"

namespace tilewright::prelude {

struct WindowAxis {
  i64 extent;
  i64 first;  ///< The source has the elements [first, last).
  i64 last;
  i64 to_stride;
  i64 from_stride;
};

/// Copies a box that overhangs its source, with zeros for the overhang. `offset` is where the box
/// would start in `from`, which is null if it has none of it.
template <class T>
[[gnu::noinline]] void fill_window(T* to, const T* from, i64 offset, const WindowAxis* axes,
                                   int rank) {
  const WindowAxis axis = axes[0];
  for (i64 i = 0; i < axis.extent; ++i) {
    const bool present = from != nullptr && i >= axis.first && i < axis.last;
    if (rank > 1) {
      fill_window(to + i * axis.to_stride, present ? from : nullptr, offset + i * axis.from_stride,
                  axes + 1, rank - 1);
    } else if (present && axis.from_stride == 1) {
      const i64 run = min(axis.last, axis.extent) - i;
      __builtin_memcpy(to + i, from + offset + i, static_cast<u64>(run) * sizeof(T));
      i += run - 1;
    } else {
      to[i] = present ? from[offset + i * axis.from_stride] : T{};
    }
  }
}

}  // namespace tilewright::prelude
