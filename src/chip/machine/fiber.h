#pragma once

#include <ucontext.h>

#include <chrono>
#include <csignal>
#include <functional>

#include "chip/machine/mapping.h"

namespace tilewright::npu {

/// A stack on which a function can be paused, so that one thread can run many waiting blocks.
class Fiber {
 public:
  static constexpr std::chrono::milliseconds kTick{20};
  /// Interrupts the function after each tick of processor time, and is told where. It may pause.
  using Watch = std::function<void(const void* instruction)>;

  /// Forgets any function that is still paused, without unwinding it.
  void start(std::function<void()> body, Watch watch);
  /// Runs until the function pauses or returns. Gives the signal that ended it, if it crashed.
  int resume();
  /// Only for the fiber's own function to call.
  void pause();
  [[nodiscard]] bool has_overflowed() const { return has_overflowed_; }

 private:
  static void enter();
  static void on_crash(int signal, siginfo_t* about, void* context);
  static void on_tick(int signal, siginfo_t* about, void* context);

  Mapping stack_{8U << 20U};
  std::function<void()> body_;
  Watch watch_;
  ucontext_t own_{};
  ucontext_t resumer_{};
  int signal_ = 0;
  bool has_overflowed_ = false;
};

}  // namespace tilewright::npu
