#include <bit>
#include <ranges>

#include "base/check.h"
#include "targets/ascendc/tile_ops.h"

namespace tilewright::ascendc {
namespace {

using namespace plan;

constexpr size_t kMostBoxAxes = 9;

/// Whether the input with the most axes has a stride along the reduced axis that is no larger than
/// along `innermost`. If so, the reduced axis goes last in the tile.
bool has_reduced_rows(const Nest& nest, const Axis& innermost) {
  const Expr* lead = nullptr;
  for (const Expr& expr : nest.exprs) {
    if (expr.op != ir::Op::Load || (expr.axes & nest.reduced_axis()) == 0) continue;
    if (lead == nullptr || std::popcount(expr.axes) > std::popcount(lead->axes)) lead = &expr;
  }
  if (lead == nullptr || (lead->axes & innermost.bit()) == 0) return true;
  const auto step = [&](const Axis& axis) {
    return std::abs(estimate(slope(lead->address, axis.symbol)));
  };
  return step(*nest.reduced) <= step(innermost);
}

}  // namespace

Geometry::Geometry(const Plan& plan, const Nest& nest, AxisSet stepped)
    : reduced(nest.reduced_axis()) {
  for (const Axis& axis : nest.outer)
    (nest.counts_chunks(axis) || (stepped & axis.bit()) != 0 ? loops : box).push_back(axis);
  for (; box.size() + (nest.reduced ? 1 : 0) > kMostBoxAxes; box.erase(box.begin()))
    loops.push_back(box.front());
  if (nest.reduced)
    box.insert(box.empty() || has_reduced_rows(nest, box.back()) ? box.end() : box.begin(),
               *nest.reduced);

  const auto fit = [&](ir::BufferId buffer) {
    grain = std::max(grain, kBlockBytes / bytes_of(plan.buffers.at(buffer).dtype));
  };
  for (const Output& output : nest.outputs) fit(output.buffer);
  for (const Expr& expr : nest.exprs) {
    if (expr.op == ir::Op::Load) fit(expr.buffer());
  }
}

AxisSet Geometry::all() const {
  AxisSet axes = 0;
  for (const Axis& axis : box) axes |= axis.bit();
  return axes;
}

bool has_contiguous_rows(const Geometry& geometry, const Index& address, AxisSet axes) {
  if ((axes & geometry.last()) != 0) return slope(address, geometry.box.back().symbol) == 1;
  // A value without the last axis has no padded rows, so it must be one contiguous run. The reduced
  // axis is tiled separately from the others, so it cannot be part of a run with them.
  if ((axes & geometry.reduced) != 0 && axes != geometry.reduced) return false;
  Index dense = 1;
  for (const auto& axis : std::views::reverse(geometry.box)) {
    if ((axes & axis.bit()) == 0) continue;
    if (slope(address, axis.symbol) != dense) return false;
    dense = dense * axis.extent;
  }
  return true;
}

std::string type_name(DType dtype) {
  return std::string(info(dtype == DType::Bool ? DType::UInt8 : dtype).ascendc_name);
}

}  // namespace tilewright::ascendc
