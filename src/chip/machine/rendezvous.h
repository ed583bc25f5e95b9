#pragma once

#include <deque>

#include "chip/machine/core.h"

namespace tilewright::npu {

/// Decides which cores resume, at a moment when all are paused. Where the device would hang, it
/// reports the deadlock and resumes the cores anyway.
class Rendezvous {
 public:
  /// Takes the signals that a core has sent. Call it for each core that has paused or ended, before
  /// `release`.
  void collect_signals(Core& core);
  /// Returns the cores that resume. `has_newcomers` says that more blocks are about to start. They
  /// may still reach a barrier or send a signal, so no deadlock is reported.
  std::vector<Core*> release(std::span<Core* const> paused, bool has_newcomers);

 private:
  void release_stuck(std::span<Core* const> paused);

  std::map<Pause::SignalName, std::deque<EpochClock>> signals_;
  bool any_stopped_ = false;
};

}  // namespace tilewright::npu
