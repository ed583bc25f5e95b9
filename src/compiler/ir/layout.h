#pragma once

#include <map>
#include <set>
#include <utility>
#include <vector>

#include "compiler/ir/program.h"

namespace tilewright::ir {

/// What a build may assume about where its arguments lie in memory.
struct Layout {
  /// For each argument, the step along each axis in elements. A Stride symbol is one that each
  /// launch supplies; it is numbered by its axis's place among the axes of all the arguments.
  std::vector<std::vector<Index>> strides;
  /// For each argument, the first argument that has exactly the same elements, which is usually
  /// itself. Such arguments are *twins*, as `x` and `out` are in the call kernel(a, a).
  std::vector<BufferId> twins;
  /// The pairs that may share bytes, twins included, with the lower id first.
  std::set<std::pair<BufferId, BufferId>> overlaps;

  /// For each buffer that is an alias, the buffer that owns the bytes: its *root*.
  std::map<BufferId, BufferId> bases{};

  [[nodiscard]] BufferId root_of(BufferId buffer) const {
    return bases.contains(buffer) ? bases.at(buffer) : buffer;
  }
  [[nodiscard]] bool may_alias(BufferId a, BufferId b) const {
    a = root_of(a);
    b = root_of(b);
    return a == b || overlaps.contains(std::minmax(a, b));
  }
  /// The roots of all the buffers that a store to this one may change.
  [[nodiscard]] std::vector<BufferId> roots_changed_by(BufferId buffer) const {
    std::vector roots{root_of(buffer)};
    for (const auto& [first, second] : overlaps) {
      if (first == roots[0] || second == roots[0]) roots.push_back(first + second - roots[0]);
    }
    return roots;
  }
};

inline std::vector<Index> row_major_strides(const std::vector<Index>& shape) {
  std::vector<Index> strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis > 1; --axis)
    strides[axis - 2] = strides[axis - 1] * shape[axis - 1];
  return strides;
}

}  // namespace tilewright::ir
