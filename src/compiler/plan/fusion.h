// What the parts of fusion share: the decisions so far, and the way from a value to its memory.
#pragma once

#include <set>

#include "compiler/plan/plan.h"
#include "compiler/plan/timeline.h"

namespace tilewright::plan {

/// A value is "cut" if it is not fused into its readers, but computed where it is defined and
/// kept in a temporary.
struct Fusion {
  const ir::Program& program;
  const ir::Layout& layout;
  Timeline timeline;
  std::set<ir::ValueId> cuts;

  /// The temporary that holds the value if it is cut.
  [[nodiscard]] ir::BufferId temporary_of(ir::ValueId value) const;
  [[nodiscard]] Storage storage_of(ir::BufferId buffer) const;
};

/// A store of the program, or of a cut value to its temporary.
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

/// An axis of no nest, which stands in a position until its stride has been read off.
inline constexpr Symbol kProbe{Symbol::Kind::Axis, 15};

/// Finds elements in memory, for work that runs at one time, and notes the cuts that this takes.
class Locator {
 public:
  struct Found {
    Access access;
    Time as_of = 0;  ///< Stores before this time must be seen, and no others.
  };

  Locator(const Fusion& fusion, Time now) : fusion_(fusion), now_(now) {}

  /// Where the element is if it has been cut, or must be, or is better read than computed again.
  std::optional<Found> find_kept(ir::ValueId value, const Element& at);
  /// Where the element is, after cutting whatever would have to be computed.
  Found find(ir::ValueId value, const Element& at);
  Found cut(ir::ValueId value, const Element& at);
  [[nodiscard]] Found loaded(ir::ValueId load, const Element& at) const;

  /// The element of its operand that a View, an Arrange or a Reshape shows. Addresses stay
  /// linear, so some reshapes give a flat element, which only a dense value can supply.
  [[nodiscard]] Element source_of(const ir::Node& layout, const Element& at) const;

  std::set<ir::ValueId> new_cuts;

 private:
  [[nodiscard]] Access access(ir::BufferId buffer, const Element& at) const;

  const Fusion& fusion_;
  Time now_;
};

/// Above this cost, reading a value back is cheaper than computing it over and over.
inline constexpr int kWorthKeeping = 10;

}  // namespace tilewright::plan
