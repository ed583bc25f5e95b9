#include "runtime/constants.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>

#include "base/check.h"

namespace tilewright::runtime {
namespace {

char* allocate_kept(std::int64_t bytes) {
  // Weights are read from end to end by every call, and large pages spare those reads their TLB
  // misses.
  constexpr std::int64_t kLargePage = 2 << 20;
  const std::int64_t alignment = bytes >= kLargePage ? kLargePage : 64;
  void* memory = nullptr;
  if (posix_memalign(&memory, alignment, std::max<std::int64_t>(bytes, 1)) != 0)
    throw Error(
        text("out of memory: what the kernel keeps of its constants needs {} bytes", bytes));
  if (bytes >= kLargePage) madvise(memory, bytes / kLargePage * kLargePage, MADV_HUGEPAGE);
  return static_cast<char*>(memory);
}

}  // namespace

ConstantStore::Loan::Loan(ConstantStore& store, std::span<const KeptBuffer> wanted)
    : store_(store), pointers_(wanted.size()), is_new_(wanted.size()) {
  pointers_[0] = is_new_.data();
  for (size_t i = 1; i < wanted.size(); ++i) {
    const Entry* entry =
        store.entries_.find([&](const Entry& one) { return one.recipe == wanted[i].recipe; });
    is_new_[i] = entry == nullptr ? 1 : 0;
    if (entry == nullptr)
      new_buffers_.emplace_back(&wanted[i], Memory(allocate_kept(wanted[i].bytes), std::free));
    pointers_[i] = (entry == nullptr ? new_buffers_.back().second : entry->memory).get();
  }
}

void ConstantStore::Loan::publish() {
  for (auto& [buffer, memory] : new_buffers_) {
    // Another thread may have been first. Its copy is as good as this one.
    const auto is_same = [&, buffer = buffer](const Entry& one) {
      return one.recipe == buffer->recipe;
    };
    if (store_.entries_.find(is_same) == nullptr)
      store_.entries_.add({buffer->recipe, std::move(memory)});
  }
}

}  // namespace tilewright::runtime
