#include "schedule/cpu_schedule.h"

#include <algorithm>

#include "base/check.h"
#include "tiling/tiling.h"

namespace tilewright::schedule {
namespace {

using ir::Op;

// Costs are in vector instructions, for one register of 32-bit lanes.
constexpr int kStagedCost = 7;
constexpr int kTailCost = 5;
constexpr int kCombineLanesCost = 25;

/// Tasks are small, so that any number of threads can share them evenly.
constexpr std::int64_t kTaskElements = 4096;
constexpr std::int64_t kLongestFoldedRow = 63;
constexpr std::int64_t kLongestShuffledStride = 4;
constexpr std::int64_t kLongestStagedRow = 32;
/// A transposed tile has long runs on the side that the lanes follow, and whole lines on the other.
constexpr std::int64_t kTransposedRun = 256;
constexpr std::int64_t kTransposedLines = 32;
/// The tiles are on the stack.
constexpr std::int64_t kMostStagedBytes = 192 << 10;
/// More streams than this defeat the hardware's prefetcher.
constexpr std::int64_t kMostStreams = 16;

std::int64_t round_up(std::int64_t x, std::int64_t step) { return (x + step - 1) / step * step; }

bool is_strided(const Index& address, const Axis& axis) {
  const Index stride = slope(address, axis.symbol);
  return stride != 0 && stride != 1;
}

bool has_strided_access(const Nest& nest, const Axis& axis) {
  return std::ranges::any_of(
             nest.outputs,
             [&](const Output& output) { return is_strided(output.address, axis); }) ||
         std::ranges::any_of(nest.terms, [&](const Term& term) {
           return term.op == Op::Load && is_strided(term.address, axis);
         });
}

class Scheduler {
 public:
  Scheduler(const Plan& plan, Nest nest, const tiling::Platform& platform)
      : plan_(plan), platform_(platform), narrowest_(platform.vector_bytes / 4) {
    nest_ = std::move(nest);
  }

  CpuSchedule run() {
    prepare_axes(nest_);
    if (nest_.products.empty() && !fold_short_rows()) choose_lane_axis();
    nest_.annotate();
    choose_lanes();
    for (TermId id = 0; id < count(nest_.terms); ++id) {
      if (shuffled_stride(nest_.terms[id], schedule_.lane_axis()) != 0)
        schedule_.shuffled.insert(id);
    }
    if (schedule_.traversal == Traversal::AcrossRows && suits_wide_tiles())
      schedule_.traversal = Traversal::Columns;
    choose_tiles();
    if (nest_.reduced) keep_costly_terms();
    if (schedule_.traversal == Traversal::AlongRows) overlap_divisions(schedule_);
    plan_memory_traffic();
    return std::move(schedule_);
  }

 private:
  /// Instructions for each step of the innermost loops, and for each pass through them.
  struct Costs {
    int step = 0;
    int pass = 0;
  };

  /// Whether the lanes could take a row each, from a transposed copy of some short rows.
  [[nodiscard]] bool is_short_row(const Index& address) const {
    const auto length = nest_.reduced ? nest_.reduced->extent.constant().value_or(0) : 0;
    return length > 1 && length <= kLongestStagedRow && slope(address, nest_.reduced->symbol) == 1;
  }

  /// The stride of a load that shuffles serve, or 0. A constant one steps over the tensor's own
  /// elements.
  [[nodiscard]] static int shuffled_stride(const Term& term, const Axis& lanes) {
    const std::int64_t stride = slope(term.address, lanes.symbol).constant().value_or(0);
    return term.op == Op::Load && stride > 1 && stride <= kLongestShuffledStride &&
                   bytes_of(term.dtype) > 1
               ? static_cast<int>(stride)
               : 0;
  }

  [[nodiscard]] int cost_of_access(const Index& address, const Axis& lanes) const {
    if (!is_strided(address, lanes)) return 1;
    return is_short_row(address) ? kStagedCost : narrowest_ * 5 / 4;
  }

  /// To evaluate the term once, given its operands.
  [[nodiscard]] int cost_of(const Term& term, const Axis& lanes) const {
    const int conversion = is_half(term.dtype) && term.op != Op::Constant ? 2 : 0;
    if (const int stride = shuffled_stride(term, lanes)) return stride + conversion;
    if (term.op == Op::Load && is_strided(term.address, lanes))
      return cost_of_access(term.address, lanes) + conversion;
    const ir::Op op =
        term.op == Op::Reduce ? std::get<ir::Reduce>(term.attributes).combine : term.op;
    return info(op).cost * (bytes_of(term.dtype) == 8 ? 2 : 1) + conversion;
  }

