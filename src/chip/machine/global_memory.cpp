#include "chip/machine/global_memory.h"

#include <cstring>

#include "base/check.h"
#include "base/strides.h"

namespace tilewright::npu {
namespace {

/// Larger tensors are not isolated, since copying them would cost more than the checking does.
constexpr std::int64_t kLargestCopy = 4 << 20;

std::unique_ptr<Mapping> mapping_for(std::int64_t bytes) {
  return std::make_unique<Mapping>(bytes + kAllocatorRounding);
}

}  // namespace

void* const* GlobalMemory::add(Allocation allocation, std::int64_t offset) {
  if (allocation.bytes == 0) return &add_owned(0, allocation.name).pointer;
  return &parts_.emplace_back(Part{std::move(allocation), nullptr, offset}).pointer;
}

Shaped shaped(const TensorRef& tensor, const std::string& name) {
  if (!is_row_major(tensor))
    throw UserError("is not contiguous, and a kernel sees only its address");
  const std::int64_t bytes = is_empty(tensor) ? 0 : span_of(tensor).length;
  return {{static_cast<char*>(tensor.data), bytes, name, {}, tensor.writable},
          {tensor.shape.begin(), tensor.shape.begin() + tensor.rank}};
}

void* const* GlobalMemory::add_list(std::span<const Shaped> tensors, const std::string& name) {
  std::vector<std::uint64_t> words{0};
  for (size_t i = 0; i < tensors.size(); ++i) {
    const std::vector<std::int64_t>& shape = tensors[i].shape;
    words.push_back(shape.size() | (i == 0 ? tensors.size() : i) << 32U);
    words.insert(words.end(), shape.begin(), shape.end());
  }
  const size_t table = words[0] = words.size() * sizeof(std::uint64_t);
  Part& list = add_owned(static_cast<std::int64_t>(table + tensors.size() * sizeof(void*)), name);
  std::memcpy(list.allocation.data, words.data(), table);
  for (size_t i = 0; i < tensors.size(); ++i) {
    Allocation member = tensors[i].memory;
    member.name = text("tensor {} of {}", i, member.name);
    list_entries_.emplace_back(list.allocation.data + table + i * sizeof(void*), add(member));
  }
  return &list.pointer;
}

void* const* GlobalMemory::add_copy(std::string_view bytes, const std::string& name) {
  Part& part = add_owned(std::ssize(bytes), name);
  std::ranges::copy(bytes, part.allocation.data);
  return &part.pointer;
}

void* const* GlobalMemory::add_scratch(char* data, std::int64_t bytes, const std::string& name) {
  if (bytes < 0) throw UserError(text("has a size of {}", bytes));
  Part& part = data == nullptr || bytes == 0 ? add_owned(bytes, name)
                                             : parts_.emplace_back(Part{{data, bytes, name}});
  part.allocation.is_scratch = true;
  part.allocation.written = false;
  return &part.pointer;
}

GlobalMemory::Part& GlobalMemory::add_owned(std::int64_t bytes, const std::string& name) {
  auto mapping = mapping_for(bytes);
  char* const data = mapping->data();
  return parts_.emplace_back(Part{{data, bytes, name}, std::move(mapping)});
}

std::vector<Allocation> GlobalMemory::lay_out(bool isolate) {
  parts_.sort([](const Part& a, const Part& b) {
    return std::less()(a.allocation.data, b.allocation.data);
  });
  std::vector<Allocation> allocations;
  for (auto first = parts_.begin(), last = first; first != parts_.end(); first = last) {
    // Arguments that overlap are one allocation.
    Allocation whole = first->allocation;
    for (++last; last != parts_.end() && last->allocation.data - whole.data < whole.bytes; ++last) {
      const Allocation& part = last->allocation;
      if (const std::int64_t end = part.data - whole.data + part.bytes; end > whole.bytes) {
        whole.bytes = end;
        whole.rounding = part.rounding;
      }
      if (part.name != first->allocation.name) whole.name += " and " + part.name;
      whole.writable |= part.writable;
      whole.written |= part.written;
    }
    const bool copies = isolate && !first->owned && whole.bytes <= kLargestCopy;
    char* const data =
        placed_.emplace_back(Placed{whole, copies ? mapping_for(whole.bytes) : nullptr}).data();
    if (copies) std::memcpy(data, whole.data, whole.bytes);
    for (auto part = first; part != last; ++part)
      part->pointer = data + (part->allocation.data - whole.data) + part->offset;
    whole.data = data;
    whole.has_slack = copies || first->owned;
    allocations.push_back(std::move(whole));
  }
  for (const auto& [entry, pointer] : list_entries_)
    std::memcpy(entry, static_cast<const void*>(pointer), sizeof(void*));
  std::ranges::sort(allocations, std::less(), &Allocation::data);
  std::ranges::sort(placed_, std::less(), &Placed::data);
  return allocations;
}

void GlobalMemory::write_back(Report& report) {
  for (size_t i = 0; i < placed_.size(); ++i) {
    const auto& [original, copy] = placed_[i];
    // Comparing with the copy also finds writes through raw pointers, which the traffic counts
    // miss.
    const bool differs =
        copy && original.writable && std::memcmp(original.data, copy->data(), original.bytes) != 0;
    if (differs) std::memcpy(original.data, copy->data(), original.bytes);
    if (differs || report.global[i].traffic.written > 0)
      report.written.emplace_back(original.data, original.bytes);
  }
}

}  // namespace tilewright::npu
