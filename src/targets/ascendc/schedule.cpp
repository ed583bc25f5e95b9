#include "targets/ascendc/schedule.h"

#include <algorithm>

#include "base/check.h"
#include "compiler/passes/passes.h"
#include "tiling/tiling.h"

namespace tilewright::ascendc {
namespace {

using namespace plan;
using ir::Op;
using tiling::round_up;

/// Bytes of local memory to leave unallocated, since Select and the high-level functions borrow
/// them.
constexpr std::int64_t kLeftFree = 8 << 10;
/// With fewer elements than this, starting a core costs more than it saves.
constexpr std::int64_t kLeastTile = 1024;
/// The width of a tile when reducing along columns that are too long to fit in local memory.
constexpr std::int64_t kSweptColumns = 256;

/// Whether the nest needs a row's elements again after reducing them, as a softmax does.
bool revisits_rows(const Nest& nest) {
  return nest.reduced &&
         (nest.stages() > 1 || std::ranges::any_of(nest.outputs, [&](const Output& output) {
            return (axes_in(output.address) & nest.reduced_axis()) != 0;
          }));
}

/// Splitting a long reduction lets cores share it, but keeps it from fusing with the work around
/// it. So reductions are split only if no nest revisits rows that might fit in local memory.
Plan plan_for(const ir::Program& program, const ir::Layout& layout, const tiling::Chip& chip) {
  const ir::Program optimised = passes::optimise_unsplit(passes::drop_warnings(program), layout);
  Plan whole = fuse(optimised, layout);
  const bool may_keep_rows = std::ranges::any_of(whole.nests, [&](const Nest& nest) {
    return revisits_rows(nest) && !provably_at_most(chip.local_bytes / 8, nest.reduced->capacity);
  });
  return may_keep_rows ? std::move(whole)
                       : fuse(passes::finish_pass(
                                  passes::split_long_reductions(optimised, passes::kCpuSplitting),
                                  "split-long-reductions"),
                              layout);
}

std::array<int, 2> add_window_nests(Plan& plan, const Window& window) {
  const Storage& storage = plan.buffers.at(window.buffer);
  const std::vector<Index> dense = ir::row_major_strides(storage.shape);
  Nest zeros;
  Nest copy;
  zeros.exprs = {{Op::Constant, storage.dtype, {}, Scalar::from_integer(storage.dtype, 0), {}, {}}};
  copy.exprs = {
      {Op::Load, storage.dtype, {}, ir::Load{window.source.buffer}, window.source.address, {}}};
  zeros.outputs = copy.outputs = {{window.buffer, 0, 0}};
  for (int id = 0; id < count(dense); ++id) {
    const Window::Axis& own = window.axes[id];
    const Index first = max(own.first, 0);
    const Axis axis{{Symbol::Kind::Axis, id}, own.extent, storage.shape[id]};
    zeros.outer.push_back(axis);
    zeros.outputs[0].address = zeros.outputs[0].address + axis.position() * dense[id];
    copy.outer.push_back({axis.symbol, max(min(own.last, own.extent) - first, 0), axis.capacity});
    copy.outputs[0].address = copy.outputs[0].address + (first + axis.position()) * dense[id];
    copy.exprs[0].address = copy.exprs[0].address + (first + axis.position()) * own.stride;
  }
  for (Nest* nest : {&zeros, &copy}) {
    simplify_axes(*nest);
    plan.nests.push_back(std::move(*nest));
  }
  return {count(plan.nests) - 2, count(plan.nests) - 1};
}

/// How local memory is divided, for one number of buffers in each queue.
struct Allotment {
  std::array<std::int64_t, 3> area_bytes{};
  std::vector<std::int64_t> elements;  ///< For each nest, the most elements in a tile.
};

std::int64_t rows_for(std::int64_t elements, const Geometry& geometry) {
  return *round_up(elements / geometry.grain, kRepeatLanes).constant();
}

std::array<std::int64_t, 3> bytes_for(const NestSchedule& nest, std::int64_t elements) {
  std::array<std::int64_t, 3> bytes{};
  for (const auto* program : {&nest.whole, &nest.swept}) {
    for (size_t area = 0; *program && area < bytes.size(); ++area) {
      const Slot& end = (*program)->ends[area];
      bytes[area] = std::max(bytes[area], end.per_element * elements +
                                              end.per_row * rows_for(elements, nest.geometry));
    }
  }
  return bytes;
}

/// Divides local memory, given `buffers` in each queue. All nests share the same buffers, so first
/// find the longest tile that fits for every nest, which fixes the buffers' sizes. Then lengthen
/// the tile of each nest that needs fewer bytes for each element.
Allotment allot(std::span<const NestSchedule> nests, const tiling::Chip& chip, int buffers) {
  const std::int64_t budget = chip.local_bytes - kLeftFree;
  const std::int64_t longest = tiling::tile_length(budget, 1, kRepeatLanes);
  Allotment allotment;
  std::int64_t common = 0;
  for (; common < longest; common += kRepeatLanes) {
    std::array<std::int64_t, 3> needed{};
    for (const NestSchedule& nest : nests) {
      std::ranges::transform(needed, bytes_for(nest, common + kRepeatLanes), needed.begin(),
                             std::ranges::max);
    }
    if (buffers * (needed[0] + needed[2]) + needed[1] > budget) break;
    allotment.area_bytes = needed;
  }
  for (const NestSchedule& nest : nests) {
    std::int64_t& own = allotment.elements.emplace_back(common);
    while (own < longest && std::ranges::equal(bytes_for(nest, own + kRepeatLanes),
                                               allotment.area_bytes, std::less_equal()))
      own += kRepeatLanes;
  }
  return allotment;
}

Index choose(const Index& condition, const Index& yes, const Index& no) {
  return no + condition * (yes - no);
}

class Scheduler {
 public:
  explicit Scheduler(Schedule& schedule) : self_(schedule), plan_(schedule.plan) {}

