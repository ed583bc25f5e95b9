#pragma once

#include <ucontext.h>

#include <functional>

#include "npu/mapping.h"

namespace tilewright::npu {

/// A stack on which a function can be paused, so that one thread can run many waiting blocks.
class Fiber {
 public:
  /// Forgets any function that is still paused, without unwinding it.
  void start(std::function<void()> body);
  /// Runs until the function pauses or returns. Gives the signal that ended it, if it crashed.
  int resume();
  /// Only for the fiber's own function to call.
  void pause();

 private:
  static void enter();
  static void on_crash(int signal);

  Mapping stack_{8U << 20U};
  std::function<void()> body_;
  ucontext_t own_{};
  ucontext_t resumer_{};
  int signal_ = 0;
};

}  // namespace tilewright::npu
