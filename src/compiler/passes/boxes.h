// Which part of an operand a part of a result comes from.
#pragma once

#include "compiler/passes/rewrite.h"

namespace tilewright::passes {

/// For an element-wise node, a View, an Arrange or a Reshape: the box of the operand that a box of
/// the result shows. Gives nothing for other nodes, or where those elements do not make a box.
std::optional<Box> source_box(const ir::Program& program, const ir::Node& node, const Box& box);

/// For the same nodes: the operand's axis that is this axis of the result. It is kNoAxis where the
/// result repeats along the axis. Gives nothing where a reshape splits or merges it.
std::optional<int> source_axis(const ir::Program& program, const ir::Node& node, int axis);

/// Narrows `box` to one tile along `axis`: tile number `counter`, where each has `size` elements.
/// The last tile may be shorter.
void take_step(Box& box, int axis, const Index& counter, const Index& size);

/// A guess at a size, for choices that affect speed alone.
std::int64_t guess(const Index& size);
/// A guess at the number of elements in a value. It is a double because it may overflow an integer.
double guess_elements(const ir::Type& type);

}  // namespace tilewright::passes
