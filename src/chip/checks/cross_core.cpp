#include "chip/checks/cross_core.h"

#include <set>

namespace tilewright::npu {
namespace {

using Kind = GlobalAccess::Kind;

/// Each access is compared with at most this many overlapping accesses of a kind, which bounds the
/// time when very many share the same bytes.
constexpr std::ptrdiff_t kMostPartners = 256;

/// Finds conflicting accesses by different cores, in one pass over all accesses in address order.
class RaceFinder {
 public:
  RaceFinder(const Device& device, std::span<const Outcome> cores, Findings& findings)
      : device_(device), cores_(cores), findings_(findings) {}

  void run() {
    compare_overlapping(contested_accesses());
    for (auto& [reader, early] : early_reads_) {
      const auto fate = cores_[std::get<0>(reader)].journal.fate_of(std::move(early.bytes));
      if (fate == Journal::Fate::Dropped) continue;
      report_early_read(*early.read, *early.write,
                        fate == Journal::Fate::Output ? Level::Error : Level::Warning);
    }
  }

 private:
  using Accesses = std::vector<const GlobalAccess*>;
  /// The bytes that one core's copy, at one source line, loaded while another core could be writing
  /// them. They are reported only if they reach an output.
  struct EarlyRead {
    const GlobalAccess* read;
    const GlobalAccess* write;
    std::vector<Journal::Suspect> bytes = {};
  };

  /// All accesses to the allocations that some core wrote, sorted by address.
  Accesses contested_accesses() {
    std::set<int> written;
    for (const Outcome& core : cores_) {
      for (const GlobalAccess& access : core.accesses) {
        if (access.kind == Kind::Read) continue;
        written.insert(allocation_at(access.range.first));
        if (access.keeps_extremes)
          extremes_.emplace(access.core, allocation_at(access.range.first));
      }
    }
    Accesses accesses;
    std::map<int, Accesses> scattered;  // By allocation.
    for (const Outcome& core : cores_) {
      for (const GlobalAccess& access : core.accesses) {
        const int allocation = allocation_at(access.range.first);
        if (!written.contains(allocation)) continue;
        (access.parts != nullptr ? scattered[allocation] : accesses).push_back(&access);
        for (int row = 1; row < access.rows.count; ++row) {
          parts_.emplace_back(access).range = access.rows.at(access.range, row);
          accesses.push_back(&parts_.back());
        }
      }
    }
    for (const auto& [allocation, some] : scattered)
      add_contested_parts(allocation, some, accesses);
    std::ranges::stable_sort(accesses, {}, [](const auto* access) { return access->range.first; });
    return accesses;
  }

  /// Adds to `accesses` those parts of the threads' accesses to one allocation that may be in a
  /// race. There can be millions of parts, which is too many to sort, so two filters come first. An
  /// access is kept only if another core makes one of a conflicting kind that is not ordered with
  /// it. Of its parts, only those are kept whose bytes are used more than once.
  void add_contested_parts(int allocation, const Accesses& scattered, Accesses& accesses) {
    // Accesses of one core and kind, with the same `since` and `until`, are all ordered alike with
    // other cores. So one of them can stand for the group.
    std::map<Kind, std::map<std::tuple<int, int, int>, const GlobalAccess*>> groups;
    for (const Accesses* some : {&scattered, &std::as_const(accesses)}) {
      for (const GlobalAccess* access : *some) {
        if (allocation_at(access->range.first) == allocation)
          groups[access->kind][{access->core, access->since, access->until}] = access;
      }
    }
    const auto has_rival = [&](const GlobalAccess* access) {
      return std::ranges::any_of(groups, [&](const auto& group) {
        return !can_share(group.first, access->kind) &&
               std::ranges::any_of(group.second, [&](const auto& other) {
                 return other.second->core != access->core && !are_apart(*access, *other.second);
               });
      });
    };
    Accesses doubtful;
    std::ranges::copy_if(scattered, std::back_inserter(doubtful), has_rival);
    if (doubtful.empty()) return;

    // Two words for each line of 64 bytes, with a bit for each byte: whether it is used at all, and
    // whether it is used more than once.
    const Mapping lines((device_.launch.allocations[allocation].bytes / 64 + 1) * 2 *
                        sizeof(std::uint64_t));
    const auto uses = [&](Range range, bool adds) {
      bool is_shared = false;
      for (std::int64_t start = range.first & -64; start < range.last; start += 64) {
        const Range part = common(range, {start, start + 64});
        const std::uint64_t bytes = low_bits(part.last - part.first) << (part.first - start);
        auto* const line =
            reinterpret_cast<std::uint64_t*>(lines.data()) + offset_at(start) / 64 * 2;
        if (adds) line[1] |= std::exchange(line[0], line[0] | bytes) & bytes;
        is_shared |= (line[1] & bytes) != 0;
      }
      return is_shared;
    };
    for (const GlobalAccess* access : accesses) {
      if (allocation_at(access->range.first) == allocation) uses(access->range, true);
    }
    for (const GlobalAccess* access : doubtful) {
      for (const Scattered& part : *access->parts) uses(part.range, true);
    }
    for (const GlobalAccess* access : doubtful) {
      for (const Scattered& part : *access->parts) {
        if (!uses(part.range, false)) continue;
        GlobalAccess& own = parts_.emplace_back(*access);
        own.range = part.range;
        own.digest = part.digest;
        accesses.push_back(&own);
      }
    }
  }

