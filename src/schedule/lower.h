// Lowering pulls the values that a group of stores needs into one nest, element by element.
#pragma once

#include <set>

#include "schedule/plan.h"
#include "schedule/timeline.h"

namespace tilewright::schedule {

/// What fusion has decided so far. A value is "cut" if it is not fused into its readers, but
/// computed where it is defined and kept in a temporary.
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

struct Lowered {
  Nest nest;
  std::set<ir::ValueId> new_cuts;  ///< The nest reads these from temporaries.
  std::set<ir::ValueId> heavy;     ///< The heavy values that it computes.
};

/// Makes one nest of consecutive effects, with as few new cuts as it can. Gives nothing if their
/// shapes differ, or if one nest would read or write memory in the wrong order.
std::optional<Lowered> lower(const Fusion& fusion, std::span<const Effect> group);

}  // namespace tilewright::schedule
