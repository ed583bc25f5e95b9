#include "chip/machine/rendezvous.h"

namespace tilewright::npu {
namespace {

using Reason = Pause::Reason;

// A core that keeps rereading global memory is taken to be polling. The launch counts as hung once
// every polling core, and all of them together, have made this many such reads.
constexpr std::int64_t kMostPollsOfEach = 1 << 16;
constexpr std::int64_t kMostPollsOfAll = 1 << 24;

/// Starts a new epoch on each core. Its clock is the maximum of `known` and of all these cores'
/// clocks, which orders everything that they did before against everything that they do after.
void synchronise(std::span<Core* const> cores, EpochClock known = {}) {
  for (const Core* core : cores) merge_into(known, core->epoch_clock());
  const auto shared = std::make_shared<const EpochClock>(std::move(known));
  for (Core* core : cores) core->epochs.push_back(shared);
}

bool polls_for_ever(std::span<Core* const> polling) {
  std::int64_t total = 0;
  for (const Core* core : polling) {
    if (core->idle_reads < kMostPollsOfEach) return false;
    total += core->idle_reads;
  }
  return total >= kMostPollsOfAll;
}

}  // namespace

void Rendezvous::collect_signals(Core& core) {
  any_stopped_ |= core.pause.reason == Reason::Stopped;
  for (auto& [name, known] : std::exchange(core.signals, {})) {
    signals_[name].push_back(std::move(known));
  }
  for (SentFlag& flag : std::exchange(core.flags, {})) flags_.send(core.index, std::move(flag));
}

void Rendezvous::finish(Findings& findings) {
  // After a core has stopped or hung, flags that are left over only follow from that.
  if (!any_stopped_ && !any_stuck_) flags_.finish(findings);
}

std::vector<Core*> Rendezvous::release(std::span<Core* const> paused, bool has_newcomers) {
  std::vector<Core*> released;
  std::vector<Core*> polling;
  std::map<int, std::vector<Core*>> barriers;
  for (Core* const& core : paused) {
    if (core->pause.reason == Reason::Polling) {
      polling.push_back(core);
    } else if (core->pause.reason == Reason::Barrier) {
      std::vector<Core*>& arrived = barriers[core->pause.cores];
      arrived.push_back(core);
      if (count(arrived) < core->pause.cores) continue;
      synchronise(arrived);
      released.insert(released.end(), arrived.begin(), arrived.end());
      arrived.clear();
    } else if (core->pause.reason == Reason::Flag) {
      if (auto known = flags_.take(*core)) {
        // The flag may answer one of this core's own. Then the work that came before that is done.
        if (core->index < count(*known))
          core->clocks.wait(Pipe::S, core->deliveries.published_in((*known)[core->index]));
        synchronise({&core, 1}, *std::move(known));
        released.push_back(core);
      }
    } else if (auto& sent = signals_[core->pause.signal]; !sent.empty()) {
      synchronise({&core, 1}, std::move(sent.front()));
      sent.pop_front();
      released.push_back(core);
    }
  }
  if (released.empty() && !has_newcomers) {
    if (polling.empty()) {
      release_stuck(paused);
      return {paused.begin(), paused.end()};
    }
    for (Core* core : polls_for_ever(polling) ? polling : std::vector<Core*>()) {
      core->error(Rule::Barrier, "{} keeps reading global memory that no core is going to change",
                  core->call.name);
      core->pause.reason = Reason::Stopped;
    }
  }
  released.insert(released.end(), polling.begin(), polling.end());
  return released;
}

void Rendezvous::release_stuck(std::span<Core* const> paused) {
  const auto at_barrier = [](const Core* core) { return core->pause.reason == Reason::Barrier; };
  const auto arrived = std::ranges::count_if(paused, at_barrier);
  // A core that was stopped by an error might have reached the barrier or sent the signal. That
  // error has been reported, so add no more.
  for (Core* core : any_stopped_ ? std::span<Core* const>() : paused) {
    if (at_barrier(core)) {
      core->error(Rule::Barrier, "{} waits for {} cores, and only {} can reach it", core->call.name,
                  core->pause.cores, arrived);
    } else if (core->pause.reason == Reason::Flag) {
      core->error(Rule::CrossCoreWait, "{} waits for a flag that not all of its senders set",
                  core->call.name);
    } else {
      core->error(Rule::Barrier, "{} waits for a signal that no core sends", core->call.name);
    }
  }
  any_stuck_ |= !paused.empty();
  synchronise(paused);
}

}  // namespace tilewright::npu
