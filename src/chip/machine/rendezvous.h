#pragma once

#include <deque>

#include "chip/machine/core.h"

namespace tilewright::npu {

/// Decides, while every core is paused, which of them go on. Where the device would hang it
/// reports so, and lets them go on anyway.
class Rendezvous {
 public:
  /// For each core that has paused or ended, before `release`.
  void hear(Core& core);
  /// `has_newcomers` says that blocks are about to start, and may yet bring what is missing.
  std::vector<Core*> release(std::span<Core* const> paused, bool has_newcomers);

 private:
  void release_stuck(std::span<Core* const> paused);

  std::map<Pause::SignalName, std::deque<Knowledge>> signals_;
  bool any_stopped_ = false;
};

}  // namespace tilewright::npu
