#pragma once

#include <deque>

#include "chip/machine/flag_counters.h"

namespace tilewright::npu {

/// Decides which cores resume, at a moment when all are paused. Where the device would hang, it
/// reports the deadlock and resumes the cores anyway.
class Rendezvous {
 public:
  explicit Rendezvous(const Device& device) : flags_(device) {}

  /// Takes the signals that a core has sent. Call it for each core that has paused or ended, before
  /// `release`.
  void collect_signals(Core& core);
  /// Returns the cores that resume. `has_newcomers` says that more blocks are about to start. They
  /// may still reach a barrier or send a signal, so no deadlock is reported.
  std::vector<Core*> release(std::span<Core* const> paused, bool has_newcomers);
  /// Call it once every core has ended.
  void finish(Findings& findings);

 private:
  void release_stuck(std::span<Core* const> paused);

  std::map<Pause::SignalName, std::deque<EpochClock>> signals_;
  FlagCounters flags_;
  bool any_stopped_ = false;
  bool any_stuck_ = false;
};

}  // namespace tilewright::npu
