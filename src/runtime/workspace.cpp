#include "runtime/workspace.h"

#include "base/check.h"
#include "base/interrupt.h"

// NOLINTNEXTLINE(*-reserved-identifier, *-identifier-naming)
extern "C" [[gnu::weak]] void __asan_init();

namespace tilewright::runtime {
namespace {

constexpr std::int64_t kRetainedBytes = 4 << 20;

}  // namespace

Workspace::Memory Workspace::allocate(std::int64_t bytes) {
  Memory memory(
      bytes > 0 ? static_cast<char*>(std::aligned_alloc(64, static_cast<size_t>(bytes))) : nullptr,
      std::free);
  if (!memory)
    throw Error(text("out of memory: the kernel's temporaries need {} bytes",
                     static_cast<std::uint64_t>(bytes)));
  return memory;
}

Workspace::Workspace(std::int64_t bytes) {
  if (bytes == 0) return;
  // AddressSanitizer sees a step past the end only if the memory is no larger than was asked.
  if (bytes > 0 && bytes <= kRetainedBytes && __asan_init == nullptr && interrupt_depth() == 0) {
    // Pages that no kernel touches cost nothing.
    thread_local const Memory retained = allocate(kRetainedBytes);
    data_ = retained.get();
  } else {
    owned_ = allocate(bytes);
    data_ = owned_.get();
  }
}

}  // namespace tilewright::runtime
