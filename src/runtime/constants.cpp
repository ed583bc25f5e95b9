#include "runtime/constants.h"

#include <algorithm>
#include <unordered_map>

#include "base/integers.h"

namespace tilewright::runtime {

const ConstantStore::Table* ConstantStore::find(const KeptBuffers& buffers) const {
  return tables_.find([&](const Table& table) { return table.buffers == buffers; });
}

ConstantStore::Loan::Loan(ConstantStore& store, const KeptBuffers& wanted)
    : store_(store), table_(store.find(wanted)) {
  if (table_ != nullptr) return;
  std::unordered_map<std::string_view, void*> known;
  store.tables_.for_each([&](const Table& table) {
    for (size_t i = 1; i < table.pointers.size(); ++i)
      known.emplace((*table.buffers)[i].recipe, table.pointers[i]);
  });

  table_ = &draft_;
  draft_.buffers = wanted;
  std::int64_t bytes = 0;
  for (const KeptBuffer& buffer : *wanted) {
    const bool is_new = !draft_.is_new.empty() && !known.contains(buffer.recipe);
    draft_.is_new.push_back(is_new ? 1 : 0);
    bytes += is_new ? round_up(buffer.bytes, kCacheLine) : 0;
  }
  // One block, so that even small weights lie in large pages.
  draft_.memory = allocate(bytes, "the values that the kernel keeps of its constants");
  char* next = draft_.memory.get();
  draft_.pointers = {draft_.is_new.data()};
  for (size_t i = 1; i < wanted->size(); ++i) {
    const auto& [recipe, size] = (*wanted)[i];
    draft_.pointers.push_back(draft_.is_new[i] == 0 ? known.at(recipe) : next);
    next += draft_.is_new[i] == 0 ? 0 : round_up(size, kCacheLine);
  }
}

void ConstantStore::Loan::publish() {
  // Another thread may have been first. Its copy is as good as this one.
  if (table_ != &draft_ || store_.find(draft_.buffers) != nullptr) return;
  std::ranges::fill(draft_.is_new, 0);
  table_ = &store_.tables_.add(std::move(draft_));
}

}  // namespace tilewright::runtime
