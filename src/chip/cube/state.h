// What a core keeps for the cube unit between calls.
#pragma once

#include <deque>

#include "chip/cube/matrix.h"
#include "tilewright/npu/matmul.h"

namespace tilewright::npu {

struct MatmulObject {
  struct Input {
    AnyView view;
    bool is_set = false;
    bool is_transposed = false;
    /// A tensor in the unified buffer is copied when it is set, as one row.
    std::optional<Matrix> staged = {};
  };
  /// A tile that has been computed, and waits in L0C.
  struct Tile {
    Matrix sums;
    std::int64_t row;
    std::int64_t column;
    std::int64_t number;
    Site site;
    bool waits;
    bool is_taken = false;
    bool is_in_workspace = false;  ///< It then has no `sums`.
  };
  /// The answer to a request that did not wait, which a later WaitIterateAll takes. `clock` has the
  /// work that is done by then.
  struct Answer {
    Clock clock;
    Site site;
  };

  MatmulKind kind;
  Site opened;
  std::optional<CubeTiling> tiling = {};
  MatmulSettings settings = {};
  std::array<Input, 3> inputs = {};
  std::optional<Site> input_set = {};  ///< Where A or B was last set, if no request has followed.
  std::int64_t next_tile = 0;
  std::optional<Tile> tile = {};
  /// After Iterate<false>, the clock to wait for until each tile is in the workspace.
  std::vector<Clock> tiles_ahead = {};
  std::deque<Answer> answers = {};

  Input& input(MatmulInput which) { return inputs[static_cast<size_t>(which)]; }
};

/// What the cores of one group must agree on, in the served style.
struct Service {
  struct SharedCall {
    Site site;
    const char* matrix;  ///< Null for a call that computes nothing.
  };

  Site site;
  std::vector<SharedCall> shared_calls = {};
};

/// The bit by which an Mmad and a Fixpipe hand some of L0C to each other.
struct UnitBit {
  bool is_full = false;
  Clock clock{};
  Site site;
};

struct CubeState {
  std::deque<MatmulObject> matmuls;
  std::optional<Service> service;
  Range reserved;  ///< The system's workspace, if the kernel could reach it.
  /// The id of the object that Iterate has taken through some of its tiles but not all, or -1.
  int walker = -1;
  ShortFloats short_floats;
  Site short_floats_set;
  RangeMap<UnitBit> unit_bits;
  /// For each address in L0C where an Mmad started new sums, their number of rows and that call.
  std::map<std::int64_t, std::pair<std::int64_t, Site>> started_rows;
};

}  // namespace tilewright::npu
