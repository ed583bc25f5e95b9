// Tile sizes for tensors whose sizes are known only at launch. Each choice is an expression in
// those sizes, so both our own launch and an exported tiling function can evaluate it.
#pragma once

#include <vector>

#include "base/polynomial.h"

namespace tilewright::tiling {

/// The definitions of the Tiling symbols t0, t1, and so on. Each may use the dynamic sizes and
/// earlier symbols.
class Choices {
 public:
  /// Returns a symbol that stands for `value`. A constant or a symbol is returned as it is.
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

/// The largest tile of at most `room` elements, with rows padded to a multiple of `grain`. The tile
/// grows from the last axis outward, so if it covers only part of an axis, it has size 1 on all
/// earlier axes. For example, extents [4, 10, 64] with room for 256 give [1, 4, 64].
Box cut_box(Choices& choices, std::span<const Index> extents, const Index& room,
            std::int64_t grain);

}  // namespace tilewright::tiling
