// Rewrites preprocessed Ascend C into C++ that a host compiler accepts. Every line keeps its
// number.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/visibility.h"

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
  /// The qualified name of each `tilewright_key_*` symbol that the ASCENDC_TPL macros declared, by
  /// its plain name.
  std::map<std::string, std::string> key_names;
};

/// Turns `<<<>>>` into a call. Also gives C++ linkage to an entry that has the name of a C library
/// function, such as `sqrt`, so that it overloads that function and does not clash with it.
/// A qualifier that gives a kernel's type, such as `__mix__(1, 2)`, becomes a call. Last, it
/// applies the rewrites of yielding.h, for names that clash with ours, and of watching.h.
TW_FOR_BINDINGS AscendcSource rewrite_ascendc(std::string_view preprocessed);

}  // namespace tilewright::toolchain
