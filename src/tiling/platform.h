#pragma once

#include <cstdint>
#include <string_view>

namespace tilewright::tiling {

/// What tiling needs to know about a machine. The number of cores is left out: work is cut into
/// tasks by its shape alone, so that results do not depend on who runs them.
struct Platform {
  std::string_view name;
  int vector_bytes = 16;
  std::int64_t local_bytes = 32 << 10;   ///< The fast memory of one core: on a CPU, its L1 cache.
  std::int64_t shared_bytes = 32 << 20;  ///< The cache that all cores share.
};

}  // namespace tilewright::tiling
