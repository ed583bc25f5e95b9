#pragma once

#include <vector>

#include "base/visibility.h"
#include "toolchain/files.h"

namespace tilewright::toolchain {

using Words = std::vector<std::string>;

/// The host compiler, with the flags for one kind of source.
class TW_FOR_BINDINGS Toolchain {
 public:
  /// Takes TILEWRIGHT_CXX, else CXX, else the first of c++, g++ and clang++ on the PATH. It starts
  /// no process, and throws CompilerError if there is no such program.
  explicit Toolchain(Words flags);
  static Toolchain for_emitted_code(const Words& target_flags);

  /// The program, and any words that the setting gave after it.
  [[nodiscard]] const std::vector<std::string>& compiler() const { return compiler_; }
  [[nodiscard]] const std::vector<std::string>& flags() const { return flags_; }
  /// The part of a cache key that covers everything but the source: headers, processor, compiler
  /// and flags.
  [[nodiscard]] std::string identity() const;

  /// Gives the bytes of a shared object, or throws CompilerError with the compiler's log.
  [[nodiscard]] std::string compile(const std::string& source, const ScratchFolder& scratch) const;

  /// Runs the compiler, and returns the bytes of `output` or throws CompilerError. `subject` is the
  /// user's file to name in the error, if there is one.
  [[nodiscard]] std::string run(const Words& arguments, const Path& output,
                                const Path& subject = {}) const;

 private:
  std::vector<std::string> compiler_;
  std::vector<std::string> flags_;
};

}  // namespace tilewright::toolchain
