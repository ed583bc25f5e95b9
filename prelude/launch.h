// What the runtime hands to a compiled kernel, and the index arithmetic of its loops.
#pragma once

#include "types.h"

namespace tilewright::prelude {

/// Runs the tasks [first, last) of a nest.
using TaskRange = void (*)(const void* body, i64 first, i64 last);

struct Launch {
  void* const* arguments;
  const i64* symbols;  ///< The dynamic sizes, then the strides that the build left open.
  char* workspace;
  /// Runs every task once. `cycles` estimates their total, and decides how many threads take part.
  void (*run_tasks)(TaskRange range, const void* body, i64 tasks, i64 cycles);
};

template <class Body>
[[gnu::flatten]] void run_range(const void* body, i64 first, i64 last) {
  // A copy, so that the captures live in registers and no store can alias them.
  const Body local = *static_cast<const Body*>(body);
  local(first, last);
}

template <class Body>
TW_INLINE void parallel_for(const Launch& launch, i64 tasks, i64 cycles, const Body& body) {
  launch.run_tasks(run_range<Body>, &body, tasks, cycles);
}

TW_INLINE constexpr i64 min(i64 a, i64 b) { return a < b ? a : b; }
TW_INLINE constexpr i64 max(i64 a, i64 b) { return a < b ? b : a; }

/// Truncating division that never traps: a zero divisor gives 0, and overflow wraps.
TW_INLINE constexpr i64 div(i64 a, i64 b) {
  if (b == 0) return 0;
  return b == -1 ? static_cast<i64>(0 - static_cast<u64>(a)) : a / b;
}
TW_INLINE constexpr i64 mod(i64 a, i64 b) { return b == 0 || b == -1 ? 0 : a % b; }

}  // namespace tilewright::prelude
