#pragma once

#include "compiler/ir/layout.h"

namespace tilewright::ir {

/// For each value, the order of its axes in the memory that it is computed from, outermost first.
/// Keeping a value in that order needs no transposition. A product's result counts as row-major.
std::vector<std::vector<int>> memory_orders(const Program& program, const Layout& layout);

}  // namespace tilewright::ir