  [[nodiscard]] Costs costs_along(const Axis& lanes) const {
    const bool along_rows = nest_.reduced_axis() == lanes.bit();
    const AxisSet innermost = nest_.reduced ? nest_.reduced_axis() : lanes.bit();
    const bool has_tail = estimate(lanes) % narrowest_ != 0;
    Costs costs;
    const auto charge = [&](AxisSet axes, int cost, bool accesses_memory) {
      if ((axes & innermost) != 0) costs.step += cost;
      if (along_rows && (axes & innermost) == 0 && axes != 0) costs.pass += cost;
      if (accesses_memory && has_tail && (axes & lanes.bit()) != 0) costs.pass += kTailCost;
    };
    for (const Term& term : nest_.terms) {
      charge(term.op == Op::Reduce ? innermost : term.axes, cost_of(term, lanes),
             term.op == Op::Load);
      if (term.op == Op::Reduce && along_rows) costs.pass += kCombineLanesCost;
    }
    for (const Output& output : nest_.outputs) {
      charge(axes_in(output.address), cost_of_access(output.address, lanes) + 1, true);
    }
    return costs;
  }

  [[nodiscard]] double cost_per_element(const Axis& lanes) const {
    const std::int64_t extent = std::max<std::int64_t>(estimate(lanes), 1);
    const auto [step, pass] = costs_along(lanes);
    const std::int64_t steps = round_up(extent, narrowest_) / narrowest_;
    return (static_cast<double>(steps) * step + pass) / static_cast<double>(extent);
  }

  void choose_lane_axis() {
    int best = kAlongRows;
    double least = nest_.reduced ? cost_per_element(*nest_.reduced) : 0;
    for (int i = count(nest_.outer) - 1; i >= 0; --i) {
      if (nest_.counts_chunks(nest_.outer[i])) continue;
      const double cost = cost_per_element(nest_.outer[i]);
      // The order of memory is worth keeping where the gain would be small.
      if ((!nest_.reduced && best == kAlongRows) || cost < 0.9 * least) {
        best = i;
        least = cost;
      }
    }
    if (best == kAlongRows) {
      schedule_.traversal = Traversal::AlongRows;
      return;
    }
    std::rotate(nest_.outer.begin() + best, nest_.outer.begin() + best + 1, nest_.outer.end());
    schedule_.traversal = nest_.reduced ? Traversal::AcrossRows : Traversal::Map;
  }

  /// Lays short rows end to end, where the outputs are dense across them and only some loads,
  /// usually broadcasts, keep the last two axes from merging.
  bool fold_short_rows() {
    if (nest_.reduced || count(nest_.outer) < 2) return false;
    const Axis rows = nest_.outer.end()[-2];
    Axis& columns = nest_.outer.back();
    const std::int64_t length = columns.extent.constant().value_or(0);
    if (length % narrowest_ == 0 || length > kLongestFoldedRow || estimate(rows) < narrowest_)
      return false;
    const auto merges = [&](const Index& address) {
      return slope(address, rows.symbol) == slope(address, columns.symbol) * length;
    };
    const auto is_dense = [&](const Output& output) {
      return merges(output.address) && slope(output.address, columns.symbol) == 1;
    };
    const auto can_follow = [&](const Term& term) {
      return term.op == Op::Load || merges(term.address);
    };
    if (!std::ranges::all_of(nest_.outputs, is_dense) ||
        !std::ranges::all_of(nest_.terms, can_follow))
      return false;

    for (TermId id = 0; id < count(nest_.terms); ++id) {
      Index& address = nest_.terms[id].address;
      if (merges(address)) continue;
      schedule_.packed[id] = {slope(address, rows.symbol), slope(address, columns.symbol)};
      address = substitute(address, columns.symbol, 0) + columns.position();
    }
    for (Index* address : nest_.addresses()) *address = substitute(*address, rows.symbol, 0);
    columns = {columns.symbol, rows.extent * length, rows.capacity * length};
    nest_.outer.erase(nest_.outer.end() - 2);
    schedule_.folded_row = length;
    return true;
  }

