#pragma once

#include <string>
#include <vector>

namespace tilewright::toolchain {

struct Outcome {
  std::string failure;  ///< Such as "exited with status 1". Empty if it succeeded.
  std::string output;   ///< Standard output and error together.
};

/// How long a build may take.
double compile_seconds();

/// Runs a program, with no shell. After `seconds`, or an interrupt, it is killed with its children.
Outcome run_process(const std::vector<std::string>& command, double seconds);

}  // namespace tilewright::toolchain
