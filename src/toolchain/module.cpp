#include "toolchain/module.h"

#include <dlfcn.h>

#include <atomic>

#include "base/check.h"
#include "toolchain/cache.h"

namespace tilewright::toolchain {

Module::Module(const Toolchain& toolchain, const std::string& source, const char* entry_point)
    : Module(
          toolchain.identity() + source,
          [&] { return toolchain.compile(source, ScratchFolder(Cache().folder())); }, entry_point) {
}

Module::Module(const std::string& recipe, const std::function<std::string()>& build,
               const char* entry_point) {
  const Cache cache;
  const auto load = [&](const std::string& binary) {
    // From a private copy, so that nothing which later happens to the cache can reach the mapping.
    // The loader takes a name that it has seen for the library that it already has.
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
