#pragma once

#include <limits>
#include <map>

#include "compiler/ir/layout.h"

namespace tilewright::plan {

/// The place of a statement in source order.
using Time = int;
inline constexpr Time kNever = std::numeric_limits<Time>::max();

/// What fusion needs to know before it moves a value from where it is defined to where it is used.
class Timeline {
 public:
  struct Facts {
    Time defined = 0;
    /// When a store first overwrites memory that it is computed from.
    Time expires = kNever;
    std::vector<Symbol> loops;  ///< The counters of those around it, outermost first.
    /// Vector instructions on its longest path from memory.
    int cost = 0;
    /// Too costly, or too dependent on the order of a sum, to compute in more than one nest.
    bool heavy = false;
    /// The end of a chain so long that it is kept in memory. That bounds the depth of recursion,
    /// and the number of sweeps in a nest, each of which repeats the chain up to its reduction.
    bool deep = false;
    /// An element-wise function of dense buffers, which has the same meaning in any shape.
    bool dense = false;
    bool reshaped = false;
  };

  /// A store that leaves a whole value where later nests can read it.
  struct Copy {
    const ir::Store* store = nullptr;
    Time stored = 0;
    Time expires = kNever;
  };

  Timeline(const ir::Program& program, const ir::Layout& layout);

  [[nodiscard]] const Facts& operator[](ir::ValueId value) const { return facts_[value]; }
  [[nodiscard]] Time time_of(const ir::Statement& statement) const { return times_.at(&statement); }
  /// Null if no buffer holds the value at that time.
  [[nodiscard]] const ir::Store* copy_of(ir::ValueId value, Time time) const;

  [[nodiscard]] Time next_write(ir::BufferId buffer, Time after) const;
  [[nodiscard]] std::optional<Symbol> innermost_parallel(const std::vector<Symbol>& loops) const;

 private:
  struct Write {
    Time time = 0;
    std::vector<Time> loops;  ///< When those around it start, outermost first.
  };

  void number(const ir::Block& block, const std::vector<Time>& starts,
              const std::vector<Symbol>& counters);

  void derive_facts(const ir::Program& program);

  const ir::Layout& layout_;
  std::vector<Facts> facts_;
  std::map<const ir::Statement*, Time> times_;
  /// For each buffer that is no other's name, the stores that may change it, in order.
  std::map<ir::BufferId, std::vector<Write>> writes_;
  std::set<Symbol> parallel_loops_;
  std::multimap<ir::ValueId, Copy> copies_;
};

}  // namespace tilewright::plan
