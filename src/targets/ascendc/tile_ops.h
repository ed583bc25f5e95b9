// What a vector core does with one tile of a nest: calls that the chip has, on values in local
// memory.
#pragma once

#include <map>

#include "compiler/plan/plan.h"

namespace tilewright::ascendc {

using plan::Axis;
using plan::AxisSet;
using Id = int;

/// The number of 32-bit lanes in one repeat. Compare works on whole repeats, so the size of every
/// slot is a multiple of this.
constexpr std::int64_t kRepeatLanes = 64;
constexpr int kBlockBytes = 32;

/// How a nest's axes map to a tile. `box` has the axes that a tile spans. In local memory, a value
/// is a dense array over the box axes that it varies along, with the last box axis padded to whole
/// 32-byte blocks.
struct Geometry {
  /// The axes in `stepped` are kept out of the box.
  Geometry(const plan::Plan& plan, const plan::Nest& nest, AxisSet stepped = 0);

  [[nodiscard]] AxisSet all() const;
  [[nodiscard]] AxisSet last() const { return box.empty() ? 0 : box.back().bit(); }
  /// Whether the reduced axis is the last of the box. If there is one and it is not, it is the
  /// first.
  [[nodiscard]] bool reduces_last() const { return reduced != 0 && reduced == last(); }

  std::vector<Axis> loops;  ///< A tile is one element thick along these.
  std::vector<Axis> box;
  AxisSet reduced = 0;
  int grain = 8;  ///< The elements in a block of the narrowest dtype.
};

/// A tile's three buffers: that of the input queue, the scratch buffer, and that of the output
/// queue.
enum class Area : std::uint8_t { Loaded, Scratch, Stored };

/// A place in one of a tile's buffers. The tile's size may be known only at launch, so the byte
/// offset is `per_element * elements + per_row * rows`.
struct Slot {
  Area area = Area::Scratch;
  std::int64_t per_element = 0;
  std::int64_t per_row = 0;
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
    Update,  ///< As Call, but it updates its first argument and has no result.
    Copy,
    Broadcast,
    FirstOfRows,  ///< The first element of each row.
    Reduce,       ///< It may overwrite its argument.
  };

  Kind kind;
  DType dtype;
  AxisSet axes = 0;
  std::vector<Id> args = {};
  std::string text = {};
  std::string mode = {};
  bool is_mask = false;        ///< The result has one bit for each element.
  bool works_in_place = true;  ///< Its result may replace an argument of its width.
  /// The dtype that the call reinterprets its tensors as, if not their own.
  std::optional<DType> lanes = {};
  /// For a load or a store that is not contiguous in global memory. Each element then has a 32-byte
  /// block to itself in local memory.
  bool is_strided = false;
  /// For a load in which each element has a position of its own, so that the scalar unit fetches
  /// it.
  bool is_gathered = false;
  plan::Access access = {};
  std::optional<Scalar> constant = {};
  int line = 0;
  int section = 0;
  Slot slot = {};
  /// On the 950, the last op of the register run that this one is in. See register_runs.h.
  std::optional<Id> run_end = {};
  bool is_in_memory = true;  ///< False if it never leaves its run's registers.

  [[nodiscard]] bool is_scalar() const { return kind == Kind::Expression || kind == Kind::Fetch; }
};

/// The calls that process one tile. They are grouped in sections, each of which loads, computes and
/// then stores.
struct TileProgram {
  std::vector<TileOp> ops;
  /// For each section, whether it is repeated along the reduced axis.
  std::vector<bool> sweeps{false};
  std::array<Slot, 3> ends{};  ///< The end of the used part of each Area.

  /// The op that owns the memory of `id`. That is `id` itself, unless it is a view of another op.
  [[nodiscard]] Id holder(Id id) const {
    return ops[id].kind == TileOp::Kind::View ? holder(ops[id].args[0]) : id;
  }
};

/// Translates a nest into the calls for one tile. With `sweeps`, the tile moves along the reduced
/// axis in steps, and otherwise it spans that axis. Appends to `limits` the integers that the
/// launch must check to be below 2^31. Throws UserError, with the operation and its line, if the
/// chip's calls cannot express the nest.
TileProgram lower_tile(const plan::Plan& plan, const plan::Nest& nest, const Geometry& geometry,
                       bool sweeps, std::vector<Index>& limits);

/// Keeps only the ops in `order`, in that order, and renumbers their arguments to match.
void rearrange(TileProgram& program, const std::vector<Id>& order);
/// Drops what no store needs.
void remove_unused(TileProgram& program);
/// Gives each value a slot for as long as it lives.
void assign_slots(TileProgram& program, const Geometry& geometry);

/// Whether a tile's part of the tensor at `address` consists of contiguous rows. If not, it has to
/// be copied an element at a time.
bool has_contiguous_rows(const Geometry& geometry, const Index& address, AxisSet axes);

/// The dtype's name in Ascend C. Bool is uint8_t.
std::string type_name(DType dtype);

}  // namespace tilewright::ascendc
