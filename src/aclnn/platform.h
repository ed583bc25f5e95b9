#pragma once

#include "tiling/chips.h"

namespace fe {

class PlatFormInfos {
 public:
  tilewright::tiling::Chip chip;
};

}  // namespace fe

namespace tilewright::ops {

/// Makes a chip the current one on this thread, for as long as the scope lives.
class ChipScope {
 public:
  explicit ChipScope(const tiling::Chip& chip);
  ChipScope(const ChipScope&) = delete;
  ChipScope& operator=(const ChipScope&) = delete;
  ~ChipScope();

 private:
  const tiling::Chip* outer_;
};

/// The chip of the innermost ChipScope. Outside any, the chip that the program was built for, or
/// else that of its first operator.
tiling::Chip current_chip();

}  // namespace tilewright::ops
