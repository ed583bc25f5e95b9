// What operators' sources register as they are loaded.
#pragma once

#include <list>
#include <mutex>

#include "base/visibility.h"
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

/// The chip that an operator runs on: the one that the user chose, else one that the definition
/// names, preferring the default chip.
tiling::Chip chip_for(const Registration& registration);

/// A class made with BEGIN_TILING_DATA_DEF, translated to the plain struct that its kernel sees.
struct TilingStruct {
  /// The operator's type, with _KEY after it if the struct serves one tiling key.
  std::string owner;
  std::string name;
  /// The name and source of each struct, nested ones first.
  std::vector<std::pair<std::string, std::string>> definitions;
};

/// The operators of a program, or of one loaded folder. Each folder has its own Library, so two
/// folders can define operators of the same name.
class TW_FOR_BINDINGS Library {
 public:
  static Library& of_program();
  /// The library that registrations go to: the one that is being loaded, or else the program's.
  static Library& current();
  /// Builds the host sources through the cache, and loads them. The library is never unloaded,
  /// since objects that it has made may point into its code.
  static Library& load(const std::vector<Path>& sources, const toolchain::Words& flags);

  Registration& entry(std::string_view type);
  /// Returns null if no operator of this type is defined. Throws Failure if its definition is
  /// invalid.
  Operator* find(std::string_view type);
  [[nodiscard]] std::vector<std::string> types() const;

  std::list<Registration> registrations;
  std::vector<TilingStruct> tiling_structs;

 private:
  [[nodiscard]] std::vector<TilingStruct> structs_near(const Registration& own) const;

  std::optional<toolchain::Module> module_;
  std::mutex mutex_;
};

}  // namespace tilewright::ops
