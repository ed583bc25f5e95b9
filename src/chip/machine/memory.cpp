#include "chip/machine/memory.h"

#include <array>

#include "base/text.h"

namespace tilewright::npu {

Memory memory_at(Position position) {
  switch (position) {
    case Position::A1:
    case Position::B1:
    case Position::C1:
    case Position::Tscm: return Memory::L1;
    case Position::A2: return Memory::L0A;
    case Position::B2: return Memory::L0B;
    case Position::CO1: return Memory::L0C;
    case Position::C2: return Memory::Bias;
    case Position::ScalesToGlobal:
    case Position::ScalesToLocal: return Memory::Scales;
    default: return Memory::Unified;
  }
}

std::string_view name_of(Memory memory) {
  constexpr std::array kNames{"local memory",       "L1", "L0A", "L0B", "L0C", "the bias table",
                              "the table of scales"};
  return kNames[static_cast<size_t>(memory)];
}

std::int64_t start_of(Memory memory) {
  // L1 is clear of the unified buffer, as a served Matmul's operand there is kept by the vector
  // core. The two tables lie in the internal buffer, which a cube core does not need.
  constexpr std::array kKiB{0, 384, 0, 64, 128, 904, 912};
  return std::int64_t{kKiB[static_cast<size_t>(memory)]} << 10U;
}

Range range_of(Memory memory, const tiling::Chip& chip) {
  const std::array sizes{chip.local_bytes, std::min<std::int64_t>(chip.l1, 512 << 10),
                         chip.l0a,         chip.l0b,
                         chip.l0c,         chip.bias,
                         chip.scale};
  return {start_of(memory), start_of(memory) + sizes[static_cast<size_t>(memory)]};
}

std::string_view name_of(Position position) {
  constexpr std::array kNames{"GM",  "A1",   "A2",        "B1",          "B2",     "C1",
                              "C2",  "CO1",  "CO2",       "VECIN",       "VECOUT", "VECCALC",
                              "SPM", "TSCM", "C2PIPE2GM", "C2PIPE2LOCAL"};
  return kNames[static_cast<size_t>(position)];
}

std::string describe(const Layout& layout, int buffer) {
  const Buffer& own = layout.buffers[buffer];
  const std::string what =
      own.queue == kUnbound
          ? text("a {} buffer", name_of(own.position))
          : text("buffer {} of a {} queue", buffer - layout.queues[own.queue].buffers[0] + 1,
                 name_of(own.position));
  return text("{} ({} bytes at offset {})", what, own.range.last - own.range.first,
              own.range.first - start_of(own.memory));
}

std::string describe(Range range, std::int64_t origin) {
  return text("bytes {} to {}", range.first - origin, range.last - origin - 1);
}

}  // namespace tilewright::npu
