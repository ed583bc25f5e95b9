#pragma once

#include "base/dump.h"
#include "runtime/constants.h"
#include "runtime/host.h"
#include "targets/common/call.h"
#include "targets/cpu/schedule.h"
#include "toolchain/source.h"

namespace tilewright::cpu {

/// A program, taken as far as it goes without the host compiler.
struct Scheduled {
  Scheduled(const ir::Program& program, const Call& call,
            runtime::Host machine = runtime::detect_host());

  /// A guess at the work. A plan with loops, branches or library calls has none.
  [[nodiscard]] std::optional<Index> cycles() const;
  [[nodiscard]] toolchain::Source source(const Call& call) const;

  Dump dump;
  runtime::Host host;
  Plan plan;
  std::vector<Schedule> schedules;
  std::vector<runtime::KeptBuffer> kept;
};

}  // namespace tilewright::cpu
