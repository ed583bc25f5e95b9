#pragma once

#include <array>
#include <memory>

#include "chip/machine/memory.h"

namespace tilewright::npu {

/// A value for each byte of local memory. One instruction may touch a whole tile, and the next a
/// block in every row, so the values are kept in a tree. A node has one value for all of its bytes,
/// until a change to a part of them splits it in 32.
template <class Value>
class LocalMap {
 public:
  /// Calls `see(part, value)` for each longest part of the range that has one value.
  template <class See>
  void visit(Range range, const See& see) {
    const Value* latest = nullptr;
    std::int64_t first = range.first;
    walk<false>(root_, range, [&](const Node& node, std::int64_t address) {
      if (latest != nullptr && !(*latest == node.value))
        see(Range{std::exchange(first, address), address}, *latest);
      latest = &node.value;
    });
    if (latest != nullptr) see(Range{first, range.last}, *latest);
  }

  template <class Change>
  void update(Range range, const Change& change) {
    walk<true>(root_, range, [&](Node& node, std::int64_t) { change(node.value); });
  }

  void assign(Range range, const Value& value) {
    walk<true, true>(root_, range, [&](Node& node, std::int64_t) {
      node.value = value;
      node.is_split = false;
    });
  }

 private:
  static constexpr int kLevelBits = 5;
  static constexpr int kRootBits = 20;
  static_assert(kLocalCapacity == 1 << kRootBits);

  struct Node;
  using Parts = std::array<Node, 1 << kLevelBits>;
  struct Node {
    Value value{};
    bool is_split = false;
    std::unique_ptr<Parts> parts;  ///< Kept for the next split.
  };

  static void split(Node& node) {
    if (!node.parts) node.parts = std::make_unique<Parts>();
    for (Node& part : *node.parts) {
      part.value = node.value;
      part.is_split = false;
    }
    node.is_split = true;
  }

  /// Calls `see(node, address)` in order, for the nodes that hold the range's values. If it
  /// `Changes` them, they hold no other bytes. If it `Replaces` them, their parts are not walked.
  template <bool Changes, bool Replaces = false, int Bits = kRootBits, class See>
  static void walk(Node& node, Range range, const See& see) {
    if constexpr (Bits > 0) {
      const bool is_whole = range.last - range.first == 1 << Bits;
      if (Changes && !is_whole && !node.is_split) split(node);
      if (node.is_split && !(Replaces && is_whole)) {
        constexpr int kPartBits = Bits - kLevelBits;
        for (std::int64_t first = range.first, last = 0; first < range.last; first = last) {
          const std::int64_t index = first >> kPartBits;
          last = std::min((index + 1) << kPartBits, range.last);
          walk<Changes, Replaces, kPartBits>((*node.parts)[index & low_bits(kLevelBits)],
                                             {first, last}, see);
        }
        return;
      }
    }
    see(node, range.first);
  }

  Node root_;
};

}  // namespace tilewright::npu
