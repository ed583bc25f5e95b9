// How the reference evaluator holds a value.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <unordered_map>
#include <vector>

#include "base/visibility.h"
#include "compiler/ir/op.h"
#include "tilewright/tensor_ref.h"

namespace tilewright::reference {

using Point = std::vector<std::int64_t>;

TW_FOR_BINDINGS std::int64_t volume(const Point& extents);
Point shifted(Point point, const Point& offsets);
/// Visits the points of a box in row-major order.
TW_FOR_BINDINGS void for_each_point(const Point& extents,
                                    const std::function<void(const Point&)>& visit);

/// The elements of a buffer.
struct Memory {
  TensorRef tensor;
  std::shared_ptr<void> owner{};  ///< Null for an argument.

  /// Null if there is no such element.
  [[nodiscard]] char* address_of(const Point& point) const;
};

/// A buffer as it was at one moment, without a copy of the whole of it. Each store first lets the
/// snapshot keep the bytes that it is about to overwrite.
class Snapshot {
 public:
  explicit Snapshot(Memory memory);

  [[nodiscard]] Scalar at(const Point& point) const;
  void keep(const char* element);
  [[nodiscard]] bool overlaps(const Memory& other) const;

 private:
  /// A multiple of every element's size. Elements are aligned, so none lies in two chunks.
  static constexpr std::uintptr_t kChunkBytes = 64;

  Memory memory_;
  std::pair<std::uintptr_t, std::uintptr_t> range_;  ///< The addresses that the buffer spans.
  std::unordered_map<std::uintptr_t, std::array<char, kChunkBytes>> kept_;
};

/// The valid box of a value.
struct TW_FOR_BINDINGS Box {
  Point extents;
  std::vector<Scalar> elements{};        ///< In row-major order.
  std::shared_ptr<Snapshot> snapshot{};  ///< If set, the elements are there instead.

  [[nodiscard]] bool contains(const Point& point) const;
  [[nodiscard]] Scalar at(const Point& point) const;
};

}  // namespace tilewright::reference
