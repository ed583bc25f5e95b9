#include "base/interrupt.h"

#include <cstdint>
#include <ctime>

namespace tilewright {
namespace {

/// Python's handler takes the GIL, which can cost 5 ms when other threads are busy.
constexpr std::int64_t kMillisecondsBetweenChecks = 50;

thread_local int running_handlers = 0;

std::int64_t coarse_milliseconds() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1'000'000;
}

}  // namespace

void (*interrupt_handler)() = [] {};

void check_for_interrupt() {
  thread_local std::int64_t next_check = 0;
  const std::int64_t now = coarse_milliseconds();
  if (now < next_check) return;
  next_check = now + kMillisecondsBetweenChecks;
  struct Running {
    Running() { ++running_handlers; }
    ~Running() { --running_handlers; }
  } const running;
  interrupt_handler();
}

int interrupt_depth() { return running_handlers; }

}  // namespace tilewright
