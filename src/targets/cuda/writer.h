#pragma once

#include "base/text.h"
#include "targets/cuda/schedule.h"

namespace tilewright::cuda {

struct Source {
  /// A file that includes the prelude. Its entry point takes a `prelude::GridLaunch`.
  std::string text;
  /// How many barriers each block needs. With any, the blocks must all be resident.
  int barriers = 0;
  // As in the Plan, but with the scratch for library calls.
  Index shared_bytes;
  Index private_bytes;
};

/// The lengths of the arrays in the kernel's GridLaunch, and the alignment of its pointers.
struct CudaInterface {
  int arguments = 0;
  int sizes = 0;
  int symbols = 0;
  bool aligned = false;  ///< Whether every pointer is aligned for the widest access.
};

/// Writes the whole plan as one kernel, with barriers between its steps.
Source write_source(const Plan& plan, std::span<const Schedule> schedules,
                    const CudaInterface& interface);

/// `team` names the blocks that share the nest.
void write_nest_body(const Plan& plan, const Schedule& schedule, const std::string& team,
                     Writer& out);

}  // namespace tilewright::cuda