  void run() {
    if (!plan_.library_calls.empty()) {
      const ir::Node& node = plan_.library_calls.back().node;
      throw UserError(
          node.where,
          text("{}: the ascendc target cannot express it: it is not element-wise, nor a reduction",
               node.op));
    }
    walk(plan_.steps, [&](const Step& step) {
      if (const auto* window = std::get_if<Window>(&step.kind))
        self_.window_nests[window->buffer] = add_window_nests(plan_, *window);
    });
    for (const Nest& nest : plan_.nests) self_.nests.push_back(lower(nest));
    divide_local_memory();
    cut_tiles(plan_.steps, self_.chip.vector_cores);
    self_.blocks = self_.choices.define(min(self_.blocks, self_.chip.vector_cores));
    self_.workspace = plan_.shared_bytes + plan_.private_bytes * self_.blocks;
  }

 private:
  NestSchedule lower(const Nest& nest) {
    NestSchedule result{Geometry(plan_, nest)};
    std::vector<Index> limits;
    for (const bool sweeps : {false, true}) {
      if (sweeps && !nest.reduced) break;
      assign_slots((sweeps ? result.swept : result.whole)
                       .emplace(lower_tile(plan_, nest, result.geometry, sweeps, limits)),
                   result.geometry);
    }
    for (const Index& limit : limits) {
      const ir::Requirement needed{less(limit, std::int64_t{1} << 31),
                                   "on the ascendc target, positions must fit 32 bits",
                                   {limit},
                                   {}};
      if (needed.holds == 0) throw UserError(needed.complaint);
      if (needed.holds != 1) self_.requirements.push_back(needed);
    }
    return result;
  }

  /// The elements in the smallest tile that spans the reduced axis.
  [[nodiscard]] Index whole_row(int index) const {
    const Geometry& geometry = self_.nests[index].geometry;
    const Index& length = plan_.nests[index].reduced->capacity;
    return geometry.reduces_last() ? round_up(length, geometry.grain) : length * geometry.grain;
  }

  /// Queues are double-buffered, unless a row that is revisited fits in local memory only with
  /// single buffers.
  void divide_local_memory() {
    const std::array options{allot(self_.nests, self_.chip, 2), allot(self_.nests, self_.chip, 1)};
    Index is_single = 0;
    for (int i = 0; i < count(self_.nests); ++i) {
      if (options[0].elements[i] == 0)
        throw UserError(
            text("{}: the ascendc target cannot express it: too many values are live at once for "
                 "local memory",
                 plan_.name));
      if (!revisits_rows(plan_.nests[i])) continue;
      is_single = max(is_single, less(options[0].elements[i], whole_row(i)) *
                                     less(whole_row(i), options[1].elements[i] + 1));
    }
    is_single = self_.choices.define(is_single);
    const auto chosen = [&](const auto& read) {
      return self_.choices.define(choose(is_single, read(options[1]), read(options[0])));
    };
    self_.buffers = 2 - is_single;
    for (size_t area = 0; area < self_.area_bytes.size(); ++area)
      self_.area_bytes[area] = chosen([&](const Allotment& one) { return one.area_bytes[area]; });
    for (int i = 0; i < count(self_.nests); ++i) {
      NestSchedule& nest = self_.nests[i];
      nest.elements = chosen([&](const Allotment& one) { return one.elements[i]; });
      nest.rows =
          chosen([&](const Allotment& one) { return rows_for(one.elements[i], nest.geometry); });
    }
  }

