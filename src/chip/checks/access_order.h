// Finds accesses to local memory, within one vector function, that conflict with no LocalMemBar
// between them.
#pragma once

#include "chip/machine/memory.h"

namespace tilewright::npu {

class AccessOrder {
 public:
  /// In the order of the bits of AccessKinds.
  enum class Kind : std::uint8_t { VectorStore, VectorLoad, ScalarStore, ScalarLoad };
  static constexpr bool is_store(Kind kind) {
    return kind == Kind::VectorStore || kind == Kind::ScalarStore;
  }

  /// One load or store. Accesses are numbered from 1, in program order.
  struct Use {
    std::uint64_t number = 0;
    /// The register that is loaded or stored. Two accesses through the same register are ordered.
    const void* through = nullptr;
    /// The bytes that it uses of one 32-byte block, with a bit for each.
    std::uint32_t bytes = 0;
    std::uint16_t call = 0;
    Kind kind = Kind::VectorStore;
  };

  /// Orders the kinds in `later` after all accesses so far of the kinds in `earlier`.
  void add_barrier(unsigned earlier, unsigned later) {
    for (size_t from = 0; from < kKinds; ++from) {
      for (size_t to = 0; to < kKinds; ++to) {
        if ((earlier >> from & later >> to & 1U) != 0) ordered_up_to_[from][to] = latest_;
      }
    }
  }

  std::uint64_t next_number() { return ++latest_; }

  /// Records an access, and calls `see(bytes, earlier)` for each earlier access that conflicts with
  /// it. `newest_load` is the number of the latest load that a stored value was computed from. A
  /// store must wait for its value, so it counts as ordered after that load and all before it.
  template <class See>
  void add(Range range, Use now, std::uint64_t newest_load, const See& see) {
    if (range.last > kBlockBytes * std::ssize(blocks_))
      blocks_.resize(2 * divide_up(range.last, kBlockBytes));
    for (std::int64_t start = range.first & -kBlockBytes; start < range.last;
         start += kBlockBytes) {
      const Range part = common(range, {start, start + kBlockBytes});
      now.bytes =
          static_cast<std::uint32_t>(low_bits(part.last - part.first) << (part.first - start));
      Block& block = blocks_[start / kBlockBytes];
      const auto compare = [&](const Use& earlier) {
        const std::uint32_t shared = earlier.bytes & now.bytes;
        if (shared == 0 || is_ordered(earlier, now.kind) || earlier.through == now.through) return;
        see(Range{start + std::countr_zero(shared), start + std::bit_width(shared)}, earlier);
      };
      if (block.store.number != now.number) compare(block.store);
      if (is_store(now.kind) && block.load.number > newest_load) compare(block.load);
      // Earlier accesses to the block's other bytes are remembered while they may still conflict.
      Use& own = is_store(now.kind) ? block.store : block.load;
      const std::uint32_t kept =
          is_ordered(own, is_store(now.kind) ? Kind::VectorLoad : Kind::VectorStore) ? 0
                                                                                     : own.bytes;
      own = now;
      own.bytes |= kept;
    }
  }

 private:
  static constexpr size_t kKinds = 4;

  struct Block {
    Use store;
    Use load;
  };

  [[nodiscard]] bool is_ordered(const Use& earlier, Kind later) const {
    return earlier.number <=
           ordered_up_to_[static_cast<size_t>(earlier.kind)][static_cast<size_t>(later)];
  }

  std::vector<Block> blocks_;
  std::array<std::array<std::uint64_t, kKinds>, kKinds> ordered_up_to_{};
  std::uint64_t latest_ = 0;
};

}  // namespace tilewright::npu
