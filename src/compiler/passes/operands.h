// What several passes need to know about the operands of products.
#pragma once

#include "compiler/ir/layout.h"
#include "compiler/passes/rewrite.h"

namespace tilewright::passes {

/// A value up to this size stays in cache, so it hardly matters where it is kept.
inline constexpr double kSmallBytes = 256 << 10;

/// A guess at the bytes that a value would take in memory.
double memory_for(const ir::Type& type);

/// A summary of the element-wise expression that computes a value. Its *sources* are the leaves of
/// that expression: loads, products, reductions and the like.
struct Sources {
  double bytes = 0;  ///< The total size of the sources, which would be read from memory.
  int operations = 0;
  bool has_product = false;
};
Sources find_sources(const ir::Program& program, ir::ValueId value);

/// The value as it was before any last transposes and broadcasts.
ir::ValueId below_arranges(const ir::Program& program, ir::ValueId value);

/// Whether the value is large, and takes much more memory than its sources do. Dequantised weights
/// are the usual case.
bool is_large_expansion(const ir::Program& program, ir::ValueId value);

/// For each value, whether it follows from constant arguments and static sizes alone.
std::vector<bool> find_constants(const ir::Program& program, const ir::Layout& layout);

/// Whether a product may read this box of a Pack of this type.
bool suits_panels(const Box& box, const ir::Type& packed, const ir::Panels& panels);

}  // namespace tilewright::passes
