#include "tilewright/device_limits.h"

#include <algorithm>
#include <span>

#include "base/check.h"
#include "tiling/chips.h"

namespace tilewright {
namespace {

using Sizes = std::vector<std::int64_t>;

constexpr std::int64_t kBlockBytes = 32;
constexpr std::int64_t kMostTileOperands = 18'000;
/// Counts stop growing here, far beyond every limit, so that an absurd tile cannot make one wrap.
constexpr std::int64_t kHuge = std::int64_t{1} << 56;

std::int64_t times(std::int64_t a, std::int64_t b) {
  return static_cast<std::int64_t>(
      std::clamp<__int128>(static_cast<__int128>(a) * b, -kHuge, kHuge));
}
std::int64_t volume_of(const Sizes& sizes) {
  std::int64_t volume = 1;
  for (const std::int64_t size : sizes) volume = times(volume, size);
  return volume;
}
std::int64_t or_zero(std::int64_t size) { return std::max<std::int64_t>(size, 0); }

bool is_among(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::count(names, name) > 0;
}

struct Breaches {
  template <class... Args>
  void add(std::string rule, std::string_view pattern, const Args&... args) {
    found.push_back({std::move(rule), text(pattern, args...)});
  }
  std::vector<Breach> found;
};

/// An operand's part of the tile. A dynamic size is taken to fill it.
Sizes tile_of(const Sizes& tile, const Footprint& operand) {
  const size_t rank = operand.shape.size();
  const size_t given = std::min(tile.size(), rank);
  Sizes part(rank, 1);
  std::copy_n(tile.begin(), given, part.end() - static_cast<std::ptrdiff_t>(given));
  for (size_t axis = 0; axis < rank; ++axis) {
    if (operand.shape[axis] > 0) part[axis] = std::min(part[axis], operand.shape[axis]);
  }
  return part;
}

std::int64_t tile_bytes(const Sizes& tile, const Footprint& operand) {
  return times(volume_of(tile_of(tile, operand)), bytes_of(operand.dtype));
}

std::int64_t count_tiles(const Sizes& tile, const Footprint& operand) {
  Sizes counts = tile_of(tile, operand);
  for (size_t axis = 0; axis < counts.size(); ++axis)
    counts[axis] = operand.shape[axis] > 0 ? (operand.shape[axis] - 1) / counts[axis] + 1 : 1;
  return volume_of(counts);
}

void check_capacity(const VectorOperation& operation, const Sizes& tile,
                    const std::vector<Footprint>& operands, const tiling::Chip& chip,
                    Breaches& breaches) {
  std::int64_t needed = 0;
  std::int64_t tiles = 0;
  for (const Footprint& operand : operands) {
    needed = std::min(needed + tile_bytes(tile, operand), kHuge);
    tiles = std::max(tiles, count_tiles(tile, operand));
  }
  // These keep five FP32 tiles at once.
  if (is_among(operation.name, {"erf", "erfc", "sin"}))
    needed = std::max(needed, times(volume_of(tile_of(tile, operands[0])), 5 * 4));
  if (needed > chip.local_bytes)
    breaches.add("vector-capacity", "the tile [{}] needs {} bytes, and UB has {}", join(tile),
                 needed, chip.local_bytes);
  const int each = 1 + count(operation.inputs);
  if (times(tiles, each) >= kMostTileOperands)
    breaches.add("vector-tile-count",
                 "the tile [{}] makes {} tiles; times {} operands, that should stay below {}",
                 join(tile), tiles, each, kMostTileOperands);
}

/// The rules that hold for some operations only.
void check_particulars(const VectorOperation& operation, const Sizes& tile, Breaches& breaches) {
  const auto& [name, inputs, output, axis] = operation;
  const Footprint& first = inputs.empty() ? output : inputs[0];
  if (first.shape.empty() || output.shape.empty()) return;
  const std::string shown = text("[{}]", join(tile));
  const auto size_along = [along = axis](const Footprint& operand) {
    return or_zero(along >= 0 && along < count(operand.shape) ? operand.shape[along]
                                                              : operand.shape.back());
  };
  const std::int64_t last = tile[std::min(first.shape.size(), tile.size()) - 1];
  const std::int64_t along = axis >= 0 && axis < count(tile) ? tile[axis] : last;
  const std::int64_t last_bytes = times(last, bytes_of(first.dtype));
  const bool reduces = is_among(
      name, {"sum", "prod", "amax", "amin", "argmax", "argmin", "softmax", "rms_norm", "var"});
  // The device takes unaligned tiles for most operations, but not where it works along them.
  const bool works_along_rows =
      (reduces || name == "topk") && (axis == -1 || axis == count(first.shape) - 1);
  if (works_along_rows && last_bytes % kBlockBytes != 0)
    breaches.add("vector-alignment", "the last entry of {} is {} bytes, not a multiple of 32",
                 shown, last_bytes);
  if (reduces && tile_bytes(tile, first) > 64 << 10)
    breaches.add("reduction-tile", "the tile {} is {} bytes, over 64 KiB", shown,
                 tile_bytes(tile, first));
  if (name == "topk" && (size_along(output) > along || last_bytes >= 22 << 10))
    breaches.add("topk-tile", "the last entry of {} must be at least k, and under 22 KiB", shown);
  if (name == "argsort" && along % 32 != 0)
    breaches.add("argsort-tile", "the sorted axis's entry in {} must be a multiple of 32", shown);
  const std::int64_t row_tile = tile[output.shape.size() - 1];
  if (name == "one_hot" && row_tile != output.shape.back())
    breaches.add("one-hot-tile", "the last entry of {} must equal num_classes", shown);
  if (name == "gather" && along < size_along(first))
    breaches.add("gather-tile", "the tile {} splits the indexed axis, of {}", shown,
                 size_along(first));
  const bool splits_slots = output.shape.size() == 2 && or_zero(first.shape.back()) % tile[0] != 0;
  if (name == "scatter_update" && (row_tile < output.shape.back() || splits_slots))
    breaches.add("scatter-update-tile",
                 "the tile {} must not split rows, and at rank 2 its first entry must divide the "
                 "index's last axis",
                 shown);
}

/// False if the tiles do not even nest, so that nothing more can be said of them.
bool check_cube_axis(char name, std::span<const std::int64_t> tiles, const CubeOperation& operation,
                     Breaches& breaches) {
  const std::string axis(1, name);
  const std::int64_t inner = tiles[0];
  const auto nests = [inner](std::int64_t outer) { return outer >= inner && outer % inner == 0; };
  if (inner < 1 || !std::ranges::all_of(tiles, nests)) {
    breaches.add("cube-nesting", "along {}, L1 must be a multiple of L0, which is {}", axis, inner);
    return false;
  }
  const bool is_strict = name != 'm' || operation.a.is_nz;
  const bool is_unaligned = times(inner, bytes_of(operation.a.dtype)) % kBlockBytes != 0;
  if ((is_strict && inner % 16 != 0) || ((is_strict || operation.transposes_a) && is_unaligned))
    breaches.add("cube-alignment", "{}L0 is {}, but must be a multiple of {}32 bytes", axis, inner,
                 is_strict ? "16 elements and " : "");
  return true;
}

void check_cube_capacity(const CubeOperation& operation, const CubeTiles& tiles,
                         const tiling::Chip& chip, Breaches& breaches) {
  const int bytes = bytes_of(operation.a.dtype);
  const auto area = [unit = bytes == 1 ? 32 : 16](std::int64_t rows, std::int64_t columns) {
    return times(times((rows - 1) / unit + 1, unit), times((columns - 1) / unit + 1, unit));
  };
  const auto fit = [&](std::string_view memory, std::int64_t needed, std::int64_t capacity) {
    if (needed > capacity)
      breaches.add("cube-capacity", "the tiles need {} bytes of {}, which has {}", needed, memory,
                   capacity);
  };
  const auto& [m, k, n, _] = tiles;
  fit("L0A", area(m[0], k[0]) * bytes, chip.l0a);
  fit("L0B", area(k[0], n[0]) * bytes, chip.l0b);
  fit("L0C", area(m[0], n[0]) * 4, chip.l0c);
  fit("L1", (area(m[1], k[1]) + area(n[1], k[2])) * bytes, chip.l1);
  fit("the bias buffer", operation.has_bias ? times(4, n[0]) : 0, chip.bias);
  fit("the scale buffer", operation.has_column_scales ? times(8, n[0]) : 0, chip.scale);
}

void check_cube_operand(const Footprint& operand, bool has_matrix_size, Breaches& breaches) {
  if (operand.shape.size() < 2) throw UserError("check_limits: a product's operands need two axes");
  const std::int64_t rows = or_zero(operand.shape.end()[-2]);
  const std::int64_t columns = or_zero(operand.shape.back());
  if (!operand.is_nz) {
    if (columns > 65535)
      breaches.add("cube-nd", "an ND operand's last axis is {}, over 65535", columns);
  } else if (operand.dtype == DType::Float32 || rows % 16 != 0 ||
             times(columns, bytes_of(operand.dtype)) % kBlockBytes != 0) {
    breaches.add("cube-nz",
                 "an NZ operand cannot be FP32, and needs rows in multiples of 16, each of a "
                 "multiple of 32 bytes");
  } else if (operand.shape.size() > 2 && !has_matrix_size) {
    breaches.add("cube-nz", "a batched NZ operand needs set_matrix_size");
  }
}

}  // namespace

Footprint::Footprint(const Value& value) : dtype(value.dtype()) {
  for (const Index& size : value.shape()) shape.push_back(size.constant().value_or(kDynamic));
}

std::vector<Breach> check_limits(const VectorOperation& operation, const std::optional<Sizes>& tile,
                                 std::string_view chip) {
  const tiling::Chip figures = tiling::find_chip(chip);
  const auto has_axis = [&](const Footprint& operand) {
    return operation.axis < count(operand.shape);
  };
  if (!has_axis(operation.output) && std::ranges::none_of(operation.inputs, has_axis))
    throw UserError(
        text("check_limits: no operand of {} has an axis {}", operation.name, operation.axis));
  Breaches breaches;
  if (std::ranges::any_of(operation.inputs, &Footprint::is_nz))
    breaches.add("vector-format", "vector operations refuse NZ tensors");
  std::vector<Footprint> operands = operation.inputs;
  operands.push_back(operation.output);
  std::erase_if(operands, [](const Footprint& operand) { return operand.shape.empty(); });
  if (tile && tile->empty())
    breaches.add("vector-presence", "no tile is set; call set_vec_tile_shapes first");
  if (!tile || tile->empty() || operands.empty()) return breaches.found;
  const size_t rank = operation.output.shape.size();
  if (tile->size() > 4 || std::ranges::min(*tile) < 1 || tile->size() < rank) {
    breaches.add("vector-rank",
                 "the tile [{}] needs a positive entry for each of {} axes, and at most 4",
                 join(*tile), rank);
    return breaches.found;
  }
  check_capacity(operation, *tile, operands, figures, breaches);
  check_particulars(operation, *tile, breaches);
  return breaches.found;
}

std::vector<Breach> check_limits(const CubeOperation& operation,
                                 const std::optional<CubeTiles>& tiles, std::string_view chip) {
  const tiling::Chip figures = tiling::find_chip(chip);
  if (!tiles) return {{"cube-presence", "no tiles are set; call set_cube_tile_shapes first"}};
  Breaches breaches;
  if (!check_cube_axis('m', tiles->m, operation, breaches) ||
      !check_cube_axis('k', tiles->k, operation, breaches) ||
      !check_cube_axis('n', tiles->n, operation, breaches))
    return breaches.found;
  check_cube_capacity(operation, *tiles, figures, breaches);
  const bool has_epilogue =
      operation.has_bias || operation.has_column_scales || operation.has_scale_or_relu;
  if (tiles->splits_k &&
      (has_epilogue || (operation.result != DType::Float32 && operation.result != DType::Int32)))
    breaches.add("cube-split-k",
                 "enable_split_k needs an FP32 or INT32 result, and no bias, scale or ReLU");
  for (const Footprint* operand : {&operation.a, &operation.b})
    check_cube_operand(*operand, operation.has_matrix_size, breaches);
  return breaches.found;
}

}  // namespace tilewright
