// A plan, cut into tiles for a chip's cores.
#pragma once

#include "targets/ascendc/products.h"
#include "targets/ascendc/tile_ops.h"
#include "tiling/boxes.h"
#include "tiling/chips.h"

namespace tilewright::ascendc {

struct NestSchedule {
  Geometry geometry;
  /// The calls for a tile that spans the whole reduced axis, and for one that sweeps along it in
  /// steps. A version is absent if no launch can need it.
  std::optional<TileProgram> whole = {};
  std::optional<TileProgram> swept = {};
  /// 1 if a launch uses `whole`, and 0 if it uses `swept`.
  Index is_whole = 1;
  std::vector<Index> tile = {};  ///< Along each axis of the box.
  Index elements = {};           ///< How many elements a full-sized value has room for.
  Index rows = {};               ///< How many elements a value with one for each row has room for.
};

struct Schedule {
  /// Throws UserError for what the chip's calls cannot express.
  Schedule(const ir::Program& program, const ir::Layout& layout, const tiling::Chip& target);

  /// Whether cube cores take part. Each block is then a group of one with two vector cores.
  [[nodiscard]] bool is_mixed() const { return !products.objects.empty(); }

  tiling::Chip chip;
  plan::Plan plan;
  std::vector<NestSchedule> nests;
  WindowNests window_nests;
  std::map<int, Indexing> indexing;  ///< By nest.
  Products products;
  /// The loops whose iterations are divided among the cores. Elsewhere, the cores divide the tiles
  /// of each nest.
  std::set<Symbol> shared_loops;
  std::vector<ir::Requirement> requirements;

  tiling::Choices choices;
  Index blocks = 1;
  Index workspace;
  Index buffers = 2;                ///< The number of buffers in each queue.
  std::array<Index, 3> area_bytes;  ///< The size of one buffer, for each Area.
};

}  // namespace tilewright::ascendc
