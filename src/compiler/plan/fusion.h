// What the parts of fusion share: the decisions so far, and the way from a value to its memory.
#pragma once

#include <set>

#include "compiler/plan/plan.h"
#include "compiler/plan/timeline.h"

namespace tilewright::plan {

/// The state of fusion. A value is either fused, which means that each nest that reads it
/// computes it, or materialised: computed once where it is defined, and kept in a temporary.
struct Fusion {
  const ir::Program& program;
  const ir::Layout& layout;
  Addressing addressing;
  Timeline timeline;
  std::vector<std::vector<int>> orders;  ///< See `memory_orders`.
  std::set<ir::ValueId> materialised;

  /// The temporary that holds the value if it is materialised.
  [[nodiscard]] ir::BufferId temporary_of(ir::ValueId value) const;
  [[nodiscard]] Storage storage_of(ir::BufferId buffer) const;
};

/// A store of the program, or of a materialised value to its temporary.
struct Effect {
  ir::Store store;
  Time time = 0;
  int loop_depth = 0;
};

/// An element of a value: an index for each axis, or else its place in row-major order.
struct Element {
  std::vector<Index> position;
  bool flat = false;

  [[nodiscard]] AxisSet axes() const;
  [[nodiscard]] Element shifted(const std::vector<Index>& offsets) const;
  auto operator<=>(const Element&) const = default;
};

/// A symbol for measuring strides: put it in one coordinate of an element, and its coefficient in
/// the resulting address is that axis's stride. No nest uses it as an axis.
inline constexpr Symbol kProbe{Symbol::Kind::Axis, 15};

/// Finds where elements lie in memory at one point of the program, and notes the values that
/// must be materialised for that.
class Locator {
 public:
  struct Found {
    Access access;
    Time as_of = 0;  ///< Stores before this time must be seen, and no others.
  };

  Locator(const Fusion& fusion, Time now) : fusion_(fusion), now_(now) {}

  /// Where to load the element from, if it should not be computed: its value is materialised, or
  /// must be, or was stored somewhere and is cheaper to read back.
  std::optional<Found> find_kept(ir::ValueId value, const Element& at);
  /// Where to load the element from. If it is not in memory yet, its value is materialised.
  Found find(ir::ValueId value, const Element& at);
  /// Like `find`, for an operand of a product. `at` has kProbe as its position along the depth. If
  /// `may_split_depth`, a depth that a reshape has merged from several axes is read along those
  /// axes, which saves a copy.
  Product::Factor find_factor(ir::ValueId value, const Element& at, const Index& depth,
                              bool may_split_depth);
  /// Like `find_factor`, for an operand that is laid out as panels, and so is always in memory.
  Product::Factor find_packed(ir::ValueId value, const Element& at, const Index& depth);
  Found materialise(ir::ValueId value, const Element& at);
  [[nodiscard]] Found loaded(ir::ValueId load, const Element& at) const;

  /// The element of its operand that a layout operation shows. Addresses stay
  /// linear, so some reshapes give a flat element, which only a dense value can supply.
  [[nodiscard]] Element source_of(const ir::Node& layout, const Element& at) const;

  std::set<ir::ValueId> to_materialise;

 private:
  std::optional<Product::Factor> find_through_merge(const ir::Node& reshape, const Element& at,
                                                    const Index& depth);
  [[nodiscard]] Access access(ir::BufferId buffer, const Element& at) const;

  const Fusion& fusion_;
  Time now_;
};

/// Above this cost, reading a value back is cheaper than computing it over and over.
inline constexpr int kWorthKeeping = 10;

}  // namespace tilewright::plan
