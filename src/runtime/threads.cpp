#include "runtime/threads.h"

#include <omp.h>
#include <pthread.h>

#include <algorithm>
#include <fstream>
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
bool forked = (pthread_atfork(nullptr, nullptr, [] { forked = true; }), was_born_by_fork());

}  // namespace

int available_threads() { return forked ? 1 : omp_get_max_threads(); }

void run_tasks(prelude::TaskRange range, const void* body, std::int64_t tasks,
               std::int64_t cycles) {
  if (tasks <= 0) return;
  const int wanted = tasks == 1 ? 1 : tiling::cores_for(cycles, tasks, available_threads());
  if (wanted == 1) return range(body, 0, tasks);
  // Always the whole team: libgomp ends the threads that a smaller one leaves out.
#pragma omp parallel
  {
    const int cores = std::min(wanted, omp_get_num_threads());
    if (const int core = omp_get_thread_num(); core < cores) {
      const auto [first, last] = tiling::share_of(tasks, cores, core);
      range(body, first, last);
    }
  }
}

}  // namespace tilewright::runtime
