#include "runtime/threads.h"

#include <omp.h>
#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <fstream>
#include <optional>
#include <sstream>
#include <string>

#include "tiling/tiling.h"

namespace tilewright::runtime {
namespace {

/// Whether this process is a fork that has not called exec. Linux says so in its flags.
bool was_born_by_fork() {
  constexpr unsigned long kForkedWithoutExec = 0x40;
  constexpr int kFieldsBeforeFlags = 6;
  std::string line;
  std::getline(std::ifstream("/proc/self/stat"), line);
  std::istringstream fields(line.substr(line.rfind(')') + 1));
  std::string skipped;
  for (int i = 0; i < kFieldsBeforeFlags; ++i) fields >> skipped;
  unsigned long flags = 0;
  fields >> flags;
  return (flags & kForkedWithoutExec) != 0;
}

// In a forked child, libgomp waits for ever on threads that stayed behind. Another library may
// have started them, and the fork may have come before we were loaded.
// NOLINTNEXTLINE(*-throwing-static-initialization)
bool forked = (pthread_atfork(nullptr, nullptr, [] { forked = true; }), was_born_by_fork());

/// This thread's place in the team that is running a kernel, if there is one.
thread_local std::optional<int> place;

int cores_for(std::int64_t tasks, std::int64_t cycles) {
  return tasks == 1 || place ? 1 : tiling::cores_for(cycles, tasks, available_threads());
}

template <class Work>
void run_on_team(int wanted, const Work& work) {
  // Always the whole team: libgomp ends the threads that a smaller one leaves out.
#pragma omp parallel
  {
    const int cores = std::min(wanted, omp_get_num_threads());
    place = omp_get_thread_num();
    if (*place < cores) work(cores, *place);
    place.reset();
  }
}

}  // namespace

int available_threads() { return forked ? 1 : omp_get_max_threads(); }

int worker() { return place.value_or(0); }

void run_tasks(prelude::TaskRange range, const void* body, std::int64_t tasks,
               std::int64_t cycles) {
  if (tasks <= 0) return;
  const int wanted = cores_for(tasks, cycles);
  if (wanted == 1) return range(body, 0, tasks);
  run_on_team(wanted, [&](int cores, int core) {
    const auto [first, last] = tiling::share_of(tasks, cores, core);
    range(body, first, last);
  });
}

void run_iterations(prelude::TaskRange range, const void* body, std::int64_t trips,
                    std::int64_t cycles) {
  if (trips <= 0) return;
  const int wanted = cores_for(trips, cycles);
  // A few long iterations keep more threads busy from the inside.
  if (wanted == 1 || cores_for(cycles, cycles / trips) > 2 * wanted) return range(body, 0, trips);
  // Iterations can differ in length, so a thread that has done its share takes from the others'.
  struct alignas(64) Cursor {
    std::atomic<std::int64_t> taken = 0;
  };
  std::array<Cursor, 64> cursors;
  const int shares = std::min(wanted, static_cast<int>(cursors.size()));
  const std::int64_t batch = std::max<std::int64_t>(trips / (32 * wanted), 1);
  run_on_team(wanted, [&](int, int core) {
    for (int turn = 0; turn < shares; ++turn) {
      const int share = (core + turn) % shares;
      const auto [first, last] = tiling::share_of(trips, shares, share);
      for (std::int64_t next = 0; (next = first + cursors[share].taken.fetch_add(batch)) < last;) {
        range(body, next, std::min(next + batch, last));
      }
    }
  });
}

}  // namespace tilewright::runtime
