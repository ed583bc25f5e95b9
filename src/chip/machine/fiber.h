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
  /// Called from a signal handler after each kTick of processor time, with the address of the
  /// interrupted instruction. It may pause the fiber.
  using Watch = std::function<void(const void* instruction)>;

  /// Prepares to run `body`. A function that is still paused is dropped without unwinding.
  void start(std::function<void()> body, Watch watch);
  /// Runs the function until it pauses or returns. Returns the signal if it crashed, or else 0.
  int resume();
  /// Only for the fiber's own function to call.
  void pause();
  [[nodiscard]] bool holds(const char* address) const {
    return static_cast<size_t>(address - stack_.data()) < stack_.bytes();
  }
  [[nodiscard]] bool has_overflowed() const { return has_overflowed_; }
  /// Since it was last resumed. The function goes on, with a result of 0.
  [[nodiscard]] bool has_divided_by_zero() const { return has_divided_by_zero_; }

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
  bool has_divided_by_zero_ = false;
};

}  // namespace tilewright::npu
