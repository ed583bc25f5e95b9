// Lowering pulls the values that a group of stores needs into one nest, element by element.
#pragma once

#include "compiler/plan/fusion.h"

namespace tilewright::plan {

struct Lowered {
  Nest nest;
  std::set<ir::ValueId> to_materialise;  ///< The nest reads these from temporaries.
  std::set<ir::ValueId> heavy;           ///< The heavy values that it computes.
};

/// Makes one nest of consecutive effects, and materialises as few values as it can. Gives nothing
/// if their shapes differ, or if one nest would read or write memory in the wrong order.
std::optional<Lowered> lower(const Fusion& fusion, std::span<const Effect> group);

/// Gives nothing if the library call would write what it reads.
std::optional<LibraryCall> lower_library_call(const Fusion& fusion, const Effect& effect,
                                              Locator& locator);
Window lower_window(const Fusion& fusion, const Effect& effect, Locator& locator);

}  // namespace tilewright::plan
