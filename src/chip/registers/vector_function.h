// What a core keeps while it runs a vector function. The function is one instruction, so its
// accesses are collected, and are compared with those of the other pipes when it ends.
#pragma once

#include <functional>

#include "chip/checks/access_order.h"
#include "chip/reports/finding.h"

namespace tilewright::npu {

struct Core;

class VectorFunction {
 public:
  /// A run of unaligned stores, whose bytes after the last block boundary are still in `carry`.
  struct Stream {
    const void* carry;
    std::int64_t end;
    Call call;
  };
  /// A Squeeze with STORE_REG, whose `bytes` the next StoreUnAlign is to store.
  struct Squeezed {
    int bytes;
    Call call;
  };

  explicit VectorFunction(Core& core) : core_(core) {}

  [[nodiscard]] bool is_running() const { return depth_ > 0; }
  void begin(Site site);
  void end();
  /// Starts a function for a register call that has none around it. The next call that may not be
  /// inside a function ends it.
  void begin_unmarked();
  /// Handles a call that may not be inside a vector function, such as a tensor call, a queue's call
  /// or a flag. It ends a function from `begin_unmarked`, and is an error in any other.
  void interrupt();
  /// Gives the function a site, if it has none yet.
  void place_at(Site site) {
    if (site_.line == 0) site_ = site;
  }

  /// Records an access by the core's current call. Returns its number. Conflicts are reported at
  /// once, unless `see` is given to take each one, with its bytes.
  std::uint64_t access(const Piece& piece, AccessOrder::Kind kind, const void* through,
                       std::uint64_t newest_load,
                       const std::function<void(Range, const Finding&)>& see = {});
  void add_barrier(unsigned earlier, unsigned later) { order_.add_barrier(earlier, later); }
  void report_lost_bytes(const Stream& stream);

  std::vector<Stream> streams;
  std::optional<Squeezed> squeezed;
  std::int64_t steps = 0;  ///< Register calls so far, for the timeline.

 private:
  /// Consecutive accesses by one call.
  struct Touch {
    Piece piece;
    std::uint16_t call;
    bool writes;
    /// The size of the access that last extended `piece`. Most of a last load may have gone unused.
    std::int64_t last_load;
    /// Whether this is a single load that its call reached by stepping past the end of a buffer.
    /// Its lanes are probably all masked off, so it is not checked for races.
    bool may_be_unused;
  };

  void add_touch(const Piece& piece, std::uint16_t call, bool writes);
  void finish();

  Core& core_;
  int depth_ = 0;
  bool is_unmarked_ = false;
  Site site_;
  AccessOrder order_;
  std::vector<Touch> touches_;
  /// For each call index, modulo the size, a guess at the place of its latest Touch in `touches_`.
  std::array<size_t, 64> latest_touches_{};
};

}  // namespace tilewright::npu
