// Checks tile shapes against the limits of an Ascend chip. docs/device-limits.md lists the rules.
// Tiles never change a value here, but the device's compiler refuses some.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "tilewright/builder.h"

#pragma GCC visibility push(default)

namespace tilewright {

/// What the limits need to know of an operand.
struct Footprint {
  Footprint(std::vector<std::int64_t> shape, DType dtype, bool is_nz = false)
      : shape(std::move(shape)), dtype(dtype), is_nz(is_nz) {}
  Footprint(const Value& value);  // NOLINT(*-explicit-*): it stands for the value.

  std::vector<std::int64_t> shape;  ///< With kDynamic for a size that is not known.
  DType dtype;
  bool is_nz = false;  ///< Whether it is in the cube unit's layout.
};

struct VectorOperation {
  std::string name;  ///< In the tile language, such as "softmax".
  std::vector<Footprint> inputs;
  Footprint output;
  int axis = -1;  ///< The one that it works along, counted from the front, if there is one.
};

/// Each axis has the tile in L0, and then those in L1. Along K, A and B have one each.
struct CubeTiles {
  std::array<std::int64_t, 2> m;
  std::array<std::int64_t, 3> k;
  std::array<std::int64_t, 2> n;
  bool splits_k = false;
};

struct CubeOperation {
  Footprint a;
  Footprint b;
  DType result;
  bool transposes_a = false;
  bool has_bias = false;
  bool has_column_scales = false;
  bool has_scale_or_relu = false;
  bool has_matrix_size = false;  ///< Whether `set_matrix_size` applies.
};

struct Breach {
  std::string rule;
  std::string message;
};

/// An empty `tile` means that none was set, which is a breach. Pass `std::nullopt` if its sizes are
/// known only at run time; the rules about sizes are then skipped.
std::vector<Breach> check_limits(const VectorOperation& operation,
                                 const std::optional<std::vector<std::int64_t>>& tile,
                                 std::string_view chip);
/// Here `std::nullopt` means that no tiles were set, which is a breach.
std::vector<Breach> check_limits(const CubeOperation& operation,
                                 const std::optional<CubeTiles>& tiles, std::string_view chip);

}  // namespace tilewright

#pragma GCC visibility pop
