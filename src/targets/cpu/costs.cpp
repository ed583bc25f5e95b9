#include "targets/cpu/costs.h"

#include <algorithm>

#include "base/integers.h"

namespace tilewright::cpu {
namespace {

using ir::Op;

constexpr int kStagedCost = 7;
constexpr int kTailCost = 5;
constexpr int kCombineLanesCost = 25;
constexpr std::int64_t kLongestShuffledStride = 4;

}  // namespace

bool is_strided(const Index& address, const Axis& axis) {
  const Index stride = slope(address, axis.symbol);
  return stride != 0 && stride != 1;
}

int shuffled_stride(const Expr& expr, const Axis& lanes) {
  // A constant stride steps over the tensor's own elements, which may be read.
  const std::int64_t stride = slope(expr.address, lanes.symbol).constant().value_or(0);
  return expr.op == Op::Load && stride > 1 && stride <= kLongestShuffledStride &&
                 bytes_of(expr.dtype) > 1
             ? static_cast<int>(stride)
             : 0;
}

Costs::Costs(const Nest& nest, const Axis& lanes, const tiling::Platform& platform)
    : nest_(nest), lanes_(lanes), width_(fewest_lanes(platform)) {
  const bool along_rows = nest.reduced_axis() == lanes.bit();
  const AxisSet innermost = nest.reduced ? nest.reduced_axis() : lanes.bit();
  const bool has_tail = estimate(lanes) % width_ != 0;
  const auto charge = [&](AxisSet axes, int cost, bool accesses_memory) {
    if ((axes & innermost) != 0) step_ += cost;
    if (along_rows && (axes & innermost) == 0 && axes != 0) pass_ += cost;
    if (accesses_memory && has_tail && (axes & lanes.bit()) != 0) pass_ += kTailCost;
  };
  for (const Expr& expr : nest.exprs) {
    charge(expr.op == Op::Reduce ? innermost : expr.axes, of_expr(expr), expr.op == Op::Load);
    if (expr.op == Op::Reduce && along_rows) pass_ += kCombineLanesCost;
  }
  for (const Output& output : nest.outputs)
    charge(axes_in(output.address), of_access(output.address) + 1, true);
}

int Costs::of_access(const Index& address) const {
  if (!is_strided(address, lanes_)) return 1;
  const auto row = nest_.reduced ? nest_.reduced->extent.constant().value_or(0) : 0;
  const bool is_staged =
      row > 1 && row <= kLongestStagedRow && slope(address, nest_.reduced->symbol) == 1;
  return is_staged ? kStagedCost : width_ * 5 / 4;
}

int Costs::of_expr(const Expr& expr) const {
  const int conversion = is_half(expr.dtype) && expr.op != Op::Constant ? 2 : 0;
  if (const int stride = shuffled_stride(expr, lanes_)) return stride + conversion;
  if (expr.op == Op::Load && is_strided(expr.address, lanes_))
    return of_access(expr.address) + conversion;
  const Op op = expr.op == Op::Reduce ? std::get<ir::Reduce>(expr.attributes).combine : expr.op;
  return info(op).cost * (bytes_of(expr.dtype) == 8 ? 2 : 1) + conversion;
}

double Costs::of_element() const {
  const std::int64_t extent = std::max<std::int64_t>(estimate(lanes_), 1);
  return (static_cast<double>(divide_up(extent, width_)) * step_ + pass_) /
         static_cast<double>(extent);
}

}  // namespace tilewright::cpu
