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

/// All the buffers that one build keeps. Entry 0 is special: in its place the kernel is given a
/// flag for each entry, which is set if that buffer is new and the kernel must fill it.
using KeptBuffers = std::shared_ptr<const std::vector<KeptBuffer>>;

/// The kept buffers of one set of constant arguments. Builds that want the same recipe share one.
///
/// A store only grows: no buffer in it is ever changed or removed. When a constant changes, the
/// store's owner starts a new store, and calls that are under way finish with the old one.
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
