// Vector clocks, which say which of a core's instructions are known to have finished. Each pipe
// numbers its instructions from 1, and keeps a clock with an entry for every pipe. For example, if
// V's clock has 3 for MTE2, then V's next instruction starts after MTE2's first three have
// finished.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <string_view>
#include <vector>

#include "tilewright/npu/operands.h"

namespace tilewright::npu {

inline constexpr int kPipes = static_cast<int>(Pipe::All);
inline constexpr int kEventIds = 8;

constexpr int index_of(Pipe pipe) { return static_cast<int>(pipe); }

/// Whether only cube cores have the pipe. On a vector core, these three stand for the cube core
/// that serves its Matmul objects: Mte1 for its loads, M for its products and Fix for its stores.
constexpr bool is_cubes_own(Pipe pipe) { return pipe >= Pipe::M && pipe <= Pipe::Fix; }

inline std::string_view name_of(Pipe pipe) {
  constexpr std::array kNames{"S", "V", "MTE2", "MTE3", "M", "MTE1", "FIX", "ALL"};
  return kNames[index_of(pipe)];
}

using Clock = std::array<std::int64_t, kPipes>;

/// A vector clock among cores. A core's run is divided into epochs by its synchronisations with
/// other cores, and entry i says how many epochs of core i are known to have ended.
using EpochClock = std::vector<int>;

class Clocks {
 public:
  /// Returns the number of a new instruction. The scalar unit issues every instruction, so the new
  /// one follows everything that the scalar unit has waited for. It does not follow the scalar
  /// unit's own reads and writes, which are buffered.
  std::int64_t issue(Pipe pipe) {
    follow_scalar(pipe);
    return ++issued_[index_of(pipe)];
  }

  [[nodiscard]] std::int64_t latest(Pipe pipe) const { return issued_[index_of(pipe)]; }

  /// The clock of everything that has finished once all instructions issued on `pipe` have.
  Clock completion(Pipe pipe) {
    follow_scalar(pipe);
    Clock clock = known_[index_of(pipe)];
    clock[index_of(pipe)] = issued_[index_of(pipe)];
    return clock;
  }

  void wait(Pipe pipe, const Clock& clock) {
    Clock& own = known_[index_of(pipe)];
    for (int i = 0; i < kPipes; ++i) own[i] = std::max(own[i], clock[i]);
  }
  void order(Route route) { wait(route.to, completion(route.from)); }
  /// Waits for all of the core's own pipes, and returns what is then known to have finished.
  Clock drain() {
    Clock all = issued_;
    for (int served = index_of(Pipe::M); is_served && served < kPipes; ++served) {
      all[served] = 0;
      for (int own = 0; own < index_of(Pipe::M); ++own)
        all[served] = std::max(all[served], known_[own][served]);
    }
    for (int pipe = 0; pipe < kPipes; ++pipe) wait(static_cast<Pipe>(pipe), all);
    return all;
  }
  [[nodiscard]] const Clock& known_to(Pipe pipe) const { return known_[index_of(pipe)]; }

  [[nodiscard]] bool has_seen(Pipe pipe, Pipe other, std::int64_t number) const {
    return known_[index_of(pipe)][index_of(other)] >= number;
  }

  /// Whether a cube core serves this vector core's Matmul objects. Its work is then recorded on the
  /// pipes of `is_cubes_own`, and `drain` does not wait for those.
  bool is_served = false;

 private:
  void follow_scalar(Pipe pipe) {
    if (pipe == Pipe::S) return;
    Clock waited = known_[index_of(Pipe::S)];
    waited[index_of(Pipe::S)] = 0;
    wait(pipe, waited);
  }

  Clock issued_{};
  std::array<Clock, kPipes> known_{};
};

/// A flag that has been set, and not yet waited for.
struct Event {
  Route route;
  int id = 0;  ///< kEventIds for a queue's event that found none free.
  Clock clock{};
  Site site;
};

/// The event ids of one route, a bit for each.
struct EventIds {
  std::uint8_t held_by_queues = 0;
  std::uint8_t reserved = 0;
  std::uint8_t handed_out = 0;  ///< At any time, by FetchEventID or AllocEventID.

  [[nodiscard]] int first_free() const {
    return std::countr_one(static_cast<std::uint8_t>(held_by_queues | reserved));
  }
};

/// One of the 950's mutexes. A Lock on one pipe waits for `released`, which is the work that
/// another pipe had been given when it called Unlock.
struct PipeMutex {
  bool is_allocated = false;
  bool is_locked = false;
  Pipe pipe = Pipe::S;  ///< That of the latest Lock, which was at `site`.
  Site site;
  Clock released{};
};

struct Events {
  std::array<PipeMutex, 28> mutexes;
  std::array<std::array<EventIds, kPipes>, kPipes> ids{};
  std::vector<Event> raised;  ///< By SetFlag.

  EventIds& of(Route route) { return ids[index_of(route.from)][index_of(route.to)]; }
};

}  // namespace tilewright::npu
