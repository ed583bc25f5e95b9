#include "tiling/chips.h"

#include <algorithm>
#include <cctype>

#include "base/check.h"

namespace tilewright::tiling {
namespace {

constexpr std::int64_t kKiB = 1024;
constexpr std::int64_t kMiB = kKiB * kKiB;

Chip second_generation(std::string_view name, int cube_cores,
                       std::string_view config = "ascend910b") {
  Chip chip{};
  chip.name = name;
  chip.config = config;
  chip.vector_bytes = 256;
  chip.local_bytes = 192 * kKiB;
  chip.architecture = 2201;
  chip.core_version = 220;
  chip.vector_cores = 2 * cube_cores;
  chip.cube_cores = cube_cores;
  chip.select_scratch = 8 * kKiB;
  chip.system_workspace = 16 * kMiB;
  chip.l0a = chip.l0b = 64 * kKiB;
  chip.l0c = 128 * kKiB;
  chip.l1 = 512 * kKiB;
  chip.bias = 1 * kKiB;
  chip.scale = 2 * kKiB;
  return chip;
}

Chip ascend_310p() {
  Chip chip = second_generation("310P", 8, "ascend310p");
  chip.local_bytes = chip.l0c = 256 * kKiB;
  chip.architecture = 2002;
  chip.core_version = 200;
  chip.vector_cores = 8;
  chip.system_workspace = 2 * kMiB;
  chip.l1 = 1 * kMiB;
  return chip;
}

Chip ascend_950() {
  Chip chip = second_generation("950", 32, "ascend950");
  chip.local_bytes = 248 * kKiB;
  chip.architecture = 3510;
  chip.core_version = 310;
  chip.select_scratch = 0;
  chip.l0c = 256 * kKiB;
  chip.bias = chip.scale = 4 * kKiB;
  return chip;
}

}  // namespace

std::optional<Chip> known_chip(std::string_view name) {
  std::string model(name);
  for (char& letter : model) letter = static_cast<char>(std::toupper(letter & 0xff));
  if (model.starts_with("ASCEND")) model.erase(0, 6);
  const auto is = [&](std::initializer_list<std::string_view> names) {
    return std::ranges::find(names, model) != names.end();
  };
  if (is({"910B", "910B1", "910B2", "A2"})) return second_generation("910B", 24);
  if (is({"910B3"})) return second_generation("910B3", 20);
  if (is({"910B4"})) return second_generation("910B4", 20);
  if (is({"910C", "910_93", "A3"})) return second_generation("910C", 24, "ascend910_93");
  if (is({"310P"})) return ascend_310p();
  if (is({"950", "950PR", "950DT", "910_95"})) return ascend_950();
  return std::nullopt;
}

Chip find_chip(std::string_view name) {
  if (const auto chip = known_chip(name)) return *chip;
  throw UserError(
      text("there is no chip '{}'; the chips are 910B (or A2), 910B3, 910B4, 910C (or A3), 310P "
           "and 950",
           name));
}

}  // namespace tilewright::tiling
