#include "runtime/threads.h"

#include <omp.h>

#include <algorithm>
#include <thread>
#include <utility>
#include <vector>

#include "base/interrupt.h"
#include "runtime/cores.h"
#include "runtime/settings.h"
#include "runtime/team.h"
#include "tiling/tiling.h"

namespace tilewright::runtime {
namespace {

/// What this thread is doing for a kernel.
struct Role {
  Interruptible* kernel = nullptr;
  Team* team = nullptr;  ///< The team that it leads.
  int team_size = 0;
  int member = 0;
  bool is_in_job = false;  ///< If so, any work that it starts stays on this thread.
};
thread_local Role role;

/// About a tenth of a second. Longer work is cut into pieces, with a poll between them.
constexpr std::int64_t kLongestPiece = 1 << 28;
/// Starting a thread costs about this many times as much as waking one.
constexpr std::int64_t kCostOfNewThreads = 16;

std::int64_t longest_piece(std::int64_t tasks, std::int64_t cycles) {
  return std::max<std::int64_t>(tasks / std::max<std::int64_t>(cycles / kLongestPiece, 1), 1);
}

int cores_for(std::int64_t tasks, std::int64_t cycles) {
  if (tasks == 1 || role.is_in_job) return 1;
  if (role.team != nullptr) return tiling::cores_for(cycles, tasks, role.team_size);
  return tiling::cores_for(is_forked() ? cycles / kCostOfNewThreads : cycles, tasks,
                           available_threads());
}

/// Calls `lead` with this thread as the leader of a new team.
void form_team(int size, const auto& lead) {
  Team team(should_stop);
  Interruptible* const kernel = role.kernel;
  const auto join = [&](int member) {
    const Role own = std::exchange(role, {kernel, &team, size, member, member != 0});
    if (member == 0) {
      lead();
      team.dismiss();
    } else {
      team.help(member);
    }
    role = own;
  };
  if (size > 1 && !is_forked()) {
    // Always the whole pool: libgomp ends the threads that a smaller team leaves out.
#pragma omp parallel num_threads(available_threads())
    if (omp_get_thread_num() < size) join(omp_get_thread_num());
    return;
  }
  std::vector<std::jthread> helpers;
  try {
    for (int member = 1; member < size; ++member) helpers.emplace_back(join, member);
  } catch (const std::system_error&) {  // NOLINT(*-empty-catch): the others take those shares.
  }
  join(0);
}

void run_on_team(const Team::Job& job) {
  const auto lead = [&] {
    role.is_in_job = true;
    role.team->run(job);
    role.is_in_job = false;
  };
  role.team != nullptr ? lead() : form_team(job.members, lead);
}

}  // namespace

int available_threads() {
  // OpenMP counts the cores that a container can see, and knows nothing of its quota.
  static const int most = setting("OMP_NUM_THREADS").empty()
                              ? std::min(cpu_quota(), Team::kMostMembers)
                              : Team::kMostMembers;
  return std::min(omp_get_max_threads(), most);
}

void set_threads(int threads) { omp_set_num_threads(threads); }

int worker() { return role.member; }

Interruptible::Interruptible() : outer_(std::exchange(role.kernel, this)) {}
Interruptible::~Interruptible() { role.kernel = outer_; }

bool Interruptible::poll(bool is_caller) {
  if (stopped_ || !is_caller) return stopped_;
  // A signal handler may run here and launch kernels of its own. They must not use this kernel's
  // team, so its role is hidden meanwhile.
  const Role own = std::exchange(role, {.is_in_job = role.team != nullptr || role.is_in_job});
  try {
    check_for_interrupt();
  } catch (...) {
    cause_ = std::current_exception();
    stopped_ = true;
  }
  role = own;
  return stopped_;
}

bool should_stop() { return role.kernel != nullptr && role.kernel->poll(worker() == 0); }

void run_with_team(void (*steps)(const void*), const void* body, std::int64_t cycles) {
  form_team(cores_for(Team::kMostMembers, cycles), [&] { steps(body); });
}

void run_tasks(prelude::TaskRange range, const void* body, std::int64_t tasks,
               std::int64_t cycles) {
  if (tasks <= 0 || (role.team != nullptr && !role.is_in_job && should_stop())) return;
  const std::int64_t piece = cycles <= kLongestPiece ? tasks : longest_piece(tasks, cycles);
  if (const int cores = cores_for(tasks, cycles); cores > 1)
    return run_on_team({range, body, tasks, cores, /*pieces=*/2, piece});
  if (piece == tasks) return range(body, 0, tasks);
  for (std::int64_t first = 0; first < tasks && !should_stop(); first += piece)
    range(body, first, std::min(first + piece, tasks));
}

void run_iterations(prelude::TaskRange range, const void* body, std::int64_t trips,
                    std::int64_t cycles) {
  if (trips <= 0 || (role.team != nullptr && !role.is_in_job && should_stop())) return;
  const int cores = cores_for(trips, cycles);
  // If there are only a few long iterations, run them in turn: the nests inside each can then use
  // far more threads than there are iterations.
  if (cores == 1 || cores_for(cycles, cycles / trips) > 2 * cores) return range(body, 0, trips);
  // Iterations can differ in length, so they are handed out in small pieces.
  run_on_team({range, body, trips, cores, /*pieces=*/16, trips});
}

}  // namespace tilewright::runtime
