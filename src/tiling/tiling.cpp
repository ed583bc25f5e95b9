#include "tiling/tiling.h"

#include <algorithm>

#include "base/integers.h"

namespace tilewright::tiling {
namespace {

/// Handing work to a spinning thread and waiting for it costs a few microseconds.
constexpr std::int64_t kLeastCyclesPerCore = 12'000;

}  // namespace

Range share_of(std::int64_t tasks, int cores, int core) {
  const auto start = [&](std::int64_t i) {
    return i * (tasks / cores) + std::min(i, tasks % cores);
  };
  return {start(core), start(core + 1)};
}

int cores_for(std::int64_t cycles, std::int64_t tasks, int available) {
  return static_cast<int>(
      std::clamp<std::int64_t>(std::min(cycles / kLeastCyclesPerCore, tasks), 1, available));
}

std::int64_t tile_length(std::int64_t budget, std::int64_t bytes_per_element,
                         std::int64_t alignment) {
  return std::max<std::int64_t>(budget / (bytes_per_element * alignment), 1) * alignment;
}

std::int64_t balance(std::int64_t extent, std::int64_t tile, std::int64_t alignment) {
  if (extent == 0) return tile;
  return divide_up(divide_up(extent, divide_up(extent, tile)), alignment) * alignment;
}

}  // namespace tilewright::tiling
