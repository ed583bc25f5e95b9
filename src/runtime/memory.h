#pragma once

#include <cstdint>
#include <cstdlib>
#include <memory>
#include <string_view>

namespace tilewright::runtime {

struct FreeMemory {
  void operator()(char* memory) const { std::free(memory); }
};
using Memory = std::unique_ptr<char, FreeMemory>;

inline constexpr std::int64_t kCacheLine = 64;

/// Memory that starts at a cache line. A large block has large pages, which spare a kernel that
/// reads it from end to end most of its TLB misses. If there is not enough, the Error says that
/// `purpose` needs it.
Memory allocate(std::int64_t bytes, std::string_view purpose);

}  // namespace tilewright::runtime
