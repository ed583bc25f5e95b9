// This has a header of its own, because operators that do not include it define the constant
// themselves.
#pragma once

#include <cstddef>

namespace op {
constexpr std::size_t MAX_SUPPORT_DIMS_NUMS = 8;
}
