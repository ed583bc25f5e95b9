#include "runtime/threads.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <thread>

#include "base/files.h"
#include "runtime/cores.h"
#include "runtime/team.h"
#include "toolchain/files.h"

namespace tilewright::runtime {
namespace {

using Files = std::vector<std::pair<Path, std::string>>;

std::optional<int> quota_with(const Files& files) {
  const toolchain::ScratchFolder root(testing::TempDir());
  for (const auto& [path, content] : files) {
    std::filesystem::create_directories(root.path() / path.parent_path());
    EXPECT_TRUE(write_file(root.path() / path, content));
  }
  return find_cpu_quota(root.path());
}

TEST(Quota, IsTheLeastOfAGroupAndThoseAboveIt) {
  EXPECT_EQ(quota_with({{"proc/self/cgroup", "0::/pods/one/two\n"},
                        {"sys/fs/cgroup/pods/cpu.max", "800000 100000\n"},
                        {"sys/fs/cgroup/pods/one/cpu.max", "250000 100000\n"},
                        {"sys/fs/cgroup/pods/one/two/cpu.max", "max 100000\n"}}),
            3);
}

TEST(Quota, IsFoundWhereAContainerSeesOnlyItsOwnGroup) {
  EXPECT_EQ(quota_with({{"proc/self/cgroup", "5:cpuset:/docker/1\n4:cpu,cpuacct:/docker/1\n"},
                        {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "50000\n"},
                        {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n"}}),
            1);
}

TEST(Quota, MayBeAbsent) {
  EXPECT_EQ(quota_with({}), std::nullopt);
  EXPECT_EQ(quota_with({{"proc/self/cgroup", "1:cpu:/\n0::/\n"},
                        {"sys/fs/cgroup/cpu.max", "max 100000\n"},
                        {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n"},
                        {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"}}),
            std::nullopt);
}

TEST(Team, RunsEachTaskOnceEvenIfAHelperNeverComes) {
  constexpr int kMembers = 4;
  Team team([] { return false; });
  std::vector<std::jthread> helpers;
  for (int member = 1; member < kMembers - 1; ++member)
    helpers.emplace_back([&team, member] { team.help(member); });

  std::array<int, 97> runs{};
  std::array<int, 97> expected{};
  const auto count_runs = [](const void* body, std::int64_t first, std::int64_t last) {
    for (; first < last; ++first) ++static_cast<int*>(const_cast<void*>(body))[first];
  };
  for (int job = 0; job < 2000; ++job) {
    const int tasks = 1 + job % 97;
    team.run({count_runs, runs.data(), tasks, 2 + job % 3, 1 + job % 5, 1 + job % 11});
    for (int task = 0; task < tasks; ++task) ++expected[task];
    if (runs != expected) break;
  }
  team.dismiss();
  EXPECT_EQ(runs, expected);
}

}  // namespace
}  // namespace tilewright::runtime
