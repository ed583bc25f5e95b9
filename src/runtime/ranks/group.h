// The processes of a distributed job, or *ranks*, communicate through a file that each of them maps
// into its memory. The file starts with a *board*, on which they say what they are doing and
// waiting for. The shared tensors follow it.
#pragma once

#include <cstdint>
#include <functional>
#include <mutex>
#include <string>

#include "base/visibility.h"

namespace tilewright::runtime {

/// One rank's access to its group. All ranks make the same sequence of kernel calls, and each
/// counts them. No rank starts a call until all have left the one before, so every call can reuse
/// the same shared memory.
///
/// A rank that waits says so in the file. Any rank can therefore tell when no wait can end, and
/// they all get an error that says where each one is.
class TW_FOR_BINDINGS RankGroup {
 public:
  static constexpr int kMostRanks = 1024;

  /// Makes the file, which has no name. Other processes can open it as /proc/PID/fd/N.
  static int new_file();

  /// Takes over a descriptor of that file. A wait for a rank that has not begun the call fails
  /// after `patience` seconds.
  RankGroup(int descriptor, int rank, int size, double patience);
  RankGroup(const RankGroup&) = delete;
  RankGroup& operator=(const RankGroup&) = delete;
  ~RankGroup();

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return size_; }

  // In these functions, `place` names the user's line and operation, for messages. Those that block
  // throw UserError if the wait cannot end, or if another rank has failed.

  void begin_call(const std::string& place);
  /// A `failure` that is not empty ends every wait of the other ranks, in this call.
  void end_call(const std::string& failure) noexcept;
  /// Blocks until `is_over` returns true. It is called with the board locked.
  void wait(const std::string& place, const std::function<bool()>& is_over);
  /// Calls `how` with the board locked, and then wakes the waiting ranks to look again.
  void change(const std::function<void()>& how);
  /// Blocks until every rank has got here. They must all give the same `purpose`.
  void meet(const std::string& place, const std::string& purpose);

  /// The memory that the ranks share, at least this long. Earlier pointers into it become invalid.
  char* memory(std::int64_t bytes);
  /// Lets one rank at a time add to the tensors of `owner`.
  void lock_tensors(int owner) const;
  void unlock_tensors(int owner) const;

 private:
  struct Member;
  struct Board;
  class Turn;

  [[nodiscard]] bool is_alive(int rank) const;
  [[nodiscard]] std::string why_no_wait_can_end() const;
  void announce_change() const;
  [[noreturn]] void fail(const std::string& message) const;

  int descriptor_;
  int rank_;
  int size_;
  double patience_;
  Board* board_ = nullptr;
  char* memory_ = nullptr;
  std::int64_t memory_bytes_ = 0;
  std::mutex in_call_;  ///< Locks on a file do not keep a process's own threads apart.
};

}  // namespace tilewright::runtime
