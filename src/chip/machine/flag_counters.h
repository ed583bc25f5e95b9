// The counters behind CrossCoreSetFlag and CrossCoreWaitFlag.
#pragma once

#include <deque>

#include "chip/machine/core.h"

namespace tilewright::npu {

/// The number of a core's counter. Mode 4 has counters of its own, after those of the other modes.
int counter_for(int mode, int id);

/// A flag's mode gives it some senders and some receivers. Once each sender has set the flag, the
/// counter of each receiver rises by one, and a wait lowers it again.
class FlagCounters {
 public:
  explicit FlagCounters(const Device& device) : device_(device) {}

  void send(int sender, SentFlag flag);
  /// Lowers the counter that a core waits for, and gives what its senders knew. Gives nothing if
  /// the counter is at zero.
  std::optional<EpochClock> take(const Core& waiting);
  /// Adds to `findings` the overflows of counters, and the flags that nothing has waited for.
  void finish(Findings& findings);

 private:
  struct Parties {
    Range senders;
    Range receivers;
    int counter;
  };
  struct Counter {
    std::deque<SentFlag> raised;
    /// For each wait so far, the epoch of the receiver that began with it.
    std::vector<int> waits;
  };

  [[nodiscard]] Parties parties_of(int sender, const SentFlag& flag) const;
  void raise(int receiver, int number, const SentFlag& flag);
  void report(Rule rule, Level level, int core, const SentFlag& flag, std::string message);

  const Device& device_;
  /// Flags that wait for their other senders: by first sender, mode and id, and then by sender.
  std::map<std::tuple<std::int64_t, int, int>, std::map<int, std::deque<SentFlag>>> unmatched_;
  std::map<std::pair<int, int>, Counter> counters_;  ///< By core and number.
  Findings findings_;
};

}  // namespace tilewright::npu