  static bool can_share(Kind a, Kind b) {
    return a == b && (a == Kind::Read || a == Kind::AtomicWrite);
  }

  void compare_overlapping(const Accesses& accesses) {
    std::map<Kind, Accesses> open;
    for (const GlobalAccess* access : accesses) {
      for (auto& [kind, others] : open) {
        if (can_share(kind, access->kind)) continue;
        // Compare with the latest kMostPartners accesses that still overlap. One that ends before
        // this access starts can overlap no later one, so it is removed as soon as it is met.
        auto kept = others.end();
        auto next = others.end();
        while (next != others.begin() && others.end() - kept < kMostPartners) {
          const GlobalAccess* const other = *--next;
          if (other->range.last > access->range.first) *--kept = other;
        }
        for (kept = others.erase(next, kept); kept != others.end(); ++kept) {
          if ((*kept)->core != access->core) compare(**kept, *access);
        }
      }
      open[access->kind].push_back(access);
    }
  }

  [[nodiscard]] bool precedes(int core, int epoch, int later_core, int later_epoch) const {
    const EpochClock& known = *cores_[later_core].epochs[later_epoch];
    return core < std::ssize(known) && known[core] > epoch;
  }
  /// Whether synchronisation orders the two instructions, leaving aside the delay that the data
  /// cache adds.
  [[nodiscard]] bool are_ordered(const GlobalAccess& a, const GlobalAccess& b) const {
    return precedes(a.core, a.epoch, b.core, b.epoch) || precedes(b.core, b.epoch, a.core, a.epoch);
  }

  /// Whether `later` waited for a flag that was set after `copy` was issued, but on another pipe.
  /// Such a flag does not wait for the copy to end.
  [[nodiscard]] bool is_signalled_early(const GlobalAccess& copy, const GlobalAccess& later) const {
    return !copy.is_scalar && precedes(copy.core, copy.epoch, later.core, later.epoch) &&
           !precedes(copy.core, copy.until, later.core, later.epoch);
  }

  /// Whether one access is sure to have left memory before the other can reach it, delays included.
  [[nodiscard]] bool are_apart(const GlobalAccess& a, const GlobalAccess& b) const {
    return precedes(a.core, a.until, b.core, b.since) || precedes(b.core, b.until, a.core, a.since);
  }

