#include "toolchain/toolchain.h"

#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <iterator>
#include <set>
#include <sstream>

#include "base/check.h"
#include "runtime/cores.h"
#include "runtime/settings.h"
#include "toolchain/process.h"
#include "toolchain/progress.h"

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

/// Deals the pieces out to files of about equal length, the longest first. Each file parses the
/// preamble again, so there are only enough of them to keep the cores busy to the end.
std::vector<std::string> files_of(const Source& source, int cores) {
  constexpr size_t kShortestFile = 4000;
  std::vector<std::string> pieces = source.pieces;
  std::ranges::stable_sort(pieces, std::greater(), &std::string::size);
  const size_t most = std::min<size_t>(std::max<size_t>(pieces.size(), 1), 3 * cores);
  std::vector files(std::clamp<size_t>(source.whole().size() / kShortestFile, 1, most),
                    source.preamble);
  for (const std::string& piece : pieces)
    *std::ranges::min_element(files, {}, &std::string::size) += piece;
  return files;
}

}  // namespace

const Words& Toolchain::compiler() const {
  if (compiler_.empty()) throw CompilerError(why_missing_);
  return compiler_;
}

Toolchain::Toolchain(Words flags) : flags_(std::move(flags)) {
  try {
    compiler_ = find_compiler();
  } catch (const CompilerError& missing) {
    why_missing_ = missing.what();
  }
  std::ranges::copy(split(runtime::setting("TILEWRIGHT_CXXFLAGS")), std::back_inserter(flags_));
}

Toolchain Toolchain::for_emitted_code(const Words& target_flags) {
  Words flags = split(kFlags);
  flags.insert(flags.end(), target_flags.begin(), target_flags.end());
  return Toolchain(std::move(flags));
}

Cache Toolchain::cache() const {
  // Identify the compiler by its file, since asking for its version would start a process.
  return Cache(join(compiler_, " ", [](const std::string& word) {
    const auto path = find_program(word);
    return path ? identity_of(*path) : word;
  }));
}

std::string Toolchain::identity() const {
  static const std::string headers = headers_digest();
  static const std::string processor = describe_processor();
  return text("tilewright {}\nheaders {}\n{}{}\n", TILEWRIGHT_VERSION, headers, processor,
              join(flags_, " "));
}

std::string Toolchain::compile(const Source& source, const ScratchFolder& scratch) const {
  Words inputs = source.pieces.empty() ? Words{"-I", installation() / "include",
                                               scratch.add("kernel.cpp", source.preamble)}
                                       : compile_to_objects(source, scratch);
  inputs.insert(inputs.end(), {"-lm", "-lc"});
  return run(inputs, scratch.path() / "built.so");
}

Words Toolchain::compile_to_objects(const Source& source, const ScratchFolder& scratch) const {
  std::vector<Job> jobs;
  Words objects;
  for (const std::string& file : files_of(source, runtime::usable_cores())) {
    const Path path = scratch.add(text("part{}.cpp", jobs.size()), file);
    jobs.push_back({{"-I", installation() / "include", "-c", path},
                    objects.emplace_back(Path(path).replace_extension(".o"))});
  }
  run_all(jobs, {});
  return objects;
}

void Toolchain::link_with_runtime(const Words& objects, const Path& assembly,
                                  const std::string& name, const Path& output) const {
  Toolchain linker = *this;
  std::erase(linker.flags_, "-nostdlib");
  Words arguments = objects;
  arguments.insert(arguments.end(), {"-I", assembly.parent_path(), assembly,
                                     installation() / "lib/libtilewright_saved.a", "-Xlinker",
                                     "-soname", "-Xlinker", name});
  // It is never unloaded, since OpenMP's threads would be left running code that has gone.
  std::ranges::copy(
      split(
          "-Wl,--exclude-libs,ALL,--gc-sections,-Bsymbolic,-z,nodelete " TILEWRIGHT_OPENMP_LIBRARY),
      std::back_inserter(arguments));
  linker.write(arguments, output);
}

void Toolchain::write(const Words& arguments, const Path& output, const Path& subject) const {
  run_all({{arguments, output}}, subject);
}

std::string Toolchain::run(const Words& arguments, const Path& output, const Path& subject) const {
  write(arguments, output, subject);
  return read_file(output).value_or("");
}

void Toolchain::run_all(const std::vector<Job>& jobs, const Path& subject) const {
  std::vector<Command> commands;
  for (const auto& [arguments, output] : jobs) {
    Command& command = commands.emplace_back(compiler());
    for (const Words& more : {flags_, arguments, Words{"-o", output}})
      command.insert(command.end(), more.begin(), more.end());
  }
  Progress progress(jobs.size());
  const auto check_outcome = [&](size_t job, const Outcome& outcome) {
    if (outcome.failure.empty() && fs::is_regular_file(jobs[job].output)) return progress.advance();
    const std::string failure = outcome.failure.empty() ? "wrote no library" : outcome.failure;
    if (!subject.empty()) {
      throw CompilerError(text("{} does not build: the C++ compiler '{}' {}.\n{}", subject.string(),
                               compiler_[0], failure, outcome.output));
    }
    throw CompilerError(text(
        "the C++ compiler '{}' {}. Kernels need g++ 12 or clang++ 14, or later.\ncommand: {}\n{}",
        compiler_[0], failure, join(commands[job], " "), outcome.output));
  };
  run_processes(commands, runtime::usable_cores(), compile_seconds(), check_outcome);
}

}  // namespace tilewright::toolchain
