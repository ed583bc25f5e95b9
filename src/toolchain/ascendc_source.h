// Makes preprocessed Ascend C into C++ that a host compiler takes. Every line keeps its number.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

namespace tilewright::toolchain {

/// A function declared __global__.
struct KernelEntry {
  std::string name;  ///< With its namespaces.
  /// For a template, whether each of its parameters is a type.
  std::vector<bool> template_parameters;
  std::string parameters;
  bool clashes = false;  ///< The C library has a function of this name.
};

struct AscendcSource {
  std::string text;
  std::vector<KernelEntry> entries;
  std::set<std::string> structs;  ///< Defined outside the standard library.
  /// What the template key's macros have declared, with its namespaces.
  std::map<std::string, std::string> key_names;
};

/// Turns `<<<>>>` into a call, and gives C++ linkage to an entry that is named like a function of
/// the C library, which it then merely overloads.
AscendcSource rewrite_ascendc(std::string_view preprocessed);

}  // namespace tilewright::toolchain
