#pragma once

#include "tiling/chips.h"

namespace fe {

class PlatFormInfos {
 public:
  tilewright::tiling::Chip chip;
};

}  // namespace fe

namespace tilewright::ops {

/// While it lives, this is the thread's current chip.
class ChipScope {
 public:
  explicit ChipScope(const tiling::Chip& chip);
  ChipScope(const ChipScope&) = delete;
  ChipScope& operator=(const ChipScope&) = delete;
  ~ChipScope();

 private:
  const tiling::Chip* outer_;
};

/// Outside a ChipScope: the one that the program was built for, else that of its first operator.
tiling::Chip current_chip();

}  // namespace tilewright::ops
