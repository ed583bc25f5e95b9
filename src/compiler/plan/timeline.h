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
    std::vector<Symbol> loops;  ///< The counters of the loops around it, outermost first.
    /// Vector instructions on its longest path from memory.
    int cost = 0;
    /// Too costly, or too dependent on the order of a sum, to compute in more than one nest.
    bool heavy = false;
    /// Whether it ends a chain of operations so long that it must be materialised. This bounds the
    /// depth of recursion in lowering. It also bounds the sweeps in a nest, each of which computes
    /// the chain again up to its own reduction. A junction counts as deep too; see junctions.h.
    bool deep = false;
    /// Whether it is an element-wise function of row-major buffers. A reshape can then be fused,
    /// since an element's flat position is its address in each of them.
    bool dense = false;
    bool reshaped = false;
    /// Whether it is the last value of an epilogue: a run of element-wise operations after a
    /// product, in which each is the only reader of the one before. If the product must be
    /// materialised, it is better to materialise this value, so that the epilogue runs on tiles
    /// that are still in cache.
    bool ends_epilogue = false;
  };

  /// A store that leaves a whole value where later nests can read it.
  struct Copy {
    const ir::Store* store = nullptr;
    Time stored = 0;
    Time expires = kNever;
    /// Set if the store is of this transpose of the value.
    const ir::Arrange* transpose = nullptr;
  };

  Timeline(const ir::Program& program, const ir::Layout& layout);

  [[nodiscard]] const Facts& operator[](ir::ValueId value) const { return facts_[value]; }
  [[nodiscard]] Time time_of(const ir::Statement& statement) const { return times_.at(&statement); }
  /// The store whose buffer still holds the value at that time, or null if there is none.
  [[nodiscard]] const Copy* copy_of(ir::ValueId value, Time time) const;

  [[nodiscard]] Time next_write(ir::BufferId buffer, Time after) const;
  [[nodiscard]] std::optional<Symbol> innermost_parallel(const std::vector<Symbol>& loops) const;

 private:
  struct Write {
    Time time = 0;
    std::vector<Time> loops;  ///< When the loops around it start, outermost first.
  };

  void number(const ir::Program& program, const ir::Block& block, const std::vector<Time>& starts,
              const std::vector<Symbol>& counters);

  void derive_facts(const ir::Program& program);
  void find_epilogues(const ir::Program& program);

  const ir::Layout& layout_;
  std::vector<Facts> facts_;
  std::map<const ir::Statement*, Time> times_;
  /// For each root buffer, the stores that may change it, in order.
  std::map<ir::BufferId, std::vector<Write>> writes_;
  std::set<Symbol> parallel_loops_;
  std::multimap<ir::ValueId, Copy> copies_;
};

}  // namespace tilewright::plan
