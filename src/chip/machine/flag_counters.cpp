#include "chip/machine/flag_counters.h"

namespace tilewright::npu {
namespace {

constexpr int kIdsOfAMode = 16;
constexpr size_t kHighestCount = 15;

}  // namespace

int counter_for(int mode, int id) { return mode == 4 ? kIdsOfAMode + id : id; }

/// Who sets a flag and who receives it. Mode 0 joins all cores of the sender's kind, and mode 1
/// those of its kind in its group. Mode 2 goes between a cube core and all of its vector cores, and
/// mode 4 between a cube core and just one.
FlagCounters::Parties FlagCounters::parties_of(int sender, const SentFlag& flag) const {
  const Topology& all = device_.topology;
  const int group = all.group_of(sender);
  const auto only = [](int core) { return Range{core, core + 1}; };
  const Range cube = only(all.cube_of(group));
  const Range vectors{all.vector_of(group, 0), all.vector_of(group + 1, 0)};
  const bool is_cube = all.is_cube(sender);
  switch (flag.mode) {
    case 0: {
      const Range kind = is_cube ? Range{all.vectors(), all.cores()} : Range{0, all.vectors()};
      return {kind, kind, flag.id};
    }
    case 1: return is_cube ? Parties{cube, cube, flag.id} : Parties{vectors, vectors, flag.id};
    case 2: return is_cube ? Parties{cube, vectors, flag.id} : Parties{vectors, cube, flag.id};
    default:
      // A cube core tells its two vector cores apart by adding 16 to the id.
      if (is_cube) {
        return {cube, common(only(all.vector_of(group, flag.id / kIdsOfAMode)), vectors),
                counter_for(flag.mode, flag.id % kIdsOfAMode)};
      }
      return {only(sender), cube,
              counter_for(flag.mode, flag.id + kIdsOfAMode * (sender % all.vectors_in_group))};
  }
}

void FlagCounters::send(int sender, SentFlag flag) {
  const auto [senders, receivers, counter] = parties_of(sender, flag);
  auto& sent = unmatched_[{senders.first, flag.mode, flag.id}];
  sent[sender].push_back(std::move(flag));
  if (std::ssize(sent) < senders.last - senders.first) return;
  SentFlag merged = sent.begin()->second.front();
  for (auto own = sent.begin(); own != sent.end();) {
    merge_into(merged.known, own->second.front().known);
    own->second.pop_front();
    own = own->second.empty() ? sent.erase(own) : std::next(own);
  }
  for (std::int64_t receiver = receivers.first; receiver < receivers.last; ++receiver)
    raise(static_cast<int>(receiver), counter, merged);
}

void FlagCounters::raise(int receiver, int number, const SentFlag& flag) {
  Counter& counter = counters_[{receiver, number}];
  // This signal fits only if the one that came kHighestCount before it has been waited for. The
  // senders must know of that wait, or else on the device they could run ahead of it.
  if (const size_t earlier = counter.waits.size() + counter.raised.size();
      earlier >= kHighestCount) {
    const size_t needed = earlier - kHighestCount;
    if (needed >= counter.waits.size() || receiver >= count(flag.known) ||
        flag.known[receiver] <= counter.waits[needed]) {
      report(Rule::CrossCoreCounter, Level::Error, receiver, flag,
             text("CrossCoreSetFlag can raise core {}'s counter {} past {}", receiver, flag.id,
                  kHighestCount));
    }
  }
  counter.raised.push_back(flag);
}

std::optional<EpochClock> FlagCounters::take(const Core& waiting) {
  Counter& counter = counters_[{waiting.index, waiting.pause.counter}];
  if (counter.raised.empty()) return std::nullopt;
  counter.waits.push_back(waiting.epoch() + 1);
  EpochClock known = std::move(counter.raised.front().known);
  counter.raised.pop_front();
  return known;
}

void FlagCounters::report(Rule rule, Level level, int core, const SentFlag& flag,
                          std::string message) {
  if (!device_.options.reports(rule, level)) return;
  findings_.add({rule, level, location_of(flag.site), std::move(message), {}, {core}});
}

void FlagCounters::finish(Findings& findings) {
  const auto report_left = [this](int core, const std::deque<SentFlag>& flags) {
    if (flags.empty()) return;
    report(Rule::CrossCoreLeftOver, Level::Warning, core, flags.front(),
           text("nothing waits for this flag, with id {}", flags.front().id));
  };
  for (const auto& [place, counter] : counters_) report_left(place.first, counter.raised);
  for (const auto& [name, sent] : unmatched_) {
    for (const auto& [sender, flags] : sent) report_left(sender, flags);
  }
  for (const Finding& finding : findings_.all()) findings.add(finding);
}

}  // namespace tilewright::npu
