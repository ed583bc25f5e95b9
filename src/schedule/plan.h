// A Plan is a program after fusion: nests, the control flow around them, and their memory.
#pragma once

#include <map>
#include <variant>

#include "ir/layout.h"
#include "schedule/nest.h"

namespace tilewright::schedule {

struct Storage {
  std::string name;
  DType dtype = DType::Float32;
  std::vector<Index> shape;
  std::vector<Index> strides;
  /// Where it starts in the workspace, in bytes. Arguments have none.
  std::optional<Index> workspace_offset;

  [[nodiscard]] Index address_of(const std::vector<Index>& position) const;
};

struct Step;
using Steps = std::vector<Step>;

struct Loop {
  Symbol counter;
  Index trips;
  Steps body;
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

struct Step {
  std::variant<Run, ir::Read, Loop, Branch> kind;
};

struct Plan {
  std::string name;
  ir::Layout layout;
  std::map<ir::BufferId, Storage> buffers;  ///< The arguments, and the other memory that is used.
  std::vector<Nest> nests;
  Steps steps;
  Index workspace_bytes;
};

/// Visits every step in order, each before those inside it.
void walk(const Steps& steps, const std::function<void(const Step&)>& visit);

/// Fuses an optimised program into as few nests as it can. Nests may be for any target.
Plan fuse(const ir::Program& program, const ir::Layout& layout);

/// Drops unused buffers, and places those that are not arguments in the workspace. Buffers that
/// are never live together can share a place.
void assign_workspace(Plan& plan);

}  // namespace tilewright::schedule
