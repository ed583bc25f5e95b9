#include "runtime/library.h"

#include <dlfcn.h>
#include <link.h>

#include "base/check.h"
#include "runtime/settings.h"

namespace tilewright::runtime {

OptionalLibrary::OptionalLibrary(const char* setting, std::vector<std::string> names,
                                 const std::string& complaint) {
  if (std::string given = runtime::setting(setting); !given.empty()) names = {std::move(given)};
  std::string reasons;
  for (const std::string& name : names) {
    handle_ = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle_ != nullptr) return;
    reasons += text("\n  {}", dlerror());  // NOLINT(concurrency-mt-unsafe)
  }
  throw CompilerError(text("{}, or set {} to its file:{}", complaint, setting, reasons));
}

std::string OptionalLibrary::path() const {
  const link_map* map = nullptr;
  dlinfo(handle_, RTLD_DI_LINKMAP, &map);
  return map->l_name;
}

void* OptionalLibrary::symbol(const char* name) const {
  void* found = dlsym(handle_, name);
  if (found == nullptr)
    throw CompilerError(text("'{}' has no {}; it may be too old", path(), name));
  return found;
}

}  // namespace tilewright::runtime
