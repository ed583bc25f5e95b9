#pragma once

#include <vector>

#include "base/visibility.h"
#include "toolchain/cache.h"
#include "toolchain/files.h"
#include "toolchain/source.h"

namespace tilewright::toolchain {

using Words = std::vector<std::string>;

/// The host compiler, with the flags for one kind of source.
class TW_FOR_BINDINGS Toolchain {
 public:
  /// Takes TILEWRIGHT_CXX, else CXX, else the first of c++, g++ and clang++ on the PATH. It starts
  /// no process. If there is no such program, only compiling is an error, so a warm cache still
  /// works.
  explicit Toolchain(Words flags);
  static Toolchain for_emitted_code(const Words& target_flags);

  /// The program, and any words that the setting gave after it. Throws CompilerError if there is
  /// none.
  [[nodiscard]] const Words& compiler() const;
  [[nodiscard]] const std::vector<std::string>& flags() const { return flags_; }
  /// The cache, as this compiler sees it.
  [[nodiscard]] Cache cache() const;
  /// The part of a cache key that covers the headers, the processor and the flags.
  [[nodiscard]] std::string identity() const;

  /// Gives the bytes of a shared object, or throws CompilerError with the compiler's log.
  [[nodiscard]] std::string compile(const Source& source, const ScratchFolder& scratch) const;
  /// Compiles the pieces in parallel, and gives the paths of their object files.
  [[nodiscard]] Words compile_to_objects(const Source& source, const ScratchFolder& scratch) const;
  /// Makes a shared object that has its own copy of the runtime, and so needs only the system's
  /// libraries. `assembly` may include files from its folder.
  void link_with_runtime(const Words& objects, const Path& assembly, const std::string& name,
                         const Path& output) const;
  /// Runs the compiler, which is to write the file `output`, or throws CompilerError. `subject` is
  /// the user's file to name in the error, if there is one.
  void write(const Words& arguments, const Path& output, const Path& subject = {}) const;

  /// As `write`, and returns the bytes of `output`.
  [[nodiscard]] std::string run(const Words& arguments, const Path& output,
                                const Path& subject = {}) const;

 private:
  struct Job {
    Words arguments;
    Path output;
  };
  void run_all(const std::vector<Job>& jobs, const Path& subject) const;

  Words compiler_;
  std::string why_missing_;  ///< Set if there is no compiler.
  std::vector<std::string> flags_;
};

}  // namespace tilewright::toolchain
