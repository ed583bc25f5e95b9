// A Plan is a program after fusion: nests, the control flow around them, and their memory.
#pragma once

#include <map>
#include <variant>

#include "compiler/ir/layout.h"
#include "compiler/plan/nest.h"

namespace tilewright::plan {

struct Storage {
  std::string name;
  DType dtype = DType::Float32;
  std::vector<Index> shape;
  std::vector<Index> strides;
  std::optional<ir::BufferId> base;  ///< Set if it is another name for that buffer's bytes.
  /// The parallel loop in which each thread has a copy of its own.
  std::optional<Symbol> private_to;
  /// Where it starts in the shared or the private workspace, in bytes. Arguments have none.
  std::optional<Index> workspace_offset{};
  std::optional<int> kept{};  ///< As in ir::Buffer. Such a buffer is not in the workspace.

  [[nodiscard]] Index address_of(const std::vector<Index>& position) const {
    return dot(position, strides);
  }
};

inline bool is_pitch(const Index& stride) {
  return as_symbol(stride).value_or(Symbol{}).kind == Symbol::Kind::Pitch;
}

/// How many columns a Pack handles at a time. It is a multiple of the width of every panel.
inline constexpr int kPackedColumns = 64;

/// A Scan, Sort, Gather, Scatter, Pack or Exchange, which runs once for each line. It never writes
/// what it reads. For a Pack, the line is the depth, and the last outer axis counts runs of
/// `kPackedColumns` columns. An Exchange has one line, which is the data that it sends.
struct LibraryCall {
  ir::Node node;
  std::vector<Axis> outer;
  Axis line;
  bool ordered = false;  ///< Lines may write the same place, so they must run in order.
  Access to;
  Access from;
  std::optional<Access> positions;
  Index indexed_stride;  ///< For a Pack, between the columns of `from`.
  Index limit;  ///< The length of the axis that is indexed or sorted, or the columns of a Pack.

  /// A guess at its work. `size` is &Axis::extent or &Axis::capacity.
  [[nodiscard]] Index cycles(Index Axis::* size) const;
};

/// A view that may overhang its source. At run time, `buffer` points into the source if the view
/// lies within it, and otherwise to a copy that is padded with zeros.
struct Window {
  struct Axis {
    Index extent;
    Index first;  ///< The source has the elements [first, last).
    Index last;
    Index stride;  ///< In the source.
  };
  ir::BufferId buffer = 0;
  Access source;
  std::vector<Axis> axes;
  Index points_at_source;
};

struct Step;
using Steps = std::vector<Step>;

struct Loop {
  Symbol counter;
  Index trips;
  Steps body;
  bool parallel = false;
};

struct Branch {
  Index condition;
  Steps then;
  Steps otherwise;
};

/// Runs `Plan::nests[nest]`.
struct Run {
  int nest = 0;
};

/// Runs `Plan::library_calls[library_call]`.
struct Invoke {
  int library_call = 0;
};

struct Step {
  std::variant<Run, Invoke, Window, ir::Read, ir::Warn, Loop, Branch> kind;
};

struct Plan {
  std::string name;
  ir::Layout layout;
  std::map<ir::BufferId, Storage> buffers;  ///< The arguments, and the other memory that is used.
  std::vector<Nest> nests;
  std::vector<LibraryCall> library_calls;
  Steps steps;
  Index shared_bytes;
  Index private_bytes;  ///< For each thread.

  [[nodiscard]] std::set<ir::BufferId> windows() const;
  /// Whether any step writes bytes that may be this buffer's.
  [[nodiscard]] bool writes(ir::BufferId buffer) const;
};

/// Visits every step in order, each before those inside it.
void walk(const Steps& steps, const std::function<void(const Step&)>& visit);

/// How freely a target can address memory.
enum class Addressing : std::uint8_t {
  /// Temporaries are row-major, and each operand of a product has one depth axis.
  Plain,
  /// A temporary keeps the order of axes that it is computed in, and a product's left operand may
  /// have several depth axes.
  Free,
};

/// Fuses an optimised program into as few nests as it can. Nests may be for any target.
Plan fuse(const ir::Program& program, const ir::Layout& layout,
          Addressing addressing = Addressing::Plain);

/// Drops unused buffers, and places those that are not arguments in the workspace. Buffers that
/// are never live together can share a place.
void assign_workspace(Plan& plan);

}  // namespace tilewright::plan
