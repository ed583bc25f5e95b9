// How much of the machine this process may use.
#pragma once

#include <filesystem>
#include <optional>

namespace tilewright::runtime {

/// The cores' worth of time that the process's control groups allow, rounded up, as when a
/// container is run with `--cpus`. `root` is the top of the file system, which a test may replace.
std::optional<int> find_cpu_quota(const std::filesystem::path& root = "/");
/// The same, read once. With no quota, it is the largest int.
int cpu_quota();

/// The cores that the process may run on, within its quota.
int usable_cores();

/// Whether this process is a fork that has not called exec. OpenMP cannot be used there: it would
/// wait for ever on threads that stayed behind in the parent.
bool is_forked();

}  // namespace tilewright::runtime