  /// Several registers to a value hide the latency of long chains. Fewer keep big bodies from
  /// taking long to compile.
  void choose_lanes() {
    const Axis& axis = schedule_.lane_axis();
    const int widest = nest_.widest_along(axis.bit() | nest_.reduced_axis());
    schedule_.mask = signed_integer_of(widest);

    const bool big = count(nest_.terms) > 48 || has_strided_access(nest_, axis);
    int lanes = std::clamp((big ? 2 : 4) * platform_.vector_bytes / widest, narrowest_,
                           std::max(64, 2 * platform_.vector_bytes));
    if (const auto extent = (axis.extent.constant() ? axis.extent : axis.capacity).constant()) {
      const auto is_wasteful = [&] {
        return 4 * round_up(*extent, lanes) > 5 * round_up(*extent, lanes / 2);
      };
      while (lanes > narrowest_ && (is_wasteful() || *extent <= lanes / 2)) lanes /= 2;
    }
    schedule_.lanes = lanes;
  }

  [[nodiscard]] bool suits_wide_tiles() const {
    const Axis& lanes = schedule_.lane_axis();
    const auto is_gathered = [&](const Term& term) {
      return term.op == Op::Load && is_strided(term.address, lanes);
    };
    return estimate(*nest_.reduced) > kMostStreams && estimate(lanes) > schedule_.lanes &&
           std::ranges::none_of(nest_.terms, is_gathered);
  }

  /// The outer axis along which an access that is strided for the lanes is dense: a transpose.
  std::optional<int> transposed_axis() {
    for (const Index* address : nest_.addresses()) {
      if (std::abs(estimate(slope(*address, nest_.outer.back().symbol))) < kMostStreams) continue;
      for (int i = 0; i + 1 < count(nest_.outer); ++i) {
        if (slope(*address, nest_.outer[i].symbol) == 1) return i;
      }
    }
    return std::nullopt;
  }

  void choose_tiles() {
    const int last = count(nest_.outer) - 1;
    auto& tiles = schedule_.tiles;
    tiles.assign(nest_.outer.size(), 1);
    if (!nest_.products.empty()) return choose_product_tiles(plan_, platform_, schedule_);
    const Index row = nest_.reduced ? nest_.reduced->capacity : 1;
    const auto as_many_as_fit = [](const Index& elements) {
      return max(kTaskElements / max(elements, 1), 1);
    };
    if (schedule_.traversal == Traversal::AlongRows) {
      tiles[last] = as_many_as_fit(row);
      return;
    }
    std::int64_t tile = lane_tile(std::max<std::int64_t>(estimate(row), 1));
    if (const auto axis = schedule_.traversal == Traversal::Map && schedule_.folded_row == 0
                              ? transposed_axis()
                              : std::nullopt) {
      std::rotate(nest_.outer.begin() + *axis, nest_.outer.begin() + *axis + 1,
                  nest_.outer.end() - 1);
      tiles[last] = tiling::balance(estimate(nest_.outer[last]), kTransposedRun, schedule_.lanes);
      tiles[last - 1] = kTransposedLines;
      return stage(nest_.outer[last - 1], kTransposedLines, estimate(tiles[last]));
    }
    if (schedule_.traversal == Traversal::AcrossRows && nest_.reduced->extent.constant()) {
      const std::int64_t length = *nest_.reduced->extent.constant();
      const std::int64_t run = tiling::tile_length(
          kTaskElements / 4, std::max<std::int64_t>(length, 1), schedule_.lanes);
      if (length <= kLongestStagedRow) stage(*nest_.reduced, length, run);
      if (schedule_.staging) tile = run;
    }
    tiles[last] = tile;
    if (last > 0 && schedule_.traversal != Traversal::Columns) {
      tiles[last - 1] = as_many_as_fit(min(nest_.outer[last].capacity, tile) * row);
    }
  }

