#pragma once

#include <cstdint>
#include <string_view>

namespace tilewright::tiling {

/// The memories of one core of an Ascend chip, in bytes, as its documents give them.
struct Chip {
  std::int64_t unified_buffer;
  std::int64_t l0a;
  std::int64_t l0b;
  std::int64_t l0c;
  std::int64_t l1;
  std::int64_t bias;
  std::int64_t scale;
};

/// Throws UserError for a name that it does not know.
Chip find_chip(std::string_view name);

}  // namespace tilewright::tiling
