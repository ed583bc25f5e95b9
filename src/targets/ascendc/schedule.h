// A plan, cut into tiles for a chip's vector cores.
#pragma once

#include "targets/ascendc/tile_ops.h"
#include "tiling/boxes.h"
#include "tiling/chips.h"

namespace tilewright::ascendc {

struct NestSchedule {
  Geometry geometry;
  /// For a tile that spans the reduced axis, and for one that does not. Either may be absent.
  std::optional<TileProgram> whole = {};
  std::optional<TileProgram> swept = {};
  Index is_whole = 1;
  std::vector<Index> tile = {};  ///< Along each axis of the box.
  Index elements = {};           ///< That a slot holds.
  Index rows = {};               ///< That a small slot holds.
};

struct Schedule {
  /// Throws UserError for what the chip's calls cannot express.
  Schedule(const ir::Program& program, const ir::Layout& layout, const tiling::Chip& target);

  tiling::Chip chip;
  plan::Plan plan;
  std::vector<NestSchedule> nests;
  /// For each window, the nests that fill its copy with zeros, and then with its source.
  std::map<ir::BufferId, std::array<int, 2>> window_nests;
  /// The loops whose iterations the cores share. In any other, they share each nest.
  std::set<Symbol> shared_loops;
  std::vector<ir::Requirement> requirements;

  tiling::Choices choices;
  Index blocks = 1;
  Index workspace;
  Index buffers = 2;                ///< Of each queue.
  std::array<Index, 3> area_bytes;  ///< Of one buffer.
};

}  // namespace tilewright::ascendc
