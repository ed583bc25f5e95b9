#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

namespace tilewright::toolchain {

struct Outcome {
  std::string failure;  ///< Such as "exited with status 1". Empty if it succeeded.
  std::string output;   ///< Standard output and error together.
};

/// How long a build may take.
double compile_seconds();

using Command = std::vector<std::string>;

/// Runs programs, with no shell, up to `at_once` of them at a time. After `seconds`, or an
/// interrupt, a program is killed with its children. `on_end` is told of each as it ends, and may
/// throw to kill the rest.
void run_processes(std::span<const Command> commands, int at_once, double seconds,
                   const std::function<void(size_t, const Outcome&)>& on_end);

}  // namespace tilewright::toolchain
