// A team is the thread that called a kernel, its *leader*, and the helpers that wait for its jobs.
//
// Handing out a job costs a few writes to shared memory. Each member starts on its own share of the
// tasks, which keeps that data in its cache from one job to the next, and then takes from the ends
// of the others' shares. So nobody waits for a helper that the system has not let run.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "prelude/cpu/launch.h"

namespace tilewright::runtime {

class Team {
 public:
  static constexpr int kMostMembers = 256;

  struct Job {
    prelude::TaskRange range;
    const void* body;
    std::int64_t tasks;
    int members;  ///< How many take part.
    /// A member takes this fraction of what is left of a share at a time. Smaller pieces even out
    /// uneven tasks, and cost more to hand out.
    int pieces;
    std::int64_t longest_piece;  ///< In tasks.
  };

  /// `should_stop` is asked between pieces, and by the leader as it waits.
  explicit Team(bool (*should_stop)()) : should_stop_(should_stop) {}  // NOLINT(*-member-init)

  /// For the leader, which is member 0. Returns when every task is done.
  void run(const Job& job);
  /// For the leader. Makes the helpers return from `help`.
  void dismiss();
  /// For each helper. Works on jobs until the team is dismissed.
  void help(int member);

 private:
  /// Batches of tasks that nobody has taken yet. It fits in one atomic word.
  struct alignas(8) Remainder {
    std::uint32_t first;
    std::uint32_t last;
  };
  struct Share {
    alignas(64) Remainder remainder;
  };

  void work(int member);
  void announce(std::uint32_t state);
  std::uint32_t await_change(std::uint32_t state);
  void await_helpers();

  bool (*should_stop_)();
  /// Odd while a job is open. It goes up as each job opens and closes, until it is kDismissed.
  alignas(64) std::atomic<std::uint32_t> state_ = 0;
  Job job_{};
  std::int64_t batch_ = 1;                    ///< The tasks in a batch.
  alignas(64) std::atomic<int> working_ = 0;  ///< How many helpers may be reading the job.
  std::array<Share, kMostMembers> shares_;
};

}  // namespace tilewright::runtime
