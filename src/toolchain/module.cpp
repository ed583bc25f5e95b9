#include "toolchain/module.h"

#include <dlfcn.h>

#include <atomic>

#include "base/check.h"
#include "toolchain/cache.h"

namespace tilewright::toolchain {

Module::Module(const Toolchain& toolchain, const Source& source, const char* entry_point)
    : Module(
          toolchain.cache(), toolchain.identity() + source.whole(),
          [&] { return toolchain.compile(source, ScratchFolder(Cache().folder())); }, entry_point) {
}

Module::Module(const Cache& cache, const std::string& recipe,
               const std::function<std::string()>& build, const char* entry_point) {
  const auto load = [&](const std::string& binary) {
    // Load a private copy, so that later changes to the cache cannot affect the mapped file. Each
    // copy gets a new name, because dlopen returns the old library for a name that it has seen.
    static std::atomic<int> loaded = 0;
    const ScratchFolder scratch(cache.folder());
    if (void* handle = dlopen(scratch.add(text("kernel{}.so", loaded++), binary).c_str(),
                              RTLD_NOW | RTLD_LOCAL)) {
      library_ = {handle, dlclose};
      entry_ = dlsym(handle, entry_point);
    }
    if (entry_ == nullptr) {
      throw CompilerError(text("what the C++ compiler built cannot be loaded: {}",
                               dlerror()));  // NOLINT(concurrency-mt-unsafe)
    }
  };
  cache.obtain(recipe, build, load);
}

}  // namespace tilewright::toolchain
