#include "toolchain/toolchain.h"

#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <iterator>
#include <set>
#include <sstream>

#include "base/check.h"
#include "runtime/host.h"
#include "toolchain/process.h"

namespace tilewright::toolchain {
namespace {

namespace fs = std::filesystem;

// The prelude does the vectorising, unrolling and inlining, which leaves -O2 little to add but
// time.
constexpr std::string_view kFlags =
    "-std=c++20 -O1 -fwrapv -ffp-contract=off -fno-strict-aliasing -fno-math-errno -fno-exceptions "
    "-fno-rtti -fno-stack-protector -fno-asynchronous-unwind-tables -fvisibility=hidden -fPIC "
    "-shared -nostdlib -pipe -w";

Words split(std::string_view line) {
  std::istringstream stream{std::string(line)};
  return {std::istream_iterator<std::string>(stream), {}};
}

std::optional<Path> find_program(const std::string& name) {
  const auto runs = [](const Path& path) {
    return access(path.c_str(), X_OK) == 0 && fs::is_regular_file(path);
  };
  if (name.find('/') != std::string::npos)
    return runs(name) ? std::optional(fs::absolute(name)) : std::nullopt;
  std::istringstream folders(runtime::setting("PATH"));
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (!folder.empty() && runs(Path(folder) / name)) return fs::absolute(Path(folder) / name);
  }
  return std::nullopt;
}

Words find_compiler() {
  for (const char* variable : {"TILEWRIGHT_CXX", "CXX"}) {
    const std::string given = runtime::setting(variable);
    Words words = split(given);
    if (words.empty()) continue;
    // A path with spaces in it, or else a command such as "ccache g++".
    if (const auto path = find_program(given)) return {*path};
    const auto path = find_program(words[0]);
    if (!path)
      throw CompilerError(
          text("the C++ compiler '{}', which {} names, was not found", given, variable));
    words[0] = *path;
    return words;
  }
  for (const char* name : {"c++", "g++", "clang++"}) {
    if (const auto path = find_program(name)) return {*path};
  }
  throw CompilerError(
      "no C++ compiler was found on the PATH; install g++ 12 or clang++ 14 or later, or set "
      "TILEWRIGHT_CXX");
}

std::string headers_digest() {
  const Path folder = installation() / "include/tilewright";
  std::error_code error;
  const std::set<Path> paths{fs::recursive_directory_iterator(
                                 folder, fs::directory_options::follow_directory_symlink, error),
                             {}};
  if (error)
    throw CompilerError(text("the installation is incomplete: cannot read '{}'", folder.string()));
  return digest(join(paths, "", [](const Path& path) {
    return path.extension() == ".h" ? read_file(path).value_or("") : "";
  }));
}

/// The processor's model and features, for the cache key. The flags alone do not say which
/// instructions a binary uses, since a user can add -march=native.
std::string describe_processor() {
  std::ifstream facts("/proc/cpuinfo");
  std::string found;
  for (std::string line; std::getline(facts, line) && !line.empty();) {
    for (const char* key : {"model name", "flags", "Features", "CPU part"})
      found += line.starts_with(key) ? line + '\n' : "";
  }
  return found;
}

}  // namespace

Toolchain::Toolchain(Words flags) : compiler_(find_compiler()), flags_(std::move(flags)) {
  std::ranges::copy(split(runtime::setting("TILEWRIGHT_CXXFLAGS")), std::back_inserter(flags_));
}

Toolchain Toolchain::for_emitted_code(const Words& target_flags) {
  Words flags = split(kFlags);
  flags.insert(flags.end(), target_flags.begin(), target_flags.end());
  return Toolchain(std::move(flags));
}

std::string Toolchain::identity() const {
  static const std::string headers = headers_digest();
  static const std::string processor = describe_processor();
  // Identify the compiler by its file, since asking for its version would start a process.
  const std::string programs = join(compiler_, " ", [](const std::string& word) {
    const auto path = find_program(word);
    return path ? identity_of(*path) : word;
  });
  return text("tilewright {}\nheaders {}\n{}{}\n{}\n", TILEWRIGHT_VERSION, headers, processor,
              programs, join(flags_, " "));
}

std::string Toolchain::compile(const std::string& source, const ScratchFolder& scratch) const {
  return run({"-I", installation() / "include", scratch.add("kernel.cpp", source), "-lm", "-lc"},
             scratch.path() / "built.so");
}

std::string Toolchain::run(const Words& arguments, const Path& output, const Path& subject) const {
  Words command = compiler_;
  for (const Words& more : {flags_, arguments, Words{"-o", output}}) {
    command.insert(command.end(), more.begin(), more.end());
  }
  Outcome outcome = run_process(command, compile_seconds());
  if (outcome.failure.empty()) {
    if (auto binary = read_file(output)) return std::move(*binary);
    outcome.failure = "wrote no library";
  }
  if (!subject.empty()) {
    throw CompilerError(text("{} does not build: the C++ compiler '{}' {}.\n{}", subject.string(),
                             compiler_[0], outcome.failure, outcome.output));
  }
  throw CompilerError(text(
      "the C++ compiler '{}' {}. Kernels need g++ 12 or clang++ 14, or later.\ncommand: {}\n{}",
      compiler_[0], outcome.failure, join(command, " "), outcome.output));
}

}  // namespace tilewright::toolchain
