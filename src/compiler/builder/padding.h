// `x[i, a:b]` keeps its full length where it overhangs the end of `x`, and is padded with zeros.
// NumPy would have given a shorter slice. That matters only if the padding reaches a result: it
// does not when the last tile is cut off again by its store, or when the zeros are only summed.
// So the padding is followed from value to value, and a warning is flagged where it takes effect.
#pragma once

#include <unordered_map>

#include "compiler/ir/program.h"

namespace tilewright {

/// The elements of a value from `start` on, along `axis`, were computed from padding.
struct Padding {
  int axis = 0;
  Index start;
  int warning = 0;
  bool is_zero = true;

  auto operator<=>(const Padding&) const = default;
};

class PaddingTracker {
 public:
  void mark(ir::ValueId value, const Padding& padding) { paddings_[value].push_back(padding); }
  /// Takes note of the next statement, and gives the warnings that it calls for.
  std::vector<ir::Warn> follow(const ir::Program& program, const ir::Statement& statement);

 private:
  std::unordered_map<ir::ValueId, std::vector<Padding>> paddings_;
};

}  // namespace tilewright
