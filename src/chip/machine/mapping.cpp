#include "chip/machine/mapping.h"

#include <sys/mman.h>

#include <cstdint>
#include <new>

namespace tilewright::npu {

// Each guard region is larger than the memory, so that a stray pointer is not mistaken for a
// pointer into a neighbouring mapping.
Mapping::Mapping(std::size_t bytes, std::size_t alignment)
    : bytes_(bytes), guard_((bytes | ((1U << 20U) - 1)) + 1) {
  if (bytes >> 44U != 0) throw std::bad_alloc();
  const std::size_t slack = alignment > 1 ? alignment : 0;
  void* start = mmap(nullptr, 3 * guard_ + slack, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
  const std::size_t skipped = -(reinterpret_cast<std::uintptr_t>(start) + guard_) % alignment;
  start_ = static_cast<char*>(start) + skipped;
  if (slack != 0) {
    munmap(start, skipped);
    munmap(start_ + 3 * guard_, slack - skipped);
  }
  if (mprotect(data(), bytes, PROT_READ | PROT_WRITE) != 0) {
    munmap(start_, 3 * guard_);
    throw std::bad_alloc();
  }
}

Mapping::~Mapping() { munmap(start_, 3 * guard_); }

}  // namespace tilewright::npu
