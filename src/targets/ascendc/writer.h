// Writes a schedule as Ascend C source.
#pragma once

#include "base/text.h"
#include "targets/ascendc/schedule.h"

namespace tilewright::ascendc {

/// How an operator presents a program's arguments.
struct Interface {
  /// If `name` is empty, the operator is named after the program, with "Custom" appended.
  Interface(const ir::Program& program, const Schedule& schedule, std::string_view name);

  std::string type;
  std::string entry;
  /// An argument that is both read and written is in both lists.
  std::vector<ir::BufferId> inputs;
  std::vector<ir::BufferId> outputs;
  std::vector<std::string> names;  ///< Of each argument, as identifiers.
  /// The fields of the tiling data, each 64 bits.
  std::vector<Symbol> fields;
};

std::string tiling_struct(const Interface& interface);
/// The kernel's file. `tiling` is the text that declares its struct.
std::string kernel_source(const Schedule& schedule, const Interface& interface,
                          const std::string& tiling);

/// Whether the kernel's cores wait for each other.
bool calls_sync_all(const Schedule& schedule, const Interface& interface);

/// Writes the loop over one nest's tiles. `cores` and `core` are in scope.
void write_tiles(const Schedule& schedule, int index, Writer& out);
/// Writes the calls for one tile. Its position and its extents are in scope.
void write_tile(const Schedule& schedule, int index, Writer& out);
/// The variable that holds a tile's extent along an axis.
std::string extent_of(const Axis& axis);
/// The statement that declares a gather's or a scatter's position, and the condition for using it.
std::pair<std::string, std::string> read_position(const Schedule& schedule, int index);

/// The definitions in prelude/ascendc.h that `code` needs, directly or not.
std::string support_for(const std::string& code);

/// The contents of every file of an operator folder, by relative path. The operator takes
/// contiguous tensors.
std::map<std::string, std::string> operator_files(const ir::Program& program,
                                                  const Schedule& schedule,
                                                  const Interface& interface);

/// The buffers that a step reads, and those that it writes, with the steps inside it.
struct Accesses {
  void add(const plan::Nest& nest);
  void add(const Schedule& schedule, const plan::Step& step);
  std::set<ir::BufferId> read;
  std::set<ir::BufferId> written;
};

}  // namespace tilewright::ascendc
