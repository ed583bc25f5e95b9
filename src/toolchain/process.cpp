#include "toolchain/process.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <list>
#include <system_error>
#include <utility>

#include "base/check.h"
#include "base/interrupt.h"
#include "runtime/settings.h"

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

/// A running program. It is killed if it is still running when this is destroyed.
class Child {
 public:
  Child(size_t number, const Command& command, double seconds)
      : number_(number), seconds_(seconds) {
    std::array ends{-1, -1};
    int error = pipe2(ends.data(), O_CLOEXEC) == 0 ? 0 : errno;
    if (error == 0) {
      error = spawn(command, ends[1], process_);
      close(ends[1]);
    }
    output_ = ends[0];
    is_running_ = error == 0;
    if (error != 0)
      outcome_.failure = "could not be started: " + std::generic_category().message(error);
  }
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() {
    stop();
    if (output_ >= 0) close(output_);
  }

  [[nodiscard]] size_t number() const { return number_; }
  [[nodiscard]] int output() const { return output_; }
  [[nodiscard]] const Outcome& outcome() const { return outcome_; }

  /// Collects the output so far, and kills the program if its time is up. The end is found with
  /// waitpid, and not by the pipe closing, since a process that another thread forks can hold the
  /// pipe open.
  bool has_ended() {
    int status = 0;
    if (!is_running_) return true;
    is_running_ = waitpid(process_, &status, WNOHANG) == 0;
    read_output();
    if (is_running_ && std::chrono::duration<double>(Clock::now() - start_).count() > seconds_) {
      stop();
      outcome_.failure =
          text("did not finish in {} seconds (see TILEWRIGHT_COMPILE_TIMEOUT)", seconds_);
    } else if (WIFSIGNALED(status)) {
      outcome_.failure = text("was killed by signal {}", WTERMSIG(status));
    } else if (WEXITSTATUS(status) != 0) {
      outcome_.failure = text("exited with status {}", WEXITSTATUS(status));
    }
    return !is_running_;
  }

 private:
  void read_output() {
    // No more than a pipe holds, so that a program that never stops writing cannot keep us here.
    std::string chunk(kMostOutput, '\0');
    pollfd wanted{output_, POLLIN, 0};
    const ssize_t length = poll(&wanted, 1, 0) > 0 ? read(output_, chunk.data(), chunk.size()) : 0;
    if (length > 0 && outcome_.output.size() < kMostOutput)
      outcome_.output.append(chunk.data(), static_cast<size_t>(length));
  }

  void stop() {
    if (!std::exchange(is_running_, false)) return;
    kill(-process_, SIGKILL);
    waitpid(process_, nullptr, 0);
  }

  size_t number_;
  double seconds_;
  Clock::time_point start_ = Clock::now();
  pid_t process_ = 0;
  int output_ = -1;
  bool is_running_ = false;
  Outcome outcome_;
};

/// Waits a short while for any child to write or to close its output.
void await_any(const std::list<Child>& children) {
  std::vector<pollfd> outputs;
  for (const Child& child : children) outputs.push_back({child.output(), POLLIN, 0});
  // A closed pipe is always ready, and its process may take a moment longer to end.
  if (poll(outputs.data(), outputs.size(), 50) > 0) usleep(100);
}

}  // namespace

double compile_seconds() { return runtime::numeric_setting("TILEWRIGHT_COMPILE_TIMEOUT", 600); }

void run_processes(std::span<const Command> commands, int at_once, double seconds,
                   const std::function<void(size_t, const Outcome&)>& on_end) {
  std::list<Child> children;
  for (size_t next = 0; next < commands.size() || !children.empty();) {
    for (; next < commands.size() && count(children) < at_once; ++next)
      children.emplace_back(next, commands[next], seconds);
    await_any(children);
    check_for_interrupt();
    children.remove_if([&](Child& child) {
      if (!child.has_ended()) return false;
      on_end(child.number(), child.outcome());
      return true;
    });
  }
}

}  // namespace tilewright::toolchain
