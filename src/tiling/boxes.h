// Tiles for sizes that only a launch knows. The choices are expressions, so that we can evaluate
// them, and an exported operator can too.
#pragma once

#include <vector>

#include "base/polynomial.h"

namespace tilewright::tiling {

/// Definitions of the Tiling symbols, each in terms of the sizes and of those before it.
class Choices {
 public:
  /// A name for the value, unless it is a constant.
  Index define(const Index& value);
  [[nodiscard]] const std::vector<Index>& definitions() const { return definitions_; }

 private:
  std::vector<Index> definitions_;
};

Index round_up(const Index& size, std::int64_t grain);

struct Box {
  std::vector<Index> sizes;
  Index volume;  ///< With padding.
};

/// The largest tile of at most `room` elements, whose rows are padded to `grain`. It grows from the
/// last axis outward, so if it cuts one axis, it is one element thick along all before that.
Box cut_box(Choices& choices, std::span<const Index> extents, const Index& room,
            std::int64_t grain);

}  // namespace tilewright::tiling
