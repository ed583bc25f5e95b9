// What kernels have computed from one set of constant arguments.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/growing_list.h"
#include "runtime/memory.h"

namespace tilewright::runtime {

/// A buffer that a build wants to keep from call to call.
struct KeptBuffer {
  std::string recipe;  ///< See `ir::Program::recipes`.
  std::int64_t bytes = 0;
};

/// All that one build keeps. The first stands for the flags that say which of the others are new.
using KeptBuffers = std::shared_ptr<const std::vector<KeptBuffer>>;

/// Nothing in a store ever changes or goes. When a constant changes, its owner starts a new store,
/// and calls that are under way finish with the old one.
class ConstantStore {
  /// Where one build's buffers are. It owns those that no earlier build had.
  struct Table {
    KeptBuffers buffers;
    std::vector<void*> pointers;
    std::vector<std::uint8_t> is_new;
    Memory memory;
  };

 public:
  /// The kept buffers of one launch. Those that the store lacks are new, and the launch must fill
  /// them.
  class Loan {
   public:
    Loan(ConstantStore& store, const KeptBuffers& wanted);

    [[nodiscard]] void* const* pointers() const { return table_->pointers.data(); }
    /// Adds the new buffers to the store. Call it only once they are filled.
    void publish();

   private:
    ConstantStore& store_;
    const Table* table_;
    Table draft_;
  };

 private:
  [[nodiscard]] const Table* find(const KeptBuffers& buffers) const;

  GrowingList<Table> tables_;
};

}  // namespace tilewright::runtime
