// The two memories that a core sees, and the stretches of them that an instruction touches.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/integers.h"
#include "chip/checks/clocks.h"
#include "chip/machine/range_map.h"
#include "tilewright/error.h"
#include "tilewright/npu/instructions.h"

namespace tilewright::npu {

constexpr std::uint64_t low_bits(std::uint64_t count) {
  return count >= 64 ? ~0ULL : (1ULL << count) - 1;
}
constexpr Range common(Range a, Range b) {
  return {std::max(a.first, b.first), std::min(a.last, b.last)};
}
constexpr bool is_empty(Range range) { return range.first >= range.last; }

/// The model's local memory. It is larger than any chip's, so that a kernel which asks for too
/// much can still run.
inline constexpr std::int64_t kLocalCapacity = 1 << 20;
/// The top of it is the model's own, and its buffer comes before the kernel's.
inline constexpr std::int64_t kWorkbenchBytes = 128 << 10;
inline constexpr int kWorkbench = 0;

struct Buffer {
  enum class State : std::uint8_t { Free, Allocated, Enqueued };

  Range range;
  Position position = Position::VecCalc;
  Site declared;
  int queue = kUnbound;
  State state = State::Allocated;  ///< Only a queue's buffers change it.
  Site changed = {};
  std::optional<Event> freed = {};
  std::int32_t tag = 0;
  bool exposed = false;  ///< The kernel has a pointer to it.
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
  bool carried_foreign = false;
  /// A buffer was taken back from the kernel, so the states of its buffers tell nothing now.
  bool reclaimed = false;
};

/// How a core's local memory is divided. Ids stay valid when the TPipe is reset.
struct Layout {
  std::vector<Buffer> buffers{
      {{kLocalCapacity - kWorkbenchBytes, kLocalCapacity}, Position::VecCalc, {}}};
  std::vector<Queue> queues;
  int first_live_buffer = kWorkbench + 1;
  int initialised = 0;
  int first_live_queue = 0;
  std::int64_t used = 0;
  void* pipe = nullptr;
  Site pipe_declared;
};

/// Room for an instruction's intermediate data, through which garbage is followed as usual.
inline LocalView workbench() {
  return {kLocalCapacity - kWorkbenchBytes, kWorkbenchBytes, kWorkbench};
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

/// Frameworks round each allocation on the device up to this, so raw pointers find some slack.
inline constexpr std::int64_t kAllocatorRounding = 512;

/// Global memory that a launch may use.
struct Allocation {
  char* data = nullptr;
  std::int64_t bytes = 0;
  std::string name;
  SourceLocation made = {};
  bool writable = true;
  bool is_scratch = false;  ///< What is left in it is not output.
  bool written = true;      ///< Otherwise it starts as garbage.
};

/// Gives each allocation its own stretch of addresses, aligned as on the device.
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
struct Reach {
  char* data = nullptr;
  Range range;
  std::int64_t skipped = 0;   ///< Bytes of the access that lie before it.
  std::int64_t declared = 0;  ///< Bytes of it within the size given to SetGlobalBuffer.

  [[nodiscard]] std::int64_t bytes() const { return range.last - range.first; }
};

std::string_view name_of(Position position);
/// "buffer 2 of a VECIN queue, 1024 bytes at offset 1024".
std::string describe(const Layout& layout, int buffer);
/// "bytes 0 to 1023".
std::string describe(Range range, std::int64_t origin);

}  // namespace tilewright::npu
