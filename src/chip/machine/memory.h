// A core's memories and their buffers, global memory and its allocations, and the ranges of each
// that an instruction touches.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/integers.h"
#include "chip/checks/clocks.h"
#include "chip/machine/range_map.h"
#include "tilewright/error.h"
#include "tilewright/npu/instructions.h"
#include "tiling/chips.h"

namespace tilewright::npu {

constexpr std::uint64_t low_bits(std::uint64_t count) {
  return count >= 64 ? ~0ULL : (1ULL << count) - 1;
}
/// Calls `see(first, last)` for each run of set bits.
template <class See>
void for_each_run(std::uint64_t bits, const See& see) {
  while (bits != 0) {
    const int first = std::countr_zero(bits);
    see(first, first + std::countr_one(bits >> first));
    bits &= bits + (std::uint64_t{1} << first);
  }
}

constexpr Range common(Range a, Range b) {
  return {std::max(a.first, b.first), std::min(a.last, b.last)};
}
constexpr bool is_empty(Range range) { return range.first >= range.last; }

/// The model's local memory. It is larger than any chip's, so that a kernel which asks for too
/// much can still run.
inline constexpr std::int64_t kLocalCapacity = 1 << 20;
/// The top of local memory is the model's internal buffer. Its id comes before those of the
/// kernel's buffers.
inline constexpr std::int64_t kInternalBufferBytes = 128 << 10;
inline constexpr int kInternalBuffer = 0;

/// A vector core has the first of these, and a cube core the others.
enum class Memory : std::uint8_t { Unified, L1, L0A, L0B, L0C, Bias, Scales };
inline constexpr int kMemories = 7;

Memory memory_at(Position position);
std::string_view name_of(Memory memory);
/// All of a core's memories are parts of one range of addresses. This is where one starts.
std::int64_t start_of(Memory memory);
Range range_of(Memory memory, const tiling::Chip& chip);

struct Buffer {
  enum class State : std::uint8_t { Free, Allocated, Enqueued };

  Range range;
  Position position = Position::VecCalc;
  Site declared;
  int queue = kUnbound;
  State state = State::Allocated;  ///< Only the buffers of a queue change state.
  Site changed = {};
  std::optional<Event> freed = {};
  std::int32_t tag = 0;
  /// The kernel has taken a raw pointer to the buffer, and the model cannot see what it does with
  /// it.
  bool exposed = false;
  int pool = kUnbound;
  bool is_static = false;  ///< The kernel chose its address.
  bool is_spare = false;   ///< It is borrowed from what the TPipe has not handed out.
  Memory memory = memory_at(position);
};

struct Queue {
  struct Entry {
    LocalView tensor;
    Event event;
  };

  QueueShape shape;
  Site declared;
  std::vector<int> buffers = {};
  size_t next = 0;
  std::deque<Entry> waiting = {};
  /// EnQue or FreeTensor has been given a buffer that is not this queue's.
  bool carried_foreign = false;
  /// AllocTensor found no free buffer, and took one that the kernel still held. The states of the
  /// queue's buffers are unreliable from then on, and are not checked.
  bool reclaimed = false;
};

/// A TBufPool: a range of local memory that is cut into buffers again after each reset.
struct Pool {
  Range range;
  int most_buffers;
  Site declared;
  std::int64_t used = 0;
  std::vector<int> buffers = {};
  std::set<int> used_buffers = {};  ///< Since the last reset.
};

/// How a core's local memory is divided. Ids stay valid when the TPipe is reset.
struct Layout {
  std::vector<Buffer> buffers{
      {{kLocalCapacity - kInternalBufferBytes, kLocalCapacity}, Position::VecCalc, {}}};
  std::vector<Queue> queues;
  std::vector<Pool> pools;
  std::vector<int> pointed_to;  ///< The buffers that the kernel has raw pointers to, latest last.
  /// The address of each `__ubuf__` array, by a key that identifies its declaration. The array
  /// whose size the launch gives has a null key.
  std::map<const void*, std::int64_t> arrays;
  std::int64_t array_bytes = 0;
  int first_live_buffer = kInternalBuffer + 1;
  int initialised = 0;
  int first_live_queue = 0;
  std::array<std::int64_t, kMemories> used{};
  void* pipe = nullptr;
  Site pipe_declared;

