#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "base/visibility.h"
#include "tiling/platform.h"

namespace tilewright::tiling {

/// An Ascend chip, as its documents give it. As a Platform it is one vector core, whose local
/// memory is the unified buffer. Sizes are in bytes.
struct Chip : Platform {
  std::string_view config;  ///< Its family, as an operator's AddConfig names it.
  int architecture;         ///< __NPU_ARCH__.
  int core_version;         ///< __CCE_AICORE__.
  int vector_cores;
  int cube_cores;
  std::int64_t select_scratch;  ///< The local memory that Select needs left free.
  std::int64_t system_workspace;
  std::int64_t l0a;
  std::int64_t l0b;
  std::int64_t l0c;
  std::int64_t l1;
  std::int64_t bias;
  std::int64_t scale;

  /// Whether the vector unit is register-based, as the 950's is. Such a unit supports more dtypes,
  /// casts and counts than the 910B's.
  [[nodiscard]] bool is_register_based() const { return architecture >= 3510; }
};

inline constexpr std::string_view kDefaultChip = "910B";

/// Takes "910B", "Ascend910B2" and the like. Throws UserError for a name that it does not know.
TW_FOR_BINDINGS Chip find_chip(std::string_view name);
TW_FOR_BINDINGS std::optional<Chip> known_chip(std::string_view name);

}  // namespace tilewright::tiling
