// Tracks garbage: values with no defined meaning, such as unwritten memory or bytes read past the
// end of a buffer. Correct kernels compute on garbage all the time, for example in the padding of a
// tile. So it is a finding only if it reaches an output, an address or a branch, and the finding
// points to the line where the garbage arose.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>

#include "chip/checks/journal.h"
#include "chip/reports/finding.h"

namespace tilewright::npu {

struct Core;

/// The garbage in global memory, which all cores share.
struct GlobalGarbage {
  struct Stored {
    std::shared_ptr<const Finding> cause;  ///< Null where nothing has been written yet.
    /// Cleared when a kernel reads the bytes back, which suggests that they are scratch data.
    bool is_output = false;
    bool is_padding = false;  ///< See `start_of_padding`.
  };

  /// Lets cores skip the lock in the usual case, where there is no garbage.
  std::atomic<bool> exists = false;
  std::mutex mutex;
  RangeMap<Stored> ranges;
};

class Garbage {
 public:
  using Explain = std::function<Finding()>;

  Garbage(Core& core, Mark* marks) : core_(core), shadow_(marks) {}

  void mark_unwritten(Range range) { shadow_.mark_garbage(range, kUnwritten); }
  void mark_valid(Range range) { shadow_.mark_valid(range); }
  [[nodiscard]] bool is_clean(Range range) const { return shadow_.is_clean(range); }
  /// Makes local bytes garbage, because the current instruction broke a rule.
  void mark_garbage(Range range, Rule rule, const Explain& explain);

  void flow(const Flow& flow);
  void load(const Piece& to, const GlobalPiece& from);
  void store(const GlobalPiece& to, const Piece& from, bool accumulates);

  // The cube's instructions do not fit a Flow. They carry garbage themselves, with these.
  /// The piece's garbage, all of which is given a finding as its origin. The result lasts until the
  /// next call for the same `source`.
  const Stains& stains_of(const Piece& piece, size_t source = 0);
  /// Calls `see(part, origin)` for each part of `from` that is garbage.
  void read_global(Range from, const std::function<void(Range, Origin)>& see);
  [[nodiscard]] bool may_have_global(Range range) const;
  void mark_garbage(Range range, Origin origin) { shadow_.mark_garbage(range, origin); }
  /// Blames the current instruction, under `rule`, for the bytes that were never written.
  void blame_for_unwritten(Range range, Rule rule, const Explain& explain);
  void store(const GlobalPiece& to, const Stains& stains, std::int64_t padding, bool accumulates);
  Origin origin_for(Rule rule, const Explain& explain);
  Origin origin_like(const Finding& finding);
  /// The origin's finding, with a note that the current call stores it. Other cores can read it.
  std::shared_ptr<const Finding> stored_cause(Origin origin);
  /// Reports an origin now, with a note that says how the garbage is used.
  void raise(Origin origin, Site site, const char* use);
  /// Like `raise`, but reports only a warning. It is for garbage that goes where the model cannot
  /// follow it, such as into a thread's variable.
  void suspect(Origin origin, const char* use);

  // A value from GetValue passes through the kernel's own C++, where we cannot track it. If it is
  // garbage, we assume that it goes into the next instruction's scalar operand, or into a branch if
  // that instruction has none. That is a guess, so the finding is only a warning, unless the
  // operand has exactly the bytes that were read.
  void get_scalar(const Piece& from, std::uint64_t value);
  void get_scalar(const GlobalPiece& from, std::uint64_t value);
  void set_scalar(const GlobalPiece& to, std::uint64_t value);
  void end_instruction();

  /// Reports any garbage in `piece` at once, for values that an instruction uses as addresses.
  void demand_clean(const Piece& piece, const char* use);
  /// Stops reporting garbage on this core.
  void give_up() { given_up_ = true; }

  Journal journal;

 private:
  static constexpr Origin kUnwritten = 255;

  Origin origin_for(Rule rule, Level level, Site site, const Explain& explain);
  Origin as_warning(Origin origin);
  void combine_with_unwritten(Range range);
  Origin origin_of_unwritten(const Piece& piece, std::int64_t address);
  Origin first_origin(const Piece& piece);
  /// The origin to give an operand that may derive from the garbage scalar: the scalar's own if
  /// `value` equals it, or else a copy that is only a warning. A branch passes no value.
  Origin origin_through_scalar(std::optional<std::uint64_t> value);

  Core& core_;
  Shadow shadow_;
  std::array<Stains, 3> stains_;
  /// The finding for each Origin, counted from 1.
  std::vector<Finding> origins_;
  std::map<std::pair<Origin, int>, std::shared_ptr<const Finding>> stored_causes_;
  bool given_up_ = false;

  Origin scalar_ = 0;
  std::uint64_t scalar_value_ = 0;
  Site scalar_read_;
  bool just_read_scalar_ = false;
  bool scalar_is_used_ = false;
};

}  // namespace tilewright::npu
