#include "runtime/team.h"

#include <strings.h>

#include <algorithm>
#include <chrono>
#include <thread>

#include "runtime/settings.h"
#include "tiling/tiling.h"

namespace tilewright::runtime {
namespace {

using namespace std::chrono_literals;

/// The state that sends the helpers away. The count of jobs wraps before it gets this far, and it
/// is even, so it does not look like an open job.
constexpr std::uint32_t kDismissed = 1U << 31;

/// Spins until `is_over` returns true, and then returns true. Returns false if the time runs out
/// first, or almost at once if OMP_WAIT_POLICY is passive.
bool spin_until(const auto& is_over, std::chrono::microseconds patience) {
  static const bool may_spin = strcasecmp(setting("OMP_WAIT_POLICY").c_str(), "passive") != 0;
  constexpr int kSpinsBetweenClocks = 64;
  std::chrono::steady_clock::time_point deadline;
  for (int spins = 1; !is_over(); ++spins) {
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
    if (spins % kSpinsBetweenClocks != 0) continue;
    const auto now = std::chrono::steady_clock::now();
    if (spins == kSpinsBetweenClocks) deadline = now + patience;
    if (!may_spin || now > deadline) return false;
  }
  return true;
}

}  // namespace

void Team::run(const Job& job) {
  job_ = job;
  // Shares are counted in 32 bits, so a job with more tasks than that allows is counted in batches.
  batch_ = job.tasks / kDismissed + 1;
  for (int member = 0; member < job.members; ++member) {
    const auto [first, last] = tiling::share_of((job.tasks - 1) / batch_ + 1, job.members, member);
    shares_[member].remainder = {static_cast<std::uint32_t>(first),
                                 static_cast<std::uint32_t>(last)};
  }
  const std::uint32_t open = state_.load(std::memory_order_relaxed) + 1;
  announce(open);
  work(0);
  state_ = (open + 1) % kDismissed;
  await_helpers();
}

void Team::dismiss() { announce(kDismissed); }

void Team::help(int member) {
  for (std::uint32_t state = 0; (state = await_change(state)) != kDismissed;) {
    if (state % 2 == 0) continue;
    // The leader closes a job and then reads the count. So either it sees this helper and waits,
    // or this helper sees that the job has closed.
    ++working_;
    if (state_ == state && member < job_.members) work(member);
    --working_;
  }
}

/// Takes pieces from the front of this member's own share, and then from the backs of the others'.
void Team::work(int member) {
  const std::int64_t longest = std::max<std::int64_t>(job_.longest_piece / batch_, 1);
  for (int turn = 0; turn < job_.members; ++turn) {
    const std::atomic_ref share(shares_[(member + turn) % job_.members].remainder);
    for (Remainder left = share.load(); left.first < left.last && !should_stop_();) {
      const auto size = static_cast<std::uint32_t>(
          std::clamp<std::int64_t>((left.last - left.first) / job_.pieces, 1, longest));
      const std::uint32_t first = turn == 0 ? left.first : left.last - size;
      const Remainder rest =
          turn == 0 ? Remainder{first + size, left.last} : Remainder{left.first, first};
      if (!share.compare_exchange_weak(left, rest)) continue;
      job_.range(job_.body, first * batch_, std::min((first + size) * batch_, job_.tasks));
      left = share.load();
    }
  }
}

void Team::announce(std::uint32_t state) {
  state_ = state;
  state_.notify_all();
}

std::uint32_t Team::await_change(std::uint32_t state) {
  if (!spin_until([&] { return state_ != state; }, 2ms)) state_.wait(state);
  return state_;
}

void Team::await_helpers() {
  if (spin_until([&] { return working_ == 0; }, 100us)) return;
  const auto start = std::chrono::steady_clock::now();
  while (working_ > 0) {
    should_stop_();  // Only the leader can notice an interrupt, and tell the helpers of it.
    // Sleeping would add noticeably to a short wait, so only yield at first.
    if (std::chrono::steady_clock::now() - start < 10ms) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(100us);
    }
  }
}

}  // namespace tilewright::runtime
