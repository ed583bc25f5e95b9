#pragma once

#include <functional>
#include <memory>

#include "toolchain/toolchain.h"

namespace tilewright::toolchain {

/// A source file that has been compiled, or found in the cache, and loaded into this process.
class TW_FOR_BINDINGS Module {
 public:
  /// Throws CompilerError if the source does not build, or does not define `entry_point`.
  Module(const Toolchain& toolchain, const Source& source, const char* entry_point);

  /// `recipe` is the cache key, and must cover everything that affects the library. `build` returns
  /// the library's bytes, and is called only on a cache miss.
  Module(const Cache& cache, const std::string& recipe, const std::function<std::string()>& build,
         const char* entry_point);

  template <class Function>
  [[nodiscard]] Function* entry() const {
    return reinterpret_cast<Function*>(entry_);
  }

 private:
  std::shared_ptr<void> library_;
  void* entry_ = nullptr;
};

}  // namespace tilewright::toolchain
