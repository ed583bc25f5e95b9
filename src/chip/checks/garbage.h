// Follows values that mean nothing, from where they arise to where they matter. Only then is one
// a finding, at the line where it arose.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>

#include "chip/checks/shadow.h"
#include "chip/reports/finding.h"

namespace tilewright::npu {

struct Core;

/// The garbage in global memory, which all cores share.
struct GlobalGarbage {
  struct Stored {
    std::shared_ptr<const Finding> cause;  ///< Null where nothing has been written yet.
    bool is_output = false;                ///< Until it is read back, as scratch data is.
  };

  std::atomic<bool> exists = false;  ///< Spares the lock in the usual case.
  std::mutex mutex;
  RangeMap<Stored> ranges;
};

class Garbage {
 public:
  using Explain = std::function<Finding()>;

  Garbage(Core& core, Mark* marks) : core_(core), shadow_(marks) {}

  void mark_unwritten(Range range) { shadow_.spoil(range, kUnwritten); }
  [[nodiscard]] bool is_clean(Range range) const { return shadow_.is_clean(range); }
  /// Makes local bytes garbage, because the current instruction broke a rule.
  void spoil(Range range, Rule rule, const Explain& explain);

  void flow(const Flow& flow);
  void load(const Piece& to, const Reach& from);
  void store(const Reach& to, const Piece& from, bool accumulates);

  // A scalar passes through the kernel's own C++, where we cannot follow it. One that is garbage
  // is taken to go into the next instruction with a scalar operand, or else into a branch. That is
  // a guess, and so only a warning, unless the operand has the very bytes that were read.
  void get_scalar(const Piece& from, std::uint64_t value);
  void get_scalar(const Reach& from, std::uint64_t value);
  void set_scalar(const Reach& to, std::uint64_t value);
  void end_instruction();

  /// For garbage that an instruction uses as an address.
  void demand_clean(const Piece& piece, const char* use);
  /// Ends the tracking, since an instruction was skipped and its result would be blamed.
  void give_up() { given_up_ = true; }

  Journal journal;

 private:
  static constexpr Origin kUnwritten = 255;

  Origin origin_for(Rule rule, Level level, const SourceLocation& where, const Explain& explain);
  Origin origin_for(Rule rule, const Explain& explain);
  /// The piece's marks, with a cause for each; or nothing if it is clean.
  Marks marks_of(const Piece& piece);
  Origin first_origin(const Piece& piece);
  /// Calls `see(part, origin)` for the garbage in a stretch of global memory.
  void read_global(const Reach& from, const std::function<void(Range, Origin)>& see);
  std::shared_ptr<const Finding> stored_cause(Origin origin);
  /// Of an operand that may have been made from the scalar. With no value, of a branch.
  Origin origin_through_scalar(std::optional<std::uint64_t> value);
  void raise(Origin origin, Site site, const char* use);

  Core& core_;
  Shadow shadow_;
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