  std::int64_t& used_of(Memory memory) { return used[static_cast<size_t>(memory)]; }
};

/// Room for an instruction's intermediate data. It is part of local memory, so that the checker
/// tracks garbage through it as through any buffer.
inline LocalView internal_buffer() {
  return {kLocalCapacity - kInternalBufferBytes, kInternalBufferBytes, kInternalBuffer};
}

/// Consecutive bytes of local memory, seen as elements.
struct Piece {
  std::int64_t address = 0;
  std::int64_t bytes = 0;
  int buffer = kUnbound;
  int skip = 0;            ///< Bits before the first element.
  std::int64_t width = 8;  ///< Bits in an element.

  [[nodiscard]] Range range() const { return {address, address + bytes}; }
};

/// `bytes` of a tensor from `offset`, as one element.
inline Piece piece_of(const LocalView& view, std::int64_t offset, std::int64_t bytes) {
  return {view.address + offset, bytes, view.buffer, 0, 8 * bytes};
}

/// `count` elements of a dense tensor.
inline Piece elements_of(const Operand& tensor, std::int64_t first, std::int64_t count) {
  const std::int64_t bits = tensor.type.bits;
  const int skip = static_cast<int>(first * bits % 8);
  return {tensor.view.address + first * bits / 8, divide_up(skip + count * bits, 8),
          tensor.view.buffer, skip, bits};
}

/// Frameworks round each device allocation up to a multiple of this, so a small overrun is harmless
/// there. The model leaves the same slack.
inline constexpr std::int64_t kAllocatorRounding = 512;

/// Global memory that a launch may use.
struct Allocation {
  char* data = nullptr;
  std::int64_t bytes = 0;
  std::string name;
  SourceLocation made = {};
  bool writable = true;
  bool is_scratch = false;  ///< Its final contents are not output, so they may be garbage.
  bool written = true;      ///< If false, the memory starts as garbage.
  /// The bytes from its end up to the allocator's rounding, if a kernel may write them. Otherwise
  /// the launch supplies some, which last until it ends.
  char* rounding = nullptr;
  /// Whether the host's memory goes on to the allocator's rounding, so that an access there through
  /// a raw pointer does no harm.
  bool has_slack = false;
};

/// The checker uses its own addresses for global memory: the allocation's index above this bit, and
/// the byte offset below it. So every allocation starts aligned, as on the device.
inline constexpr int kAllocationShift = 44;
constexpr std::int64_t address_in(int allocation, std::int64_t offset) {
  return (std::int64_t{allocation} << kAllocationShift) + offset;
}
constexpr int allocation_at(std::int64_t address) {
  return static_cast<int>(address >> kAllocationShift);
}
constexpr std::int64_t offset_at(std::int64_t address) {
  return address - address_in(allocation_at(address), 0);
}

/// The part of an access to global memory that lies inside its allocation.
struct GlobalPiece {
  char* data = nullptr;
  Range range;
  std::int64_t skipped = 0;  ///< Bytes of the access that lie before the allocation.
  /// Bytes of `range` that lie within the size given to SetGlobalBuffer.
  std::int64_t declared = 0;

  [[nodiscard]] std::int64_t bytes() const { return range.last - range.first; }
};

/// Consecutive bytes that SIMT threads have used, within one 64-byte line. For a store, `digest` is
/// a hash of their values.
struct Scattered {
  Range range;
  size_t digest;
};
/// Such parts of one allocation, in no order. There may be millions, so the checks look at them one
/// by one only if they have to.
using Scatter = std::vector<Scattered>;

/// An access that is repeated for each row of a matrix.
struct Repetition {
  std::int64_t stride = 0;
  int count = 1;

  [[nodiscard]] Range at(Range first, int row) const {
    return {first.first + row * stride, first.last + row * stride};
  }
};

std::string_view name_of(Position position);
/// "buffer 2 of a VECIN queue (1024 bytes at offset 1024)".
std::string describe(const Layout& layout, int buffer);
/// "bytes 0 to 1023".
std::string describe(Range range, std::int64_t origin);

}  // namespace tilewright::npu
