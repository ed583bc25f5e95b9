#include "toolchain/process.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <memory>
#include <system_error>

#include "base/check.h"
#include "base/interrupt.h"
#include "runtime/host.h"

namespace tilewright::toolchain {
namespace {

using Clock = std::chrono::steady_clock;
constexpr size_t kMostOutput = 1 << 16;

/// Returns an error number, or 0.
int spawn(std::vector<std::string> command, int output, pid_t& child) {
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (std::string& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  // Give the child its own process group, so that one signal also kills the programs that it
  // starts.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  const int error =
      posix_spawn(&child, arguments[0], &actions, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

/// Reads what arrives within a short while. False at the end of the stream.
bool read_some(int input, std::string& output) {
  pollfd wanted{input, POLLIN, 0};
  if (poll(&wanted, 1, 50) <= 0) return true;
  std::array<char, 4096> chunk{};
  const ssize_t length = read(input, chunk.data(), chunk.size());
  if (length > 0 && output.size() < kMostOutput)
    output.append(chunk.data(), static_cast<size_t>(length));
  return length != 0;
}

/// Waits for the child and collects its output. Returns how it failed, or "" on success. It polls
/// the child and does not wait for the end of the pipe, since a process that another thread forks
/// can hold the pipe open.
std::string await(pid_t child, int input, double seconds, std::string& output) {
  const auto deadline = Clock::now() + std::chrono::duration<double>(seconds);
  int status = 0;
  const auto stop = [&] {
    kill(-child, SIGKILL);
    waitpid(child, &status, 0);
  };
  while (waitpid(child, &status, WNOHANG) == 0) {
    if (Clock::now() > deadline) {
      stop();
      return text("did not finish in {} seconds (see TILEWRIGHT_COMPILE_TIMEOUT)", seconds);
    }
    try {
      check_for_interrupt();
    } catch (...) {
      stop();
      throw;
    }
    if (!read_some(input, output)) usleep(100);
  }
  for (size_t before = std::string::npos; status != 0 && before != output.size();) {
    before = output.size();
    read_some(input, output);
  }
  if (WIFSIGNALED(status)) return text("was killed by signal {}", WTERMSIG(status));
  return WEXITSTATUS(status) == 0 ? "" : text("exited with status {}", WEXITSTATUS(status));
}

}  // namespace

double compile_seconds() { return runtime::numeric_setting("TILEWRIGHT_COMPILE_TIMEOUT", 600); }

Outcome run_process(const std::vector<std::string>& command, double seconds) {
  const auto not_started = [](int error) {
    return "could not be started: " + std::generic_category().message(error);
  };
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return {not_started(errno), ""};
  const std::shared_ptr<const int> reading(ends.data(), [](const int* end) { close(*end); });
  pid_t child = 0;
  const int error = spawn(command, ends[1], child);
  close(ends[1]);
  Outcome outcome;
  outcome.failure =
      error != 0 ? not_started(error) : await(child, ends[0], seconds, outcome.output);
  return outcome;
}

}  // namespace tilewright::toolchain
