// How much work goes in a tile, and how tiles are shared among cores. Plain integers only.
#pragma once

#include <cstdint>

namespace tilewright::tiling {

/// Tiles of a matrix product have a multiple of this many rows. The height of every register tile
/// divides it.
inline constexpr std::int64_t kRowStep = 12;
/// The most rows in a tile of a product. A block of the right operand is packed once for each tile,
/// so more rows spread that cost. With this many, the tile and the block still fit in L2 together.
inline constexpr std::int64_t kMostRows = 264;

struct Range {
  std::int64_t first = 0;
  std::int64_t last = 0;  ///< Exclusive.
};

/// The tasks of one core. Shares are contiguous, and differ by one task at most.
Range share_of(std::int64_t tasks, int cores, int core);

/// How many cores are worth waking for this much work.
int cores_for(std::int64_t cycles, std::int64_t tasks, int available);

/// The longest tile, a multiple of `alignment`, whose buffers fit `budget` bytes. It is at least
/// one `alignment` long.
std::int64_t tile_length(std::int64_t budget, std::int64_t bytes_per_element,
                         std::int64_t alignment);

/// Shrinks a tile, in steps of `alignment`, to spread `extent` evenly over the same number of
/// tiles.
std::int64_t balance(std::int64_t extent, std::int64_t tile, std::int64_t alignment);

}  // namespace tilewright::tiling