  void stage(const Axis& axis, std::int64_t lines, std::int64_t run) {
    Staging staging{axis, lines};
    std::int64_t room = kMostStagedBytes;
    const auto takes = [&](const Index& address, DType dtype) {
      if (lines < 2 || !is_strided(address, schedule_.lane_axis()) ||
          slope(address, axis.symbol) != 1)
        return false;
      room -= lines * run * bytes_of(dtype);
      return room >= 0;
    };
    for (TermId id = 0; id < count(nest_.terms); ++id) {
      const Term& term = nest_.terms[id];
      if (term.op == Op::Load && !schedule_.shuffled.contains(id) &&
          takes(term.address, term.dtype))
        staging.loads.insert(id);
    }
    for (int i = 0; i < count(nest_.outputs); ++i) {
      if (takes(nest_.outputs[i].address, nest_.terms[nest_.outputs[i].value].dtype))
        staging.outputs.insert(i);
    }
    if (!staging.loads.empty() || !staging.outputs.empty()) schedule_.staging = staging;
  }

  [[nodiscard]] std::int64_t lane_tile(std::int64_t row) const {
    const std::int64_t step = schedule_.lanes * std::max<std::int64_t>(schedule_.folded_row, 1);
    std::int64_t tile = tiling::tile_length(kTaskElements, row, step);
    if (!schedule_.packed.empty()) {
      std::int64_t bytes = 0;
      for (const auto& [id, _] : schedule_.packed) bytes += bytes_of(nest_.terms[id].dtype);
      tile = std::min(tile, tiling::tile_length(platform_.local_bytes / 4, bytes, step));
    }
    if (schedule_.traversal == Traversal::Columns) {
      std::int64_t bytes = 0;
      for (const Term& term : nest_.terms)
        bytes += term.op == Op::Reduce ? 2 * bytes_of(term.dtype) : 0;
      // As wide as the running results allow, but narrow enough to leave several tasks.
      const std::int64_t quarter =
          std::max<std::int64_t>(estimate(nest_.at_capacity().volume(nest_.outer_axes())) / 4, 256);
      tile = std::min(tiling::tile_length(platform_.local_bytes / 2, bytes, step),
                      round_up(quarter, step));
    }
    const auto extent = schedule_.lane_axis().extent.constant();
    return extent ? tiling::balance(*extent, tile, step) : tile;
  }

  /// In a scratch row if there is room, else in an output that is not yet written.
  void keep_costly_terms() {
    std::int64_t room = 2 * platform_.local_bytes;
    const auto try_to_keep = [&](TermId id, int sweep) {
      const DType dtype = nest_.terms[id].dtype;
      const std::int64_t bytes =
          nest_.reduced->capacity.constant().value_or(0) *
          bytes_of(dtype == DType::Bool ? schedule_.mask : computed_as(dtype)) *
          (schedule_.traversal == Traversal::AcrossRows ? schedule_.lanes : 1);
      if (schedule_.traversal != Traversal::Columns && bytes > 0 && bytes <= room) {
        room -= bytes;
        schedule_.kept[id] = {sweep, std::nullopt};
      }
      for (int output = 0; output < count(nest_.outputs); ++output) {
        if (can_hold(output, dtype)) schedule_.kept.try_emplace(id, Keeping{sweep, output});
      }
      return schedule_.kept.contains(id);
    };
    choose_kept_terms(
        nest_,
        [&](TermId id) {
          const bool is_staged = schedule_.staging && schedule_.staging->loads.contains(id);
          return is_staged || schedule_.shuffled.contains(id)
                     ? 1
                     : cost_of(nest_.terms[id], schedule_.lane_axis());
        },
        try_to_keep);
  }

  [[nodiscard]] bool can_hold(int index, DType dtype) const {
    const Output& output = nest_.outputs[index];
    return plan_.buffers.at(output.buffer).dtype == dtype && nest_.is_per_point(output) &&
           slope(output.address, schedule_.lane_axis().symbol) == 1 && schedule_.only_writes(index);
  }

  [[nodiscard]] Index bytes_moved(const Nest& nest) const {
    Index bytes;
    for (TermId id = 0; id < count(nest.terms); ++id) {
      const Term& term = nest.terms[id];
      if (term.op == Op::Load && !schedule_.packed.contains(id))
        bytes = bytes + nest.volume(term.axes) * bytes_of(term.dtype);
    }
    for (const Output& output : nest.outputs) {
      bytes =
          bytes + nest.volume(axes_in(output.address)) * bytes_of(nest.terms[output.value].dtype);
    }
    return bytes;
  }

  [[nodiscard]] Index cycles_of(const Nest& nest) const {
    Index step = costs_along(schedule_.lane_axis()).step;
    // With few rows, a product waits for memory.
    for (const Product& product : nest.products)
      step = step + product.depth * (estimate(nest.outer.end()[-2]) <= 4 ? 4 : 1);
    return nest.volume(nest.all_axes()) * step / (2 * narrowest_) + bytes_moved(nest) / 32;
  }

