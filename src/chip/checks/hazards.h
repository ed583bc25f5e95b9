// Finds races within one core: accesses by its pipes that conflict, with no synchronisation between
// them.
#pragma once

#include <cstring>

#include "chip/checks/call_table.h"
#include "chip/machine/local_map.h"
#include "chip/reports/rules.h"

namespace tilewright::npu {

struct Core;

class Hazards {
 public:
  /// The bytes before and after a copy, so that a race which changes no value is only a warning.
  struct Change {
    const char* before = nullptr;
    const char* after = nullptr;
  };

  Hazards(Core& core, CallTable& calls);

  void begin(Pipe pipe, std::int64_t number);
  void read(const Piece& piece);
  void write(const Piece& piece, const char* after = nullptr);
  void read(const GlobalPiece& piece, Repetition rows = {});
  void write(const GlobalPiece& piece, const char* after, bool atomic);
  /// Checks and records accesses by SIMT threads. A pointer to `parts` is kept, so it must stay
  /// valid until the core ends.
  void scatter(const Scatter& parts, bool writes);
  /// Checks a write into this core's memory by another core of its group. `finished` says which of
  /// this core's instructions the writer knew to be done. Any later access to `range` is a race.
  void write_from_neighbour(Range range, Memory memory, const Clock& finished);
  /// The kernel has taken a raw pointer to the buffer. Outside strict mode, this orders the scalar
  /// unit after all earlier accesses to it, as the device's compiler would.
  void expose(const Piece& piece);

  /// The global bytes that the current load has read while a Matmul request may still be writing
  /// them. That is only a warning, because a load may include rows that the kernel never uses. The
  /// load takes this list and marks those bytes as garbage, so it becomes an error if they are
  /// used.
  std::vector<Range> unanswered;

 private:
  /// Small, since local memory may have a different History for every block.
  struct Access {
    /// The instruction's number on its pipe, or 0 if there was no access.
    std::int64_t number : 44;
    std::uint64_t call : 16;  ///< An index into `calls_`.
    Pipe pipe : 3;
    bool atomic : 1;
  };
  struct History {
    Access write;
    /// The latest read by each pipe since that write. No memory is read by more than four pipes, so
    /// the cube's pipes share slots with the others.
    std::array<Access, 4> reads;

    Access& read_by(Pipe pipe) {
      constexpr std::array kSlots{0, 1, 2, 3, 1, 1, 2};
      return reads[kSlots[index_of(pipe)]];
    }

    bool operator==(const History& other) const {
      return std::memcmp(this, &other, sizeof other) == 0;  // NOLINT(*-memory-comparison)
    }
  };
  static_assert(sizeof(Access) == sizeof(std::int64_t));
  /// The accesses to an allocation that are not yet in `global_`. Most allocations are never
  /// written, and threads make very many accesses, so these are only listed until one may conflict.
  struct Backlog {
    struct Entry {
      Range first;
      Repetition rows;
      Access access;
      const Scatter* parts = nullptr;  ///< In place of the rows.
      bool writes = false;
    };
    std::deque<Entry> entries;
    Clock latest_access{};
    Clock latest_write{};
  };
  /// One access by the current instruction. `buffer` is kUnbound for global memory.
  struct Touch {
    Range range;
    int buffer;
    bool writes;
    Change change = {};
  };

  template <class Map>
  void touch(Map& map, const Touch& now);
  /// Tries to add an access to its allocation's backlog, in place of checking it. Returns true if
  /// that was enough, which needs `may_wait` and no earlier access that could conflict. Otherwise
  /// moves the backlog into `global_`, and the caller must check the access against that.
  bool put_off(const Backlog::Entry& entry, bool may_wait);
  [[nodiscard]] bool is_finished(Access earlier) const;
  /// Whether later accesses must be able to find the current one.
  [[nodiscard]] bool is_recorded() const { return current_.pipe != Pipe::S || records_scalars_; }
  [[nodiscard]] Rule rule_for(Pipe earlier) const;
  [[nodiscard]] std::string place_of(Pipe pipe) const;
  void order_after(Access earlier, bool earlier_writes, const Touch& now, Range part);
  void report_unread(const History& history, const Touch& now, Range part);
  [[nodiscard]] std::string describe(const Touch& now, Range part) const;

  Core& core_;
  bool strict_;
  bool records_scalars_;
  Access current_{};
  LocalMap<History> local_;
  RangeMap<History> global_;
  std::map<int, Backlog> backlogs_;  ///< By allocation.
  CallTable& calls_;
};

}  // namespace tilewright::npu
