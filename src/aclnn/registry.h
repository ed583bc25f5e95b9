// What operators' sources register as they are loaded.
#pragma once

#include <list>
#include <mutex>

#include "register/op_def_registry.h"
#include "register/tilingdata_base.h"
#include "tiling/chips.h"
#include "toolchain/module.h"

namespace tilewright::ops {

class Operator;

/// Where a definition is, and how its kernel is to be built.
struct Origin {
  Path file;
  std::string chip;  ///< Empty unless one was chosen.
  toolchain::Words flags;
};

struct Registration {
  std::string type;
  std::optional<::ops::OpDef> definition = {};
  Origin origin = {};
  Callbacks callbacks = {};
  std::shared_ptr<Operator> made = {};
};

/// The one that was chosen, else one that the definition names, the default chip first.
tiling::Chip chip_for(const Registration& registration);

/// A class of tiling data, as the plain struct that a kernel is to see.
struct TilingStruct {
  std::string owner;  ///< As it was registered.
  std::string name;
  std::vector<std::pair<std::string, std::string>> definitions;  ///< By name, nested ones first.
};

/// The operators of a program, or of one folder. So two folders can hold operators of one name.
class Library {
 public:
  static Library& of_program();
  /// The one that registrations go to.
  static Library& current();
  /// Builds the host sources through the cache. The result is never unloaded, since what it makes
  /// may point into its code.
  static Library& load(const std::vector<Path>& sources, const toolchain::Words& flags);

  Registration& entry(std::string_view type);
  /// Null if no definition has this type. Throws Failure if that definition is unsound.
  Operator* find(std::string_view type);
  [[nodiscard]] std::vector<std::string> types() const;

  std::list<Registration> registrations;
  std::vector<TilingStruct> tiling_structs;

 private:
  std::optional<toolchain::Module> module_;
  std::mutex mutex_;
};

}  // namespace tilewright::ops