  void plan_memory_traffic() {
    schedule_.cycles = cycles_of(nest_);
    schedule_.most_cycles = cycles_of(nest_.at_capacity());
    const bool may_be_large =
        !provably_at_most(bytes_moved(nest_.at_capacity()), platform_.shared_bytes);
    for (int i = 0; i < count(nest_.outputs); ++i) {
      schedule_.streams.push_back(may_be_large && nest_.products.empty() && may_stream(i)
                                      ? less(platform_.shared_bytes, bytes_moved(nest_))
                                      : 0);
    }
    if (schedule_.traversal != Traversal::AlongRows || count_sweeps(nest_) == 1) return;
    // Beside stores that go to memory, so that reads and writes are under way together.
    if (std::ranges::count(schedule_.streams, 1) > 0) schedule_.prefetching_sweep = nest_.stages();
    if (schedule_.postponed) schedule_.prefetching_sweep = nest_.stages() - 1;
    for (TermId id = 0; id < count(nest_.terms); ++id) {
      const Term& term = nest_.terms[id];
      const bool is_row = (term.axes & nest_.outer.back().bit()) != 0 &&
                          slope(term.address, nest_.reduced->symbol) == 1;
      if (term.op == Op::Load && is_row &&
          estimate(*nest_.reduced) * bytes_of(term.dtype) <= 2 * platform_.local_bytes) {
        schedule_.prefetched.push_back(id);
      }
    }
  }

  /// Only whole cache lines that the nest does not also read gain from it.
  [[nodiscard]] bool may_stream(int index) const {
    const Output& output = nest_.outputs[index];
    const Axis& lanes = schedule_.lane_axis();
    const bool in_long_runs =
        slope(output.address, lanes.symbol) == 1 && estimate(lanes) >= 256 &&
        (schedule_.traversal == Traversal::AlongRows ||
         (schedule_.traversal == Traversal::Map && estimate(schedule_.tiles.back()) >= 256));
    return in_long_runs && schedule_.only_writes(index);
  }

  static constexpr int kAlongRows = -1;

  const Plan& plan_;
  const tiling::Platform& platform_;
  int narrowest_;  ///< The fewest lanes: one register of FP32.
  CpuSchedule schedule_;
  Nest& nest_ = schedule_.nest;
};

}  // namespace

bool CpuSchedule::only_writes(int output) const {
  return !nest.loads(nest.outputs[output].buffer) &&
         std::ranges::none_of(kept,
                              [&](const auto& entry) { return entry.second.output == output; });
}

Index CpuSchedule::tasks() const {
  Index tasks = 1;
  for (size_t i = 0; i < tiles.size(); ++i)
    tasks = tasks * ceil_div(nest.outer[i].extent, tiles[i]);
  return tasks;
}

Index most_cycles(const Plan& plan, const Steps& steps, std::span<const CpuSchedule> schedules) {
  constexpr int kStepCycles = 30;
  const auto trips_of = [](const Loop& loop) {
    // What is read is most often a length, and lengths that deserve a loop are long.
    Index trips = loop.trips;
    for (const Symbol symbol : symbols_in(trips)) {
      if (symbol.kind != Symbol::Kind::Size)
        trips = substitute(trips, symbol, symbol.kind == Symbol::Kind::Read ? 1024 : 0);
    }
    return max(trips, 1);
  };
  const Overloaded cycles{
      [&](const Run& run) { return schedules[run.nest].most_cycles; },
      [&](const Invoke& invoke) { return plan.routines[invoke.routine].cycles(&Axis::capacity); },
      [&](const Loop& loop) { return trips_of(loop) * most_cycles(plan, loop.body, schedules); },
      [&](const Branch& branch) {
        return max(most_cycles(plan, branch.then, schedules),
                   most_cycles(plan, branch.otherwise, schedules));
      },
      [](const auto&) { return Index(); },
  };
  Index total;
  for (const Step& step : steps) total = total + std::visit(cycles, step.kind) + kStepCycles;
  return total;
}

CpuSchedule schedule_for_cpu(const Plan& plan, Nest nest, const tiling::Platform& platform) {
  return Scheduler(plan, std::move(nest), platform).run();
}

}  // namespace tilewright::schedule
