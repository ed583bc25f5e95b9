// Tiling, as a rewrite: a part of a value is computed from parts of its operands.
#pragma once

#include <map>

#include "compiler/passes/masks.h"
#include "compiler/passes/rewrite.h"

namespace tilewright::passes {

/// Builds the parts of values for one iteration of a loop. It must not outlive that loop's body.
class Slicer {
 public:
  /// Whether a value is to be computed again, part by part. Otherwise a part is only a View of it.
  using Moves = std::function<bool(ir::ValueId)>;
  /// Gives the part of a product's right operand that some columns and depths need.
  using RightOperands = std::function<ir::ValueId(ir::ValueId matmul, const Box& box)>;

  Slicer(Rewriter& edit, Moves moves, RightOperands right_operands = {})
      : edit_(edit), moves_(std::move(moves)), right_operands_(std::move(right_operands)) {}

  /// Returns a value that equals `box` of `value`. Where `Moves` allows, it is computed from the
  /// boxes of the operands that it needs, so the whole of `value` need never exist.
  ir::ValueId slice(ir::ValueId value, const Box& box);

 private:
  std::optional<ir::ValueId> recompute(ir::ValueId value, const Box& box);
  std::optional<ir::ValueId> slice_concat(const ir::Node& concat, const Box& box);
  ir::ValueId slice_matmul(ir::ValueId value, const Box& box);
  /// The box of `operand` that a reduction or a product along `axis` must read for the results in
  /// `box`. It spans that whole axis, less the ends that a mask has turned into `filler`.
  Box unmasked(ir::ValueId operand, Box box, int axis, std::optional<Filler> filler);

  Rewriter& edit_;
  Moves moves_;
  RightOperands right_operands_;
  std::map<std::pair<ir::ValueId, Box>, ir::ValueId> slices_;
};

/// The Panels of the Pack or the kept buffer that a value is a view of, if it is one.
std::optional<ir::Panels> panels_of(const ir::Program& program, ir::ValueId value);

}  // namespace tilewright::passes
