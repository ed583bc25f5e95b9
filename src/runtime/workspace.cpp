#include "runtime/workspace.h"

#include <atomic>

#include "base/interrupt.h"

// NOLINTNEXTLINE(*-reserved-identifier, *-identifier-naming)
extern "C" [[gnu::weak]] void __asan_init();

namespace tilewright::runtime {
namespace {

constexpr std::int64_t kBytesOfEachThread = 4 << 20;
constexpr std::int64_t kMostSpareBytes = 256 << 20;
constexpr std::string_view kPurpose = "the kernel's temporaries";

/// The large block that the process keeps between launches. It is swapped atomically, since a fork
/// could leave a mutex locked for ever.
struct Spare {
  Spare() = default;
  Spare(const Spare&) = delete;
  Spare& operator=(const Spare&) = delete;
  ~Spare() { exchange(nullptr); }

  std::unique_ptr<Workspace::Block> exchange(std::unique_ptr<Workspace::Block> other) {
    return std::unique_ptr<Workspace::Block>(block.exchange(other.release()));
  }

  std::atomic<Workspace::Block*> block = nullptr;
} spare;

/// AddressSanitizer sees a step past the end only if the memory is no larger than was asked.
bool may_reuse() { return __asan_init == nullptr; }

}  // namespace

Workspace::Workspace(std::int64_t bytes) {
  if (bytes == 0) return;
  if (bytes > 0 && bytes <= kBytesOfEachThread && may_reuse() && interrupt_depth() == 0) {
    // Pages that no kernel touches cost nothing.
    thread_local const Memory retained = allocate(kBytesOfEachThread, kPurpose);
    data_ = retained.get();
    return;
  }
  owned_ = spare.exchange(nullptr);
  if (!owned_ || owned_->bytes < bytes || bytes < 0) {
    owned_.reset();
    owned_ = std::make_unique<Block>(Block{allocate(bytes, kPurpose), bytes});
  }
  data_ = owned_->memory.get();
}

Workspace::~Workspace() {
  if (owned_ && owned_->bytes <= kMostSpareBytes && may_reuse()) spare.exchange(std::move(owned_));
}

}  // namespace tilewright::runtime
