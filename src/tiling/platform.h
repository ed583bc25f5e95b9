#pragma once

#include <cstdint>
#include <string_view>

namespace tilewright::tiling {

/// What tiling needs to know about a machine.
struct Platform {
  std::string_view name;
  int vector_bytes = 16;
  std::int64_t local_bytes = 32 << 10;   ///< The fast memory of one core: on a CPU, its L1 cache.
  std::int64_t shared_bytes = 32 << 20;  ///< The cache that all cores share.
  /// Results must not depend on the number of cores, so use this only for tile sizes that do not
  /// change the order of a sum.
  int cores = 1;
};

}  // namespace tilewright::tiling
