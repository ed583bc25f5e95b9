// The arithmetic of loops and addresses.
#pragma once

#include "types.h"

namespace tilewright::prelude {

TW_CONSTEXPR i64 min(i64 a, i64 b) { return a < b ? a : b; }
TW_CONSTEXPR i64 max(i64 a, i64 b) { return a < b ? b : a; }

/// Truncating division that never traps: a zero divisor gives 0, and overflow wraps.
TW_CONSTEXPR i64 div(i64 a, i64 b) {
  if (b == 0) return 0;
  return b == -1 ? static_cast<i64>(0 - static_cast<u64>(a)) : a / b;
}
TW_CONSTEXPR i64 mod(i64 a, i64 b) { return b == 0 || b == -1 ? 0 : a % b; }

/// The first index that was found to be out of range.
struct Fault {
  static constexpr int kNone = -1;
  static constexpr int kClaimed = -2;  ///< The host is reading what a GPU wrote.

  int site = kNone;
  bool negative = false;
  i64 position = 0;
  i64 limit = 0;
};

}  // namespace tilewright::prelude
