#include "targets/cuda/schedule.h"

#include <algorithm>
#include <bit>

#include "base/check.h"
#include "prelude/cuda/launch.h"
#include "targets/cuda/lines.h"

namespace tilewright::cuda {
namespace {

using ir::Op;
using prelude::kBlockThreads;
using Kind = Schedule::Kind;

/// This many threads, each with one vector, cover a cache line.
constexpr int kLineThreads = 8;
/// The registers that a thread may fill with its part of a row.
constexpr int kRowRegisters = 64;
/// The number of vectors that a thread usually loads at once, which is enough to hide their
/// latency. It may be doubled if that lets a whole row stay in registers.
constexpr int kUsualSteps = 4;
/// With fewer rows than this, each row is spread over as many threads as possible, or most of the
/// GPU would be idle.
constexpr int kManyRows = 128;
/// A budget for the instructions in a body that is unrolled over lanes and steps. Longer bodies
/// compile slowly.
constexpr int kUnrolledCost = 2000;
/// More blocks than any card keeps resident.
constexpr int kManyBlocks = 1 << 14;

Index parallel_iterations(const Loop& loop) {
  return loop.parallel ? min(bound_at_launch(loop.trips).value_or(kManyBlocks), kManyBlocks) : 1;
}

class Scheduler {
 public:
  explicit Scheduler(Nest nest) { nest_ = std::move(nest); }

  Schedule run() {
    prepare_axes(nest_);
    nest_.annotate();
    if (nest_.products.empty()) {
      choose_lane_axis();
      choose_lanes();
      nest_.reduced ? share_rows() : choose_strip();
    } else {
      tile_product();
    }
    schedule_.mask = signed_integer_of(std::min(nest_.widest_along(nest_.all_axes()), 4));
    return std::move(schedule_);
  }

 private:
  struct Use {
    Index address;
    int bytes;
  };

  [[nodiscard]] std::vector<Use> uses_of_memory() const {
    std::vector<Use> uses;
    for (const Output& output : nest_.outputs)
      uses.push_back({output.address, bytes_of(nest_.exprs[output.value].dtype)});
    for (const Expr& expr : nest_.exprs) {
      if (expr.op == Op::Load) uses.push_back({expr.address, bytes_of(expr.dtype)});
    }
    return uses;
  }

  /// How badly accesses would coalesce if neighbouring threads went along `axis`. It is the sum of
  /// the strides, each capped at a warp, of the tensors that span the whole nest.
  [[nodiscard]] std::int64_t stride_cost(const Axis& axis) const {
    std::int64_t total = 0;
    for (const auto& [address, _] : uses_of_memory()) {
      const std::int64_t stride = std::abs(estimate(slope(address, axis.symbol)));
      if (std::popcount(axes_in(address)) >= count(nest_.outer) + (nest_.reduced ? 1 : 0))
        total += std::min<std::int64_t>(stride, prelude::kWarpThreads);
    }
    return total;
  }

  void choose_lane_axis() {
    std::optional<int> best;
    for (int i = count(nest_.outer) - 1; i >= 0; --i) {
      const Axis& axis = nest_.outer[i];
      if (nest_.counts_chunks(axis) || (nest_.reduced && axis.extent == 1)) continue;
      if (!best && !nest_.reduced) best = i;
      if (stride_cost(axis) < stride_cost(best ? nest_.outer[*best] : *nest_.reduced)) best = i;
    }
    schedule_.kind = !nest_.reduced ? Kind::Map : best ? Kind::Columns : Kind::Rows;
    if (best)
      std::rotate(nest_.outer.begin() + *best, nest_.outer.begin() + *best + 1, nest_.outer.end());
  }

