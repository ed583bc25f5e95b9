#include "targets/ascendc/schedule.h"

#include <algorithm>

#include "base/check.h"
#include "compiler/passes/passes.h"
#include "targets/ascendc/register_runs.h"
#include "tiling/tiling.h"

namespace tilewright::ascendc {
namespace {

using namespace plan;
using tiling::round_up;

/// Bytes of local memory to leave unallocated, since Select and the high-level functions borrow
/// them.
constexpr std::int64_t kLeftFree = 8 << 10;
/// The bytes at the top of local memory that the Matmul API keeps for its messages to the cube
/// core.
constexpr std::int64_t kKeptForRequests = 128;
/// A narrower tile of a product would spend its time on loading the left operand.
constexpr std::int64_t kLeastProductColumns = 64;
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
Allotment allot(const Schedule& schedule, int buffers) {
  const std::vector<NestSchedule>& nests = schedule.nests;
  const std::int64_t budget =
      schedule.chip.local_bytes - kLeftFree - (schedule.is_mixed() ? kKeptForRequests : 0);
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
    PlanEditor editor(plan_);
    share_long_rows(editor, self_.chip.vector_cores);
    self_.indexing = lower_indexing(editor);
    self_.products = prepare_products(editor);
    plan_.private_bytes = 0;
    assign_workspace(plan_);
    place_sums(editor, self_.products, self_.choices);
    self_.window_nests = add_window_nests(editor);
    require_32_bits(self_.products.limits, "a product's depth and its operands' strides");

    lower_nests();
    divide_local_memory();
    cut_tiles(plan_.steps, self_.chip.vector_cores);
    const int cores_in_block = self_.is_mixed() ? 2 : 1;
    self_.blocks =
        self_.choices.define(min(self_.blocks, self_.chip.vector_cores / cores_in_block));
    self_.workspace = plan_.shared_bytes + plan_.private_bytes * self_.blocks * cores_in_block;
  }

 private:
  /// Gives each nest its geometry, and turns it into the chip's calls. The second step is skipped
  /// for a nest that a rewrite has replaced, and for one whose output the cube writes directly.
  void lower_nests() {
    std::map<int, AxisSet> stepped;
    walk(plan_.steps, [&](const Step& step) {
      if (const auto* run = std::get_if<Run>(&step.kind)) stepped[run->nest] = 0;
    });
    for (const auto& [buffer, nests] : self_.window_nests)
      stepped[nests[0]] = stepped[nests[1]] = 0;
    for (const auto& [index, indexing] : self_.indexing) stepped[index] = indexing.stepped;
    for (const auto& [index, tiles] : self_.products.of_nest) {
      const Nest& nest = plan_.nests[index];
      stepped[index] = nest.outer_axes() & ~nest.outer.back().bit() & ~nest.outer.end()[-2].bit();
      for (const ProductRequest& request : tiles.requests) {
        if (request.zeros) stepped[*request.zeros] = stepped[index];
      }
    }
    for (int index = 0; index < count(plan_.nests); ++index) {
      const auto product = self_.products.of_nest.find(index);
      const bool is_run = stepped.contains(index);
      NestSchedule& nest = self_.nests.emplace_back(
          NestSchedule{Geometry(plan_, plan_.nests[index], stepped[index])});
      if (is_run && (product == self_.products.of_nest.end() || !product->second.is_direct))
        lower(plan_.nests[index], nest);
    }
  }

  void lower(const Nest& nest, NestSchedule& result) {
    std::vector<Index> limits;
    for (const bool sweeps : {false, true}) {
      if (sweeps && !nest.reduced) break;
      TileProgram& program = (sweeps ? result.swept : result.whole)
                                 .emplace(lower_tile(plan_, nest, result.geometry, sweeps, limits));
      remove_unused(program);
      if (self_.chip.is_register_based()) form_register_runs(program);
      assign_slots(program, result.geometry);
    }
    require_32_bits(limits, "positions");
  }

  void require_32_bits(const std::vector<Index>& limits, std::string_view what) {
    for (const Index& limit : std::set(limits.begin(), limits.end())) {
      const ir::Requirement needed{less(limit, std::int64_t{1} << 31),
                                   text("on the ascendc target, {} must fit 32 bits", what),
                                   {limit},
                                   {}};
      if (needed.holds == 0) throw UserError(needed.complaint);
      if (needed.holds != 1) self_.requirements.push_back(needed);
    }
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
    const std::array options{allot(self_, 2), allot(self_, 1)};
    Index is_single = 0;
    for (int i = 0; i < count(self_.nests); ++i) {
      if (options[0].elements[i] == 0)
        throw UserError(
            text("{}: the ascendc target cannot express it: too many values are live at once for "
                 "local memory",
                 plan_.name));
      if (!self_.nests[i].whole || !revisits_rows(plan_.nests[i])) continue;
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
      // Where there are products, they are the work that counts.
      if (self_.is_mixed() && nest.products.empty()) return;
      const std::int64_t tile =
          self_.is_mixed() ? kProductRows * kLeastProductColumns / 2 : kLeastTile;
      fills |= provably_at_most(self_.chip.vector_cores * tile, nest.volume(nest.all_axes()));
    });
    return fills;
  }

  void cut_tiles(const Steps& steps, int cores) {
    const Overloaded cut{
        [&](const Run& run) {
          plan_.nests[run.nest].products.empty() ? cut_nest(run.nest, cores)
                                                 : cut_products(run.nest, cores);
        },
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

  /// Narrows the products' tile until each cube core has one, and cuts it again for local memory.
  void cut_products(int index, int cores) {
    tiling::Choices& choices = self_.choices;
    ProductTiles& tiles = self_.products.of_nest.at(index);
    const Geometry& geometry = self_.nests[index].geometry;
    const Index& rows = geometry.box[0].capacity;
    const Index& columns = geometry.box[1].capacity;
    const Index bands =
        choices.define(product(capacities_of(geometry.loops)) * ceil_div(rows, kProductRows));
    const Index across = ceil_div(std::max(cores / 2, 1), max(bands, 1));
    tiles.columns = choices.define(
        min(max(round_up(ceil_div(columns, across), 32), kLeastProductColumns), kProductColumns));
    if (cores > 1)
      self_.blocks = choices.define(max(self_.blocks, bands * ceil_div(columns, tiles.columns)));
    const std::array extents{min(rows, kProductRows), min(columns, tiles.columns)};
    const auto cut = [&](NestSchedule& nest) {
      nest.tile = cut_box(choices, extents, nest.elements, nest.geometry.grain).sizes;
    };
    cut(self_.nests[index]);
    for (const ProductRequest& request : tiles.requests) {
      if (request.zeros) cut(self_.nests[*request.zeros]);
    }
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
    const auto cut = [&](const Index& room, const Index& least, std::int64_t grain) {
      const Index sharers = max(ceil_div(cores, max(tiles, 1)), 1);
      const Index share = round_up(ceil_div(product(extents), sharers), grain);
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
    : chip(target),
      plan(fuse(passes::optimise_unsplit(passes::drop_warnings(program), layout), layout)) {
  refuse_exchanges(program, "the ascendc target");
  if (chip.architecture < 2201)
    throw UserError(text("the ascendc target needs DataCopyPad, which the {} lacks", chip.name));
  Scheduler(*this).run();
}

}  // namespace tilewright::ascendc
