// Which axis the vector lanes take, and how many they are.
#include <algorithm>

#include "base/check.h"
#include "base/integers.h"
#include "targets/cpu/costs.h"
#include "targets/cpu/schedule.h"

namespace tilewright::cpu {
namespace {

using ir::Op;

constexpr std::int64_t kLongestFoldedRow = 63;
constexpr int kLeastCostForShortRows = 10;

bool has_strided_access(const Nest& nest, const Axis& axis) {
  return std::ranges::any_of(
             nest.outputs,
             [&](const Output& output) { return is_strided(output.address, axis); }) ||
         std::ranges::any_of(nest.exprs, [&](const Expr& expr) {
           return expr.op == Op::Load && is_strided(expr.address, axis);
         });
}

void choose_lane_axis(const tiling::Platform& platform, Schedule& schedule) {
  constexpr int kAlongRows = -1;
  Nest& nest = schedule.nest;
  const auto cost_per_element = [&](const Axis& lanes) {
    return Costs(nest, lanes, platform).of_element();
  };
  int best = kAlongRows;
  double least = nest.reduced ? cost_per_element(*nest.reduced) : 0;
  for (int i = count(nest.outer) - 1; i >= 0; --i) {
    if (nest.counts_chunks(nest.outer[i])) continue;
    const double cost = cost_per_element(nest.outer[i]);
    // The order of memory is worth keeping where the gain would be small.
    if ((!nest.reduced && best == kAlongRows) || cost < 0.9 * least) {
      best = i;
      least = cost;
    }
  }
  if (best == kAlongRows) {
    schedule.traversal = Traversal::AlongRows;
    return;
  }
  std::rotate(nest.outer.begin() + best, nest.outer.begin() + best + 1, nest.outer.end());
  schedule.traversal = nest.reduced ? Traversal::AcrossRows : Traversal::Map;
}

/// Lays short rows end to end, where the outputs are dense across them and only some loads,
/// usually broadcasts, keep the last two axes from merging.
bool fold_short_rows(const tiling::Platform& platform, Schedule& schedule) {
  Nest& nest = schedule.nest;
  const int narrowest = fewest_lanes(platform);
  if (nest.reduced || count(nest.outer) < 2) return false;
  const Axis rows = nest.outer.end()[-2];
  Axis& columns = nest.outer.back();
  const std::int64_t length = columns.extent.constant().value_or(0);
  if (length % narrowest == 0 || length > kLongestFoldedRow || estimate(rows) < narrowest)
    return false;
  const auto merges = [&](const Index& address) {
    return slope(address, rows.symbol) == slope(address, columns.symbol) * length;
  };
  const auto is_dense = [&](const Output& output) {
    return merges(output.address) && slope(output.address, columns.symbol) == 1;
  };
  const auto can_follow = [&](const Expr& expr) {
    return expr.op == Op::Load || merges(expr.address);
  };
  if (!std::ranges::all_of(nest.outputs, is_dense) || !std::ranges::all_of(nest.exprs, can_follow))
    return false;

  for (ExprId id = 0; id < count(nest.exprs); ++id) {
    Index& address = nest.exprs[id].address;
    if (merges(address)) continue;
    schedule.packed[id] = {slope(address, rows.symbol), slope(address, columns.symbol)};
    address = substitute(address, columns.symbol, 0) + columns.position();
  }
  for (Index* address : nest.addresses()) *address = substitute(*address, rows.symbol, 0);
  columns = {columns.symbol, rows.extent * length, rows.capacity * length};
  nest.outer.erase(nest.outer.end() - 2);
  schedule.folded_row = length;
  return true;
}

/// Chooses the number of lanes. Giving each value several registers hides the latency of long
/// chains of arithmetic, but a big body gets fewer, or it would take long to compile.
void choose_width(const tiling::Platform& platform, Schedule& schedule) {
  const Nest& nest = schedule.nest;
  const int narrowest = fewest_lanes(platform);
  const Axis& axis = schedule.lane_axis();
  const int widest = nest.widest_along(axis.bit() | nest.reduced_axis());
  schedule.mask = signed_integer_of(widest);

  const bool big = count(nest.exprs) > 48 || has_strided_access(nest, axis);
  int lanes = std::clamp((big ? 2 : 4) * platform.vector_bytes / widest, narrowest,
                         std::max(64, 2 * platform.vector_bytes));
  if (const auto extent = (axis.extent.constant() ? axis.extent : axis.capacity).constant()) {
    const auto is_wasteful = [&] {
      return 4 * round_up(*extent, lanes) > 5 * round_up(*extent, lanes / 2);
    };
    while (lanes > narrowest && (is_wasteful() || *extent <= lanes / 2)) lanes /= 2;
    // If a short axis would end in a half-full vector, vectors of half the width are quicker, since
    // they need no masked tail.
    const bool halves_fit = *extent % lanes == lanes / 2 && lanes >= 4 * narrowest;
    if (schedule.traversal == Traversal::Map && halves_fit && *extent < 8 * lanes) lanes /= 2;
  }
  schedule.lanes = lanes;
  // Rows of a dynamic length may turn out to be much shorter than a vector. A second, narrower
  // version of the nest adds compile time, so it is made only if each step's arithmetic is costly.
  const bool may_be_short = schedule.traversal == Traversal::AlongRows &&
                            !axis.capacity.constant() && axis.extent == axis.capacity;
  if (may_be_short && lanes > narrowest &&
      Costs(nest, axis, platform).of_step() >= kLeastCostForShortRows)
    schedule.lanes_for_short_rows = narrowest;
}

bool suits_wide_tiles(const Schedule& schedule) {
  const Nest& nest = schedule.nest;
  const Axis& lanes = schedule.lane_axis();
  const auto is_gathered = [&](const Expr& expr) {
    return expr.op == Op::Load && is_strided(expr.address, lanes);
  };
  return estimate(*nest.reduced) > kMostStreams && estimate(lanes) > schedule.lanes &&
         std::ranges::none_of(nest.exprs, is_gathered);
}

}  // namespace

void choose_lanes(const tiling::Platform& platform, Schedule& schedule) {
  if (schedule.nest.products.empty() && !fold_short_rows(platform, schedule))
    choose_lane_axis(platform, schedule);
  schedule.nest.annotate();
  choose_width(platform, schedule);
  if (schedule.traversal == Traversal::AcrossRows && suits_wide_tiles(schedule))
    schedule.traversal = Traversal::Columns;
}

}  // namespace tilewright::cpu