  /// Whether a nest among these steps has, as far as we can tell, a tile for every core.
  [[nodiscard]] bool fills_cores(const Steps& steps) const {
    bool fills = false;
    walk(steps, [&](const Step& step) {
      const auto* const run = std::get_if<Run>(&step.kind);
      if (run == nullptr || plan_.nests[run->nest].reduced) return;
      const Nest nest = plan_.nests[run->nest].at_capacity();
      fills |= provably_at_most(self_.chip.vector_cores * kLeastTile, nest.volume(nest.all_axes()));
    });
    return fills;
  }

  void cut_tiles(const Steps& steps, int cores) {
    const Overloaded cut{
        [&](const Run& run) { cut_nest(run.nest, cores); },
        [&](const Window& window) {
          for (const int nest : self_.window_nests.at(window.buffer)) cut_nest(nest, cores);
        },
        [&](const Loop& loop) {
          const bool is_shared = loop.parallel && cores > 1 &&
                                 (provably_at_most(cores, loop.trips) || !fills_cores(loop.body));
          if (is_shared) self_.shared_loops.insert(loop.counter);
          if (is_shared)
            self_.blocks = max(self_.blocks, bound_at_launch(loop.trips).value_or(cores));
          cut_tiles(loop.body, is_shared ? 1 : cores);
        },
        [&](const Branch& branch) {
          cut_tiles(branch.then, cores);
          cut_tiles(branch.otherwise, cores);
        },
        [](const auto&) {},
    };
    for (const Step& step : steps) std::visit(cut, step.kind);
  }

  /// Chooses a nest's tile: as large as possible, while leaving a tile for every core.
  void cut_nest(int index, int cores) {
    tiling::Choices& choices = self_.choices;
    NestSchedule& nest = self_.nests[index];
    const Geometry& geometry = nest.geometry;
    const std::optional<Axis>& reduced = plan_.nests[index].reduced;
    std::vector<Index> extents;
    for (const Axis& axis : geometry.box) {
      if (axis.bit() != geometry.reduced) extents.push_back(axis.capacity);
    }
    Index tiles = 1;
    for (const Axis& axis : geometry.loops) tiles = tiles * axis.capacity;
    const Index share = product(extents) / max(ceil_div(cores, max(tiles, 1)), 1);
    const auto cut = [&](const Index& room, const Index& least, std::int64_t grain) {
      const tiling::Box box =
          cut_box(choices, extents, choices.define(min(room, max(share, least))), grain);
      for (size_t i = 0; i < extents.size(); ++i)
        tiles = choices.define(tiles * ceil_div(extents[i], box.sizes[i]));
      nest.tile = box.sizes;
      return box.volume;
    };

    if (!reduced) {
      cut(nest.elements, kLeastTile, geometry.grain);
    } else if (geometry.reduces_last()) {
      const tiling::Box row =
          cut_box(choices, {&reduced->capacity, 1}, nest.elements, geometry.grain);
      cut(nest.elements / row.volume, kLeastTile / row.volume, 1);
      nest.tile.push_back(row.sizes[0]);
    } else {
      const Index length = max(reduced->capacity, 1);
      const Index fitting = choices.define(nest.elements / length);
      const Index is_kept =
          less(revisits_rows(plan_.nests[index]) ? geometry.grain : kSweptColumns, fitting + 1);
      const Index plane = cut(choose(is_kept, fitting, min(nest.elements, kSweptColumns)),
                              kLeastTile / length, geometry.grain);
      nest.tile.insert(nest.tile.begin(), choices.define(min(length, nest.elements / plane)));
    }
    if (cores > 1) self_.blocks = choices.define(max(self_.blocks, tiles));
    if (!reduced) return;
    nest.is_whole = less(reduced->capacity,
                         (geometry.reduces_last() ? nest.tile.back() : nest.tile.front()) + 1);
    // If rows are not revisited, the sweeping version is as good for any length, so emit only that
    // one.
    if (!nest.is_whole.constant() && !revisits_rows(plan_.nests[index])) nest.is_whole = 0;
    if (nest.is_whole == 0) nest.whole.reset();
    if (nest.is_whole == 1) nest.swept.reset();
  }

  Schedule& self_;
  Plan& plan_;
};

}  // namespace

Schedule::Schedule(const ir::Program& program, const ir::Layout& layout, const tiling::Chip& target)
    : chip(target), plan(plan_for(program, layout, target)) {
  if (chip.architecture < 2201)
    throw UserError(text("the ascendc target needs DataCopyPad, which the {} lacks", chip.name));
  Scheduler(*this).run();
}

}  // namespace tilewright::ascendc
