// Stacks for SIMT threads, which need one each so that they can wait for each other. The threads of
// a warp can do so millions of times in a launch. So a switch must cost far less than that of a
// Fiber, which makes a system call.
#pragma once

#include <ucontext.h>

#include <vector>

#include "chip/machine/mapping.h"

namespace tilewright::npu {

inline constexpr int kMostThreads = 2048;

/// The saved state of a paused function, from which it can be resumed.
class Context {
 public:
  /// Prepares to call `entry` on a stack. It must never return.
  void start(char* stack, size_t bytes, void (*entry)());
  /// Pauses the running function in this context, and goes on with `next`.
  void switch_to(Context& next);

 private:
#ifdef __x86_64__
  void* stack_pointer_ = nullptr;
#else
  ucontext_t registers_{};
#endif
};

class Stacks {
 public:
  /// The size of a stack. It is a little over 128 KiB, so that the tops of the stacks fall in
  /// different sets of the host's cache.
  static constexpr size_t kBytes = (128 << 10) + 448;
  /// The bottom of each stack is kept for the model's own functions, which the kernel's code calls.
  static constexpr size_t kReservedBytes = 32 << 10;

  void give_all_back() {
    spare_.clear();
    used_ = 0;
  }
  char* take() {
    if (spare_.empty()) return memory_.data() + kBytes * used_++;
    char* const stack = spare_.back();
    spare_.pop_back();
    return stack;
  }
  void give_back(char* stack) { spare_.push_back(stack); }
  [[nodiscard]] bool holds(const char* address) const {
    return static_cast<size_t>(address - memory_.data()) < memory_.bytes();
  }

 private:
  Mapping memory_{kBytes * kMostThreads};
  std::vector<char*> spare_;
  size_t used_ = 0;
};

}  // namespace tilewright::npu