  void compare(const GlobalAccess& one, const GlobalAccess& other) {
    if (are_apart(one, other)) return;
    // Sort by kind, so that a read is always `a` and a dirty line is `b`, unless both are dirty
    // lines.
    const auto [a, b] = one.kind < other.kind ? std::tie(one, other) : std::tie(other, one);
    if (a.is_cached_copy) {
      // A write that is not ordered with the second read is found through that read's own record.
      if (b.kind != Kind::DirtyLine && precedes(b.core, b.epoch, a.core, a.epoch)) {
        report(Rule::ThreadCache, Level::Warning, a, b, "may find in its cache",
               "has changed them since it last read them");
      }
    } else if (a.kind == Kind::DirtyLine) {
      report(Rule::SharedCacheLine, Level::Error, a, b, "makes a scalar write in the line of",
             "also writes in that line");
    } else if (b.kind == Kind::DirtyLine) {
      if (a.kind == Kind::Read || a.is_scalar) return;
      report(Rule::CacheFlush, Level::Error, b, a, "dirties a line, whose write-back covers",
             "copies to them");
    } else if (is_signalled_early(a, b) || is_signalled_early(b, a)) {
      const auto [early, late] = is_signalled_early(a, b) ? std::tie(a, b) : std::tie(b, a);
      const bool is_request = is_cubes_own(early.pipe) && !device_.topology.is_cube(early.core);
      report(is_request ? Rule::RequestAnswered : Rule::CrossCorePipe, Level::Error, late, early,
             late.kind == Kind::Read ? "reads" : "writes",
             is_request ? "has not waited for its request that uses them"
                        : "may still be copying them, as its flag was set on another pipe");
    } else if (are_ordered(a, b)) {
      // Two writes are reported through the DirtyLine record instead.
      if (a.kind != Kind::Read) return;
      const bool is_unflushed = b.is_scalar && !precedes(b.core, b.until, a.core, a.epoch);
      if (is_unflushed) {
        report(Rule::CacheFlush, Level::Error, a, b, "reads",
               "wrote them, and kept them in its cache");
      } else {
        report(Rule::CacheFlush, Level::Error, a, b, "reads from its cache",
               "has changed them since");
      }
    } else if (a.kind == Kind::Write && b.kind == Kind::AtomicWrite && b.pipe == Pipe::Fix) {
      report(Rule::AtomicProduct, Level::Error, b, a, "combines its product with",
             "writes them, with no barrier between");
    } else if (a.kind != Kind::Read) {
      const bool same = are_equal(a, b) || (is_still_in_memory(a) && is_still_in_memory(b));
      report(Rule::CoresWriteSameBytes, same ? Level::Warning : Level::Error, a, b, "writes",
             same ? "writes the same values to them" : "writes them too, with no barrier between");
    } else if (a.is_scalar || a.local_address == GlobalAccess::kNotFollowed) {
      report_early_read(a, b, Level::Error);
    } else if (b.keeps_extremes && extremes_.contains({a.core, allocation_at(a.range.first)})) {
      // Both cores update this allocation with an atomic maximum or minimum. If the reader only
      // stores such an update, then having read an older value does not change the result.
      report_early_read(a, b, Level::Warning);
    } else {
      const Range bytes = common(a.range, b.range);
      const std::int64_t shift = a.local_address - a.range.first;
      early_reads_.try_emplace({a.core, a.call.site.line, a.call.site.file}, EarlyRead{&a, &b})
          .first->second.bytes.push_back(
              {static_cast<size_t>(a.journal), {bytes.first + shift, bytes.last + shift}});
    }
  }

  static bool are_equal(const GlobalAccess& a, const GlobalAccess& b) {
    return a.kind == Kind::Write && b.kind == Kind::Write && a.range.first == b.range.first &&
           a.range.last == b.range.last && a.digest == b.digest;
  }

  /// Whether memory still holds what this write stored. If that is true of two overlapping writes,
  /// they stored the same values.
  bool is_still_in_memory(const GlobalAccess& write) {
    const auto [known, is_new] = still_in_memory_.try_emplace(&write, false);
    if (is_new && write.kind == Kind::Write) {
      const char* data = device_.launch.allocations[allocation_at(write.range.first)].data;
      known->second = write.digest == digest_of(data + offset_at(write.range.first),
                                                write.range.last - write.range.first);
    }
    return known->second;
  }

  void report_early_read(const GlobalAccess& read, const GlobalAccess& write, Level level) {
    report(Rule::CoreReadsEarly, level, read, write, "reads",
           "writes them, with no barrier between");
  }

  void report(Rule rule, Level level, const GlobalAccess& own, const GlobalAccess& other,
              std::string_view does, std::string_view other_does) {
    if (!reported_.emplace(rule, level, own.core, own.call.site.line, own.call.site.file).second) {
      findings_.repeat(rule, level, own.call.site);
      return;
    }
    const Range bytes = common(own.range, other.range);
    Finding finding{rule, level, location_of(own.call.site),
                    text("{} on core {} {} {}, and core {} {}", own.call.name, own.core, does,
                         device_.describe(bytes), other.core, other_does)};
    finding.notes.push_back(
        {location_of(other.call.site), text("core {}'s {} is here", other.core, other.call.name)});
    device_.add_allocation_note(finding, allocation_at(bytes.first));
    finding.cores = {own.core};
    findings_.add(finding);
  }

  const Device& device_;
  std::span<const Outcome> cores_;
  Findings& findings_;
  /// A record for each row or part, of the accesses that have several.
  std::deque<GlobalAccess> parts_;
  /// The (core, allocation) pairs for which the core stores an atomic maximum or minimum.
  std::set<std::pair<int, int>> extremes_;
  std::map<std::tuple<int, int, std::string_view>, EarlyRead> early_reads_;
  std::map<const GlobalAccess*, bool> still_in_memory_;
  std::set<std::tuple<Rule, Level, int, int, const char*>> reported_;
};

}  // namespace

void find_cross_core_races(const Device& device, std::span<const Outcome> cores,
                           Findings& findings) {
  if (cores.size() > 1) RaceFinder(device, cores, findings).run();
}

}  // namespace tilewright::npu
