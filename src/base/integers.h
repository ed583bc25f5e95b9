#pragma once

#include <cstdint>

namespace tilewright {

/// For sizes: `a` is at least 0, and `b` at least 1.
constexpr std::int64_t divide_up(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }
constexpr std::int64_t round_up(std::int64_t a, std::int64_t b) { return divide_up(a, b) * b; }

}  // namespace tilewright
