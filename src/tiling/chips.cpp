#include "tiling/chips.h"

#include "base/check.h"

namespace tilewright::tiling {

Chip find_chip(std::string_view name) {
  constexpr std::int64_t kKiB = 1024;
  if (name == "910B" || name == "910C" || name == "A2" || name == "A3") {
    return {192 * kKiB, 64 * kKiB, 64 * kKiB, 128 * kKiB, 512 * kKiB, 1 * kKiB, 2 * kKiB};
  }
  if (name == "950")
    return {248 * kKiB, 64 * kKiB, 64 * kKiB, 256 * kKiB, 512 * kKiB, 4 * kKiB, 4 * kKiB};
  throw UserError(
      text("there is no chip '{}'; the chips are 910B (or A2), 910C (or A3) and 950", name));
}

}  // namespace tilewright::tiling
