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

/// The value that masked elements have. It changes along the way: in attention the mask is False,
/// the masked scores are MinusInfinity, and their exponentials are Zero.
enum class Filler : std::uint8_t { False, True, Zero, MinusInfinity };

/// Finds a band along `axis` such that, within `box`, every element of the value outside the band
/// equals `filler`. An end that could not be found is not set. For example, with a causal mask and
/// the rows 96 to 143, the scores are -inf from column 144 on.
///
/// As docs/numerics.md allows, a masked element is taken to stay masked whatever it is combined
/// with, even a NaN.
Band find_band(const ir::Program& program, ir::ValueId value, const Box& box, int axis,
               Filler filler);

}  // namespace tilewright::passes
