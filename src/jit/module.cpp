#include "jit/module.h"

#include <dlfcn.h>

#include <atomic>

#include "base/check.h"
#include "jit/cache.h"

namespace tilewright::jit {

Module::Module(const Toolchain& toolchain, const std::string& source, const char* entry_point) {
  const Cache cache;
  const auto build = [&] { return toolchain.compile(source, ScratchFolder(cache.folder())); };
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
      throw CompilerError(text("what '{}' built cannot be loaded: {}", toolchain.compiler()[0],
                               dlerror()));  // NOLINT(concurrency-mt-unsafe)
    }
  };
  cache.obtain(toolchain.identity() + source, build, load);
}

}  // namespace tilewright::jit
