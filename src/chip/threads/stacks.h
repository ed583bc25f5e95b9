// Stacks for threads that have to wait for each other. A warp can meet millions of times in a
// launch, so a switch must cost far less than that of a Fiber, which makes a system call.
#pragma once

#include <ucontext.h>

#include <vector>

#include "chip/machine/mapping.h"

namespace tilewright::npu {

inline constexpr int kMostThreads = 2048;

/// Where a paused function will go on.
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
  /// A little over 128 KiB, so that their tops fall in different sets of the host's cache.
  static constexpr size_t kBytes = (128 << 10) + 448;
  /// The model's own code needs this much below the kernel's.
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
