// Apart from the other helpers, because operators that do not include it define this name.
#pragma once

#include <cstddef>

namespace op {
constexpr std::size_t MAX_SUPPORT_DIMS_NUMS = 8;
}
