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
  /// A Squeeze whose result is to be appended.
  struct Squeezed {
    int bytes;
    Call call;
  };

  explicit VectorFunction(Core& core) : core_(core) {}

  [[nodiscard]] bool is_running() const { return depth_ > 0; }
  void begin(Site site);
  void end();
  /// For a register call with no function around it. The next call of another kind ends this one.
  void begin_unmarked();
  /// Call it for a tensor call, a queue's call or a flag, none of which may be inside.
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
    std::int64_t last_load;  ///< The bytes of the latest one, which may mostly have gone unused.
    /// Whether it is one load, which its call reached by running off the end of another buffer.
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
  std::array<size_t, 64> latest_touches_{};  ///< By call, as guesses.
};

}  // namespace tilewright::npu
