#include "runtime/cores.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <limits>
#include <sstream>
#include <string>
#include <thread>

namespace tilewright::runtime {
namespace {

namespace fs = std::filesystem;

/// The CPU quota of one control group, in cores. It reads cgroup v2's file, or else v1's.
std::optional<int> quota_in(const fs::path& group) {
  double time = 0;
  double period = 0;
  // With no limit, v1 says -1 and v2 says "max".
  if (!(std::ifstream(group / "cpu.max") >> time >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> time;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  if (time <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(std::min(std::ceil(time / period), 1e6));
}

/// Whether this process was forked and has not called exec since: Linux's flag PF_FORKNOEXEC.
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

// The handler notices later forks. The first value covers one from before this library was loaded.
// NOLINTNEXTLINE(*-throwing-static-initialization)
bool forked = (pthread_atfork(nullptr, nullptr, [] { forked = true; }), was_born_by_fork());

}  // namespace

std::optional<int> find_cpu_quota(const fs::path& root) {
  std::optional<int> least;
  std::ifstream groups(root / "proc/self/cgroup");
  // Each line is "number:controllers:path". In cgroup v2, the controllers are empty.
  for (std::string number, controllers, path; std::getline(groups, number, ':') &&
                                              std::getline(groups, controllers, ':') &&
                                              std::getline(groups, path);) {
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos)
      continue;
    // A group is also bound by those above it. In a container, the top one is often its own.
    for (fs::path group = fs::path(path).relative_path();; group = group.parent_path()) {
      if (const auto quota = quota_in(root / "sys/fs/cgroup" / controllers / group))
        least = std::min(*quota, least.value_or(*quota));
      if (group.empty()) break;
    }
  }
  return least;
}

int cpu_quota() {
  static const int quota = find_cpu_quota().value_or(std::numeric_limits<int>::max());
  return quota;
}

int usable_cores() {
  cpu_set_t allowed;
  const int cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                        ? CPU_COUNT(&allowed)
                        : static_cast<int>(std::thread::hardware_concurrency());
  return std::clamp(cores, 1, cpu_quota());
}

bool is_forked() { return forked; }

}  // namespace tilewright::runtime
