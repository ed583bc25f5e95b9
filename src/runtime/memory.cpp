#include "runtime/memory.h"

#include <sys/mman.h>

#include "base/check.h"

namespace tilewright::runtime {

Memory allocate(std::int64_t bytes, std::string_view purpose) {
  constexpr std::int64_t kLargePage = 2 << 20;
  void* memory = nullptr;
  const bool is_large = bytes >= kLargePage;
  if (bytes < 0 || posix_memalign(&memory, is_large ? kLargePage : kCacheLine,
                                  bytes + (bytes == 0 ? 1 : 0)) != 0)
    throw Error(
        text("out of memory: {} need {} bytes", purpose, static_cast<std::uint64_t>(bytes)));
  if (is_large) madvise(memory, bytes / kLargePage * kLargePage, MADV_HUGEPAGE);
  return Memory(static_cast<char*>(memory));
}

}  // namespace tilewright::runtime
