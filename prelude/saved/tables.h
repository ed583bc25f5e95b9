// What a saved kernel tells the runtime that is linked into it. See src/saved.
//
// Some values depend on the call's dynamic sizes. The tables give such a value as an *expression*:
// a number that selects one of the formulas which `Saved::evaluate` computes.
#pragma once

#include "../cpu/launch.h"
#include "interface.h"

namespace tilewright::prelude {

/// An argument of the program. The caller passes those that are not constants.
struct SavedArgument {
  i64 offset;  ///< Of a constant's elements in `Saved::constants`. The others have -1.
  int rank;
  bool is_dynamic[10];
  int sizes[10];  ///< The expression for each axis of a constant or a result.
};

/// A condition on the sizes, which each call must meet. `holds` and `shown_values` are expressions.
struct SavedRequirement {
  int holds;
  const char* complaint;
  const char* shown[2];  ///< The names of up to two sizes for the message.
  int shown_values[2];
};

struct Saved {
  const char* name;
  const char* isa;
  void (*entry)(const Launch&);
  i64 (*evaluate)(int expression, const i64* sizes);
  const char* constants;
  const tilewright_parameter* parameters;
  int parameter_count;
  const SavedArgument* arguments;
  int argument_count;
  const SavedRequirement* requirements;
  int requirement_count;
  /// The expressions for the axes of each temporary. A -1 ends each, and a -2 ends them all.
  const int* shapes;
  const i64* kept_bytes;
  int kept_count;
  const char* const* fault_sites;
  int shared_bytes;   ///< An expression.
  int private_bytes;  ///< An expression.
  int warning_count;
};

extern const Saved kSaved;

// The functions of `tilewright_interface`.
namespace saved {
int check_cpu();
int describe(tilewright_tensor* tensors, int count);
int run(const tilewright_tensor* tensors, int count);
const char* error();
void release();
}  // namespace saved

}  // namespace tilewright::prelude
