#pragma once

#include <atomic>
#include <cstdint>
#include <exception>

#include "base/visibility.h"
#include "prelude/cpu/launch.h"

namespace tilewright::runtime {

/// The most threads that a kernel called from this thread will use.
TW_FOR_BINDINGS int available_threads();
/// Asks for that many, for calls from this thread.
TW_FOR_BINDINGS void set_threads(int threads);

/// While one exists, an interrupt can cut short the kernel that this thread runs.
class Interruptible {
 public:
  Interruptible();
  Interruptible(const Interruptible&) = delete;
  Interruptible& operator=(const Interruptible&) = delete;
  ~Interruptible();

  /// Whether the kernel is to stop. Only the thread that called the kernel handles interrupts.
  bool poll(bool is_caller);
  /// Throws what stopped the kernel, if anything did.
  void rethrow() const {
    if (cause_) std::rethrow_exception(cause_);
  }

 private:
  /// The kernel that an interrupt handler suspended to call this one, if any.
  Interruptible* outer_;
  std::atomic<bool> stopped_ = false;
  std::exception_ptr cause_;
};

// These implement the functions of `prelude::Launch`, on OpenMP's pool, which PyTorch shares.
void run_with_team(void (*steps)(const void*), const void* body, std::int64_t cycles);
void run_tasks(prelude::TaskRange range, const void* body, std::int64_t tasks, std::int64_t cycles);
void run_iterations(prelude::TaskRange range, const void* body, std::int64_t trips,
                    std::int64_t cycles);
int worker();
bool should_stop();

}  // namespace tilewright::runtime
