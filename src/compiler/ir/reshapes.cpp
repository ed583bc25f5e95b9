#include "compiler/ir/reshapes.h"

#include "base/check.h"

namespace tilewright::ir {
namespace {

std::vector<int> long_axes(const std::vector<Index>& shape) {
  std::vector<int> axes;
  for (int axis = 0; axis < count(shape); ++axis) {
    if (shape[axis] != 1) axes.push_back(axis);
  }
  return axes;
}

/// The fewest leading axes on each side that have the same number of elements, or else all of them.
AxisGroup first_group(const std::vector<Index>& from, const std::vector<Index>& to,
                      const AxisGroup& rest) {
  Index from_size = 1;
  for (auto i = rest.from.begin(); i != rest.from.end(); ++i) {
    from_size = from_size * from[*i];
    Index to_size = 1;
    for (auto j = rest.to.begin(); j != rest.to.end(); ++j) {
      to_size = to_size * to[*j];
      if (from_size == to_size && from_size != 0)
        return {{rest.from.begin(), i + 1}, {rest.to.begin(), j + 1}};
    }
  }
  return rest;
}

}  // namespace

std::vector<AxisGroup> group_axes(const std::vector<Index>& from, const std::vector<Index>& to) {
  std::vector<AxisGroup> groups;
  for (AxisGroup rest{long_axes(from), long_axes(to)}; !rest.from.empty() || !rest.to.empty();) {
    const AxisGroup& group = groups.emplace_back(first_group(from, to, rest));
    rest.from.erase(rest.from.begin(), rest.from.begin() + count(group.from));
    rest.to.erase(rest.to.begin(), rest.to.begin() + count(group.to));
  }
  return groups;
}

}  // namespace tilewright::ir
