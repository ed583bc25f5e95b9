// Finds races within one core: accesses by its pipes that conflict, with no synchronisation between
// them.
#pragma once

#include <cstring>

#include "chip/machine/local_map.h"

namespace tilewright::npu {

struct Core;

class Hazards {
 public:
  /// The bytes before and after a copy, so that a race which changes no value is only a warning.
  struct Change {
    const char* before = nullptr;
    const char* after = nullptr;
  };

  explicit Hazards(Core& core);

  void begin(Pipe pipe, std::int64_t number);
  void read(const Piece& piece);
  void write(const Piece& piece, const char* after = nullptr);
  void read(const GlobalPiece& piece);
  void write(const GlobalPiece& piece, const char* after, bool atomic);
  /// The kernel has taken a raw pointer to the buffer. Outside strict mode, this orders the scalar
  /// unit after all earlier accesses to it, as the device's compiler would.
  void expose(const Piece& piece);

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
    std::array<Access, kWorkingPipes> reads;  ///< The latest of each pipe, since that write.

    bool operator==(const History& other) const {
      return std::memcmp(this, &other, sizeof other) == 0;  // NOLINT(*-memory-comparison)
    }
  };
  static_assert(sizeof(Access) == sizeof(std::int64_t));
  /// Reads of an allocation cannot conflict until the core writes to it, and most are never
  /// written. So until then they are only listed.
  struct EarlyReads {
    std::vector<std::pair<Range, Access>> reads;
    bool is_written = false;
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
  [[nodiscard]] bool is_finished(Access earlier) const;
  /// Whether later accesses must be able to find the current one.
  [[nodiscard]] bool is_recorded() const { return current_.pipe != Pipe::S || records_scalars_; }
  std::uint16_t index_for(const Call& call);
  void order_after(Access earlier, bool earlier_writes, const Touch& now, Range part);
  void report_unread(const History& history, const Touch& now, Range part);
  [[nodiscard]] std::string describe(const Touch& now, Range part) const;

  Core& core_;
  bool strict_;
  bool records_scalars_;
  Access current_{};
  LocalMap<History> local_;
  RangeMap<History> global_;
  std::vector<EarlyReads> early_;  ///< For each allocation.
  std::vector<Call> calls_;
  std::map<std::tuple<const char*, const char*, int>, std::uint16_t> indices_;
  /// Guesses a call's index from its line, which spares most searches of `indices_`.
  std::array<std::uint16_t, 1024> recent_{};
};

}  // namespace tilewright::npu
