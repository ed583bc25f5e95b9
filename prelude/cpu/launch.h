// What the runtime hands to a compiled kernel.
#pragma once

#include "../indices.h"
#include "product.h"

namespace tilewright::prelude {

/// Runs the tasks [first, last) of a nest.
using TaskRange = void (*)(const void* body, i64 first, i64 last);

struct Launch {
  void* const* arguments;
  const i64* symbols;  ///< The dynamic sizes, then the strides that the build left open.
  char* workspace;
  void* const* kept;         ///< The buffers that hold what was computed from constants.
  char* private_workspaces;  ///< One for each thread, for what parallel loops declare.
  i64 private_bytes;
  Fault* fault;
  /// These run every task, or iteration, once. `cycles` estimates their total, and decides how
  /// many threads take part. Inside either, both stay on the calling thread.
  void (*run_tasks)(TaskRange range, const void* body, i64 tasks, i64 cycles);
  void (*run_iterations)(TaskRange range, const void* body, i64 trips, i64 cycles);
  /// Calls `steps(body)` with a team of threads standing by, so that each `run_tasks` and
  /// `run_iterations` inside it need not gather its own.
  void (*run_with_team)(void (*steps)(const void*), const void* body, i64 cycles);
  int (*worker)();
  const Products* products;
  bool (*should_stop)();  ///< After an interrupt, such as Ctrl-C.
  u8* warned;             ///< A flag for each of the program's warnings.
  /// Communicates with the other processes of a distributed job. Pass `exchanger` as the first
  /// argument. `Exchanger::exchange` in src/base/exchange.h describes the rest.
  void (*exchange)(void* exchanger, int site, const i64* words, const void* data, i64 step,
                   void* answer);
  void* exchanger;

  void warn(int warning) const { __atomic_store_n(warned + warning, 1, __ATOMIC_RELAXED); }

  char* private_workspace() const { return private_workspaces + worker() * private_bytes; }
};

/// Counts the work of a thread's loops, so that they look for an interrupt only now and then.
struct Pace {
  static constexpr i64 kCyclesBetweenPolls = 1 << 20;
  i64 left = kCyclesBetweenPolls;

  TW_INLINE bool should_stop(const Launch& launch, i64 cycles) {
    left -= cycles;
    if (__builtin_expect(left > 0, 1)) return false;
    left = kCyclesBetweenPolls;
    return launch.should_stop();
  }
};

template <class Body>
[[gnu::flatten]] void run_range(const void* body, i64 first, i64 last) {
  // A copy, so that the captures live in registers and no store can alias them.
  Body local = *static_cast<const Body*>(body);
  local(first, last);
}

template <class Body>
TW_INLINE void parallel_for(const Launch& launch, i64 tasks, i64 cycles, const Body& body) {
  launch.run_tasks(run_range<Body>, &body, tasks, cycles);
}

template <class Body>
TW_INLINE void with_team(const Launch& launch, i64 cycles, const Body& body) {
  launch.run_with_team([](const void* steps) { (*static_cast<const Body*>(steps))(); }, &body,
                       cycles);
}

template <class Body>
TW_INLINE void parallel_loop(const Launch& launch, i64 trips, i64 cycles, const Body& body) {
  launch.run_iterations(run_range<Body>, &body, trips, cycles);
}

}  // namespace tilewright::prelude
