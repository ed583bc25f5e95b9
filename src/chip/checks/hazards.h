// Finds races within one core: accesses by its pipes that conflict, with no synchronisation between
// them.
#pragma once

#include "chip/machine/memory.h"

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
  struct Access {
    Call call;
    /// The instruction's number on its pipe, or 0 if there was no access.
    std::int64_t number = 0;
    Pipe pipe = Pipe::S;
    bool atomic = false;
  };
  struct History {
    Access write;
    std::array<Access, kWorkingPipes> reads;  ///< The latest of each pipe, since that write.
  };
  /// One access by the current instruction. `buffer` is kUnbound for global memory.
  struct Touch {
    Range range;
    int buffer;
    bool writes;
    Change change = {};
  };

  void touch(RangeMap<History>& map, const Touch& now);
  void order_after(const Access& earlier, bool earlier_writes, const Touch& now, Range part);
  void report_unread(const History& history, const Touch& now, Range part);
  [[nodiscard]] std::string describe(const Touch& now, Range part) const;

  Core& core_;
  bool strict_;
  bool records_scalars_;
  Access current_;
  RangeMap<History> local_;
  RangeMap<History> global_;
};

}  // namespace tilewright::npu
