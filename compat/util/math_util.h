// Rounding for host and kernel code alike. The empty parameter packs make overload resolution
// prefer an operator's own functions of these names.
#pragma once

#include <cstdint>
#include <limits>
#include <type_traits>

#define TW_ON_INTEGERS(Name)              \
  template <typename T, typename... None> \
  constexpr std::enable_if_t<std::is_integral_v<T>, T> Name(T x, T y, None...)

namespace Ops::Base {

TW_ON_INTEGERS(FloorDiv) { return y == 0 ? x : x / y; }
TW_ON_INTEGERS(CeilDiv) { return y == 0 ? x : x / y + (x % y != 0 && (x > 0) == (y > 0) ? 1 : 0); }
TW_ON_INTEGERS(FloorAlign) { return y == 0 ? 0 : x / y * y; }
TW_ON_INTEGERS(CeilAlign) {
  T aligned = 0;
  return __builtin_mul_overflow(Base::CeilDiv(x, y), y, &aligned) ? std::numeric_limits<T>::max()
                                                                  : aligned;
}

}  // namespace Ops::Base

#undef TW_ON_INTEGERS
