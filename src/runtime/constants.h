// What kernels have computed from one set of constant arguments.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/growing_list.h"

namespace tilewright::runtime {

/// A buffer that a build wants to keep from call to call.
struct KeptBuffer {
  std::string recipe;  ///< See `ir::Program::recipes`.
  std::int64_t bytes = 0;
};

/// Nothing in a store ever changes or goes. When a constant changes, its owner starts a new store,
/// and calls that are under way finish with the old one.
class ConstantStore {
  using Memory = std::unique_ptr<char, void (*)(void*)>;

 public:
  /// The kept buffers of one launch. Those that the store lacks are new, and the launch must fill
  /// them.
  class Loan {
   public:
    /// The first of `wanted` stands for the flags that say which are new.
    Loan(ConstantStore& store, std::span<const KeptBuffer> wanted);
    [[nodiscard]] void* const* pointers() const { return pointers_.data(); }
    /// Adds the new buffers to the store. Call it only once they are filled.
    void publish();

   private:
    ConstantStore& store_;
    std::vector<void*> pointers_;
    std::vector<std::uint8_t> is_new_;
    std::vector<std::pair<const KeptBuffer*, Memory>> new_buffers_;
  };

 private:
  struct Entry {
    std::string recipe;
    Memory memory;
  };
  GrowingList<Entry> entries_;
};

}  // namespace tilewright::runtime
