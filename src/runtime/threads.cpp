#include "runtime/threads.h"

#include <omp.h>
#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <fstream>
#include <optional>
#include <sstream>
#include <string>
#include <thread>
#include <utility>

#include "base/interrupt.h"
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
/// The Interruptible of the kernel that this thread is working on, if it has one.
thread_local Interruptible* running_kernel = nullptr;

/// About a tenth of a second. Longer work is cut into pieces, with a poll between them.
constexpr std::int64_t kLongestPiece = 1 << 28;

void run_in_pieces(prelude::TaskRange range, const void* body, std::int64_t first,
                   std::int64_t last, std::int64_t cycles) {
  if (cycles <= kLongestPiece) return range(body, first, last);
  const std::int64_t piece = std::max<std::int64_t>((last - first) / (cycles / kLongestPiece), 1);
  for (; first < last && !should_stop(); first += piece)
    range(body, first, std::min(first + piece, last));
}

/// The calling thread waits here for its team, since at OpenMP's barrier it could not poll.
void await_team(const std::atomic<int>& busy) {
  using namespace std::chrono;
  const auto start = steady_clock::now();
  while (busy > 0 && !should_stop()) {
    // A nap would lengthen a short wait by a good part.
    if (steady_clock::now() - start < 10ms) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(100us);
    }
  }
}

int cores_for(std::int64_t tasks, std::int64_t cycles) {
  return tasks == 1 || place ? 1 : tiling::cores_for(cycles, tasks, available_threads());
}

template <class Work>
void run_on_team(int wanted, const Work& work) {
  Interruptible* const kernel = running_kernel;
  // Always the whole team: libgomp ends the threads that a smaller one leaves out.
#pragma omp parallel
  {
    const int cores = std::min(wanted, omp_get_num_threads());
    place = omp_get_thread_num();
    Interruptible* const own = std::exchange(running_kernel, kernel);
    if (*place < cores) work(cores, *place);
    running_kernel = own;
    place.reset();
  }
}

}  // namespace

int available_threads() { return forked ? 1 : omp_get_max_threads(); }

int worker() { return place.value_or(0); }

Interruptible::Interruptible() : outer_(std::exchange(running_kernel, this)) {}
Interruptible::~Interruptible() { running_kernel = outer_; }

bool Interruptible::poll(bool is_caller) {
  if (stopped_ || !is_caller) return stopped_;
  // The handler may launch work of its own, which is no part of this kernel.
  running_kernel = nullptr;
  try {
    check_for_interrupt();
  } catch (...) {
    cause_ = std::current_exception();
    stopped_ = true;
  }
  running_kernel = this;
  return stopped_;
}

bool should_stop() { return running_kernel != nullptr && running_kernel->poll(worker() == 0); }

void run_tasks(prelude::TaskRange range, const void* body, std::int64_t tasks,
               std::int64_t cycles) {
  if (tasks <= 0) return;
  const int wanted = cores_for(tasks, cycles);
  if (wanted == 1) return run_in_pieces(range, body, 0, tasks, cycles);
  run_on_team(wanted, [&](int cores, int core) {
    const auto [first, last] = tiling::share_of(tasks, cores, core);
    run_in_pieces(range, body, first, last, cycles / cores);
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
  std::atomic<int> busy = 0;
  run_on_team(wanted, [&](int, int core) {
    ++busy;
    for (int turn = 0; turn < shares; ++turn) {
      const int share = (core + turn) % shares;
      const auto [first, last] = tiling::share_of(trips, shares, share);
      for (std::int64_t next = 0; (next = first + cursors[share].taken.fetch_add(batch)) < last;) {
        if (!should_stop()) range(body, next, std::min(next + batch, last));
      }
    }
    --busy;
    if (core == 0) await_team(busy);
  });
}

}  // namespace tilewright::runtime