  /// How many unrolled copies of the body fit in kUnrolledCost, rounded down to a power of two.
  [[nodiscard]] int most_copies() const {
    constexpr int kAccessCost = 8;
    int cost = kAccessCost * count(uses_of_memory());
    for (const Expr& expr : nest_.exprs) cost += std::min(info(expr.op).cost, 100);
    return static_cast<int>(std::bit_floor(std::max(kUnrolledCost / cost, 1) + 0U));
  }

  void choose_lanes() {
    const Axis& axis = schedule_.lane_axis();
    int narrowest = prelude::kAccessBytes;
    for (const auto& [address, bytes] : uses_of_memory()) {
      if (slope(address, axis.symbol) == 1) narrowest = std::min(narrowest, bytes);
    }
    int lanes =
        std::min({prelude::kAccessBytes / narrowest,
                  prelude::kMostValueBytes / nest_.widest_along(nest_.all_axes()), most_copies()});
    // If a short row is not a whole number of vectors, the rows after it are unaligned, so use
    // fewer lanes.
    const std::int64_t length = axis.capacity.constant().value_or(0);
    while (length % lanes != 0 && length < prelude::kWarpThreads * lanes) lanes /= 2;
    schedule_.lanes = lanes;
  }

  void choose_strip() {
    const Axis& last = nest_.outer.back();
    for (const auto& [address, _] : uses_of_memory()) {
      const auto dense = std::ranges::find_if(
          nest_.outer, [&](const Axis& axis) { return slope(address, axis.symbol) == 1; });
      if (dense >= nest_.outer.end() - 1 || estimate(last) <= kLineThreads * schedule_.lanes ||
          !mentions(address, last.symbol))
        continue;
      std::rotate(dense, dense + 1, nest_.outer.end() - 1);
      schedule_.strip = kLineThreads;
      return;
    }
  }

  void share_rows() {
    const bool along = schedule_.kind == Kind::Rows;
    int registers = 0;
    const auto registers_for = [&](ExprId id) {
      return schedule_.lanes * (bytes_of(nest_.exprs[id].dtype) == 8 ? 2 : 1);
    };
    for (ExprId id = 0; id < count(nest_.exprs); ++id)
      registers += schedule_.fetches_early(id) ? registers_for(id) : 0;
    const int most_steps = std::clamp(kRowRegisters / std::max(registers, 1), 1,
                                      std::min(2 * kUsualSteps, most_copies() / schedule_.lanes));
    const int usual_steps = std::min(most_steps, kUsualSteps);

    const Index vectors = ceil_div(nest_.reduced->capacity, schedule_.elements_in_step());
    const std::int64_t rows =
        product(schedule_.counts(&Axis::capacity)).constant().value_or(kManyBlocks);
    const Index wanted = ceil_div(vectors, rows < kManyRows ? 1 : usual_steps);
    // Whether threads lie along a row or across rows, enough are neighbours to cover a cache line.
    const int abreast =
        static_cast<int>(std::bit_ceil(std::min<std::uint64_t>(rows, kLineThreads)));
    schedule_.threads_per_row = along ? min(max(wanted, min(vectors, kLineThreads)), kBlockThreads)
                                      : min(wanted, kBlockThreads / abreast);

    const auto needed = ceil_div(vectors, schedule_.group()).constant();
    schedule_.steps =
        needed && *needed <= most_steps ? std::max(static_cast<int>(*needed), 1) : usual_steps;
    choose_kept_exprs(
        nest_, [&](ExprId id) { return info(nest_.exprs[id].op).cost; },
        [&](ExprId id, int /*sweep*/) {
          registers += registers_for(id);
          return registers * schedule_.steps <= 2 * kRowRegisters &&
                 schedule_.kept.insert(id).second;
        });
  }

