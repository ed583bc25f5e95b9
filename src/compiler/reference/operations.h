// What each operation of the IR gives, written as plainly as it can be.
#pragma once

#include "compiler/ir/program.h"
#include "compiler/reference/box.h"

namespace tilewright::reference {

using ValueOfIndex = std::function<std::int64_t(const Index&)>;

Point values_of(const std::vector<Index>& indices, const ValueOfIndex& value_of);

/// The value of any node but a Load. That of a Scatter is the elements that it will store.
Box apply(const ir::Node& node, std::span<const Box* const> operands, const ValueOfIndex& value_of);

/// Where the positions of a Gather or a Scatter send a point, along an axis of `limit` elements.
std::optional<Point> redirect(const ir::Node& node, const Box& positions, Point point,
                              std::int64_t limit);

}  // namespace tilewright::reference
