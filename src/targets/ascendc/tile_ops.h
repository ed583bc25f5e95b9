// What a vector core does with one tile of a nest: calls that the chip has, on values in local
// memory.
#pragma once

#include <map>

#include "compiler/plan/plan.h"

namespace tilewright::ascendc {

using plan::Axis;
using plan::AxisSet;
using Id = int;

/// The 32-bit lanes of one repeat. Compare works on whole ones, so every slot has room for them.
constexpr std::int64_t kRepeatLanes = 64;
constexpr int kBlockBytes = 32;

/// How a nest's axes are laid out. A value is a dense array over those axes of the box that it
/// varies along, and the box's last axis is padded to whole blocks.
struct Geometry {
  Geometry(const plan::Plan& plan, const plan::Nest& nest);

  [[nodiscard]] AxisSet all() const;
  [[nodiscard]] AxisSet last() const { return box.empty() ? 0 : box.back().bit(); }
  /// Otherwise a reduced axis is the box's first.
  [[nodiscard]] bool reduces_last() const { return reduced != 0 && reduced == last(); }

  std::vector<Axis> loops;  ///< A tile is one element thick along these.
  std::vector<Axis> box;
  AxisSet reduced = 0;
  int grain = 8;  ///< The elements in a block of the narrowest dtype.
};

enum class Area : std::uint8_t { Loaded, Scratch, Stored };

/// A place in one of a tile's buffers.
struct Slot {
  Area area = Area::Scratch;
  std::int64_t full = 0;   ///< The bytes before it, for each element of a tile.
  std::int64_t small = 0;  ///< And for each row.
  bool operator==(const Slot&) const = default;
};

struct TileOp {
  enum class Kind : std::uint8_t {
    Expression,  ///< A scalar, and `text` is its C++.
    Fetch,       ///< The one element of a tensor, as a scalar.
    View,        ///< The same bytes, as another dtype.
    Spare,       ///< Scratch space for the call that takes it.
    Load,
    Store,
    Call,    ///< text(result, args..., mode, count)
    Update,  ///< The same, on its first argument, and with no result of its own.
    Copy,
    Broadcast,
    Firsts,  ///< The first element of each row.
    Reduce,  ///< It may overwrite its argument.
  };

  Kind kind;
  DType dtype;
  AxisSet axes = 0;
  std::vector<Id> args = {};
  std::string text = {};
  std::string mode = {};
  bool is_mask = false;        ///< It has a bit for each element.
  bool works_in_place = true;  ///< Its result may replace an argument of its width.
  std::optional<DType> lanes =
      {};  ///< What the call takes its tensors for, if not their own dtype.
  /// Of a load or a store that is not contiguous: each element has a block to itself.
  bool is_spread = false;
  plan::Access access = {};
  std::optional<Scalar> constant = {};
  int line = 0;
  int section = 0;
  Slot slot = {};

  [[nodiscard]] bool is_scalar() const { return kind == Kind::Expression || kind == Kind::Fetch; }
};

/// One way to do a tile, in sections that each load, compute and store.
struct TileProgram {
  std::vector<TileOp> ops;
  /// For each section, whether it is repeated along the reduced axis.
  std::vector<bool> sweeps{false};
  std::array<Slot, 3> ends{};  ///< Of each area.
};

/// Throws UserError, with the operation and its line, for what the chip's calls cannot express.
/// Unless it `sweeps`, a tile spans the whole reduced axis. `limits` gets the integers that must be
/// below 2^31.
TileProgram lower_tile(const plan::Plan& plan, const plan::Nest& nest, const Geometry& geometry,
                       bool sweeps, std::vector<Index>& limits);

/// Drops what no store needs, and gives each value a slot for as long as it lives.
void assign_slots(TileProgram& program, const Geometry& geometry);

/// Whether a tile's part of a tensor is runs that one copy can move.
bool is_in_runs(const Geometry& geometry, const Index& address, AxisSet axes);

/// As a kernel spells it. A truth value is a byte.
std::string type_name(DType dtype);

}  // namespace tilewright::ascendc