  /// Chooses the height of a product's tiles. Taller tiles reuse more of what they load into shared
  /// memory, but there must be enough tiles to fill the GPU.
  void tile_product() {
    schedule_.kind = Kind::Product;
    schedule_.lanes = prelude::kProductLanes;
    const std::int64_t rows = estimate(nest_.outer.end()[-2]);
    schedule_.steps =
        count(nest_.products) == 1 && nest_.widest_along(nest_.all_axes()) <= 4 ? 8 : 4;
    if (rows <= 64 || estimate(schedule_.blocks()) < kManyRows) schedule_.steps = 4;
    if (rows <= 16 || most_copies() < schedule_.lanes) schedule_.steps = 1;
  }

  Schedule schedule_;
  Nest& nest_ = schedule_.nest;
};

}  // namespace

Index Schedule::group() const {
  Index power = 1;
  for (int half = 1; half < kBlockThreads; half *= 2)
    power = power + half * less(half, threads_per_row);
  return power;
}

Index Schedule::holds_rows() const {
  if (!nest.reduced) return 0;
  const Index fits = 1 - less(group() * steps * elements_in_step(), nest.reduced->capacity);
  return fits.constant() || count_sweeps(nest) > 1 ? fits : 0;
}

int Schedule::task_extent(int axis) const {
  const int from_end = count(nest.outer) - axis;
  if (kind != Kind::Product) return from_end == 1 && kind != Kind::Rows ? lanes : 1;
  if (from_end == 1) return lanes * prelude::kProductThreads;
  return from_end == 2 ? steps * kBlockThreads / prelude::kProductThreads : 1;
}

std::vector<Index> Schedule::counts(Index Axis::* size) const {
  std::vector<Index> counts;
  for (int i = 0; i < count(nest.outer); ++i)
    counts.push_back(ceil_div(nest.outer[i].*size, task_extent(i)));
  if (strip != 0) {
    counts.insert(counts.end() - 2, ceil_div(counts.back(), strip));
    counts.back() = strip;
  }
  return counts;
}

Index Schedule::blocks() const {
  const Index tasks = product(counts(&Axis::capacity));
  return kind == Kind::Product ? tasks : ceil_div(tasks * group(), kBlockThreads);
}

bool Schedule::fetches_early(ExprId id) const {
  const Expr& expr = nest.exprs[id];
  // An operand that is the same for every row stays in cache, and needs no early load.
  const bool is_shared =
      (expr.axes & nest.outer_axes()) == 0 && nest.volume(nest.outer_axes()) != 1;
  return expr.op == Op::Load && (expr.axes & nest.reduced_axis()) != 0 && !is_shared;
}

Schedule schedule_nest(Nest nest) { return Scheduler(std::move(nest)).run(); }

Index most_blocks(const Plan& plan, const Steps& steps, std::span<const Schedule> schedules) {
  const Overloaded blocks{
      [&](const Run& run) { return schedules[run.nest].blocks(); },
      [&](const Invoke& invoke) {
        return ceil_div(LineSchedule(plan.library_calls[invoke.library_call]).threads,
                        kBlockThreads);
      },
      [&](const Window& window) {
        return ceil_div(product(plan.buffers.at(window.buffer).shape), kBlockThreads);
      },
      [&](const Loop& loop) {
        return parallel_iterations(loop) *
               min(most_blocks(plan, loop.body, schedules), kManyBlocks);
      },
      [&](const Branch& branch) {
        return max(most_blocks(plan, branch.then, schedules),
                   most_blocks(plan, branch.otherwise, schedules));
      },
      [](const auto&) { return Index(1); },
  };
  Index most = 1;
  for (const Step& step : steps) most = max(most, std::visit(blocks, step.kind));
  return most;
}

Index most_iterations(const Steps& steps) {
  Index most = 1;
  for (const Step& step : steps) {
    if (const auto* loop = std::get_if<Loop>(&step.kind))
      most = max(most, parallel_iterations(*loop) * min(most_iterations(loop->body), kManyBlocks));
    if (const auto* branch = std::get_if<Branch>(&step.kind))
      most = max(most, max(most_iterations(branch->then), most_iterations(branch->otherwise)));
  }
  return most;
}

}  // namespace tilewright::cuda
