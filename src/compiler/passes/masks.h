// Finds what a mask made of positions removes, so that it need not be computed.
#pragma once

#include "compiler/passes/rewrite.h"

namespace tilewright::passes {

/// The positions [first, last) along an axis, counted from the start of a box. Either end may lie
/// outside the box.
struct Band {
  std::optional<Index> first{};
  std::optional<Index> last{};
};

/// What a masked element is.
enum class Filler : std::uint8_t { False, True, Zero, MinusInfinity };

/// Within `box`, every element of the value outside this band is `filler`. An end that is not set
/// could not be found. For a causal mask and the rows 96 to 143, the scores are -inf from 144 on.
///
/// As docs/numerics.md allows, a masked element is taken to stay masked whatever it meets, even
/// NaN.
Band find_band(const ir::Program& program, ir::ValueId value, const Box& box, int axis,
               Filler filler);

}  // namespace tilewright::passes
