// Finds accesses by one core's pipes that conflict, and that nothing orders.
#pragma once

#include "chip/machine/memory.h"

namespace tilewright::npu {

struct Core;

class Hazards {
 public:
  /// For a copy, so that one which changes nothing can be told apart.
  struct Change {
    const char* before = nullptr;
    const char* after = nullptr;
  };

  explicit Hazards(Core& core);

  void begin(Pipe pipe, std::int64_t number);
  void read(const Piece& piece);
  void write(const Piece& piece, const char* after = nullptr);
  void read(const Reach& reach);
  void write(const Reach& reach, const char* after, bool atomic);
  /// Waits, where the device's compiler would, for a buffer that the kernel reaches by pointer.
  void expose(const Piece& piece);

 private:
  struct Access {
    Call call;
    std::int64_t number = 0;  ///< 0 for none.
    Pipe pipe = Pipe::S;
    bool atomic = false;
  };
  struct History {
    Access write;
    std::array<Access, kWorkingPipes> reads;  ///< The latest of each pipe, since that write.
  };
  /// What the current instruction does. `buffer` is kUnbound in global memory.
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
