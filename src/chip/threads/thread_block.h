// The threads of one SIMT call. They run one at a time, each until it ends or has to wait.
#pragma once

#include "base/check.h"
#include "chip/threads/stacks.h"
#include "chip/threads/thread_accesses.h"
#include "tilewright/npu/threads.h"

namespace tilewright::npu {

inline constexpr int kWarpSize = 32;

struct Thread {
  enum class State : std::uint8_t { New, Ready, AtBarrier, AtWarpCall, Polling, Ended };
  struct WarpCall {
    WarpOp op;
    Type type;
    std::uint64_t value;  ///< The argument, and then the result.
    std::int64_t lane;
    std::int64_t width;
  };

  State state = State::New;
  char* stack = nullptr;
  Context context;
  Progress* progress = nullptr;  ///< In the innermost scope.
  Call call;                     ///< Where it waits.
  WarpCall warp_call{};
  /// Counts its latest reads of one address. Many suggest that it waits for another thread.
  const void* polled = nullptr;
  int polls = 0;
};

/// Compares where two waiting threads are in the program. The result is negative if `a` is at an
/// earlier point, and 0 if both are at the same one. With `counts_laps`, an earlier round of a loop
/// is an earlier point.
int compare_places(const Thread& a, const Thread& b, bool counts_laps);

/// Gives each of these lanes, which wait at one call, its result.
void complete_warp_call(Core& core, std::span<Thread> warp, std::uint32_t lanes);

/// Runs the threads of a SIMT call. One object serves call after call, because its stacks are
/// costly to set up.
class ThreadBlock {
 public:
  /// The block whose thread is running. Otherwise reports the call, and ends the core's work.
  static ThreadBlock& for_call(const Call& call);

  void run(Core& core, const Call& call, Extent threads, const std::function<void()>& body,
           std::span<const char> arguments);
  /// Pauses the running thread in `state`, until the scheduler resumes it.
  void wait(Thread::State state, const Call& call);
  /// Ends the core's work if the running thread is about to overflow its stack.
  void require_stack();
  /// Call it before each access through a pointer. `call` is null for a plain load or store.
  void note_access(const RawAccess& access, const Call* call = nullptr);

  [[nodiscard]] Thread& running() { return threads_[running_]; }
  [[nodiscard]] int running_index() const { return running_; }
  [[nodiscard]] int size() const { return count(threads_); }
  [[nodiscard]] Space space_of(const char* address) const;

  Extent extent;
  Call launch;
  ThreadAccesses accesses;

 private:
  static void enter();
  void resume(int index);
  void run_warp(int first);
  /// Lets the threads at a barrier go on, and reports those that missed it. Returns false if no
  /// thread was waiting.
  bool release_barrier();
  [[nodiscard]] const Site& site_of_running() const;

  Core* core_ = nullptr;
  const std::function<void()>* body_ = nullptr;
  std::span<const char> arguments_;
  std::vector<Thread> threads_;
  int running_ = 0;
  Stacks stacks_;
  Context scheduler_;
};

void run_threads(const Call& call, Extent threads, const std::function<void()>& body,
                 std::span<const char> arguments);

void require_aligned(const Call& call, const void* address, int alignment);

/// Checks, as a kernel with threads ends, that it left enough local memory for their cache and took
/// no more than its launch asked for.
void check_room_for_threads(Core& core);

}  // namespace tilewright::npu
