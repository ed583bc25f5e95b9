#include "chip/machine/memory.h"

#include <array>

#include "base/text.h"

namespace tilewright::npu {

std::string_view name_of(Position position) {
  constexpr std::array kNames{"GM", "VECIN", "VECOUT", "VECCALC", "cube"};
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
              own.range.first);
}

std::string describe(Range range, std::int64_t origin) {
  return text("bytes {} to {}", range.first - origin, range.last - origin - 1);
}

}  // namespace tilewright::npu
