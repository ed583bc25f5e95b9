// How a nest's products run. Each vector core asks its group's cube core for a tile of sums,
// through the Matmul API. While the cube multiplies the next tile, the vector core runs the rest of
// the nest on this one. The two tiles lie in the core's own part of the workspace.
#pragma once

#include "targets/ascendc/rewrites.h"
#include "tiling/boxes.h"

namespace tilewright::ascendc {

/// The largest tile of sums. It just fills L0C, the cube's memory for sums, and multiplying it
/// takes longer than loading its operands.
inline constexpr std::int64_t kProductRows = 128;
inline constexpr std::int64_t kProductColumns = 256;

/// What the type of a Matmul object fixes.
struct MatmulObject {
  DType dtype;
  DType sums;
  bool transposes_left;
  bool transposes_right;
  bool operator==(const MatmulObject&) const = default;
};

/// One product of a nest. Its operands are those of the plan::Product with the same index.
struct ProductRequest {
  struct Layout {
    Index pitch;  ///< Between the rows of the matrix as it is stored.
    bool is_transposed;
  };

  int object;
  Layout left;
  Layout right;
  plan::Access sums = {};
  /// If the depth may be 0, the nest that writes zeros to the sums instead, since the API cannot
  /// multiply over an empty depth.
  std::optional<int> zeros = {};
};

/// The products of one nest, whose last two outer axes are their rows and their columns.
struct ProductTiles {
  std::vector<ProductRequest> requests;
  /// The variables for where the current tile starts, and for which of the core's two buffers of
  /// sums it uses.
  Symbol first_row = {};
  Symbol first_column = {};
  Symbol turn = {};
  /// The nest only stores its one product, so the cube writes to the output itself.
  bool is_direct = false;
  Index columns = kProductColumns;  ///< Of a tile. Narrower ones give more cores a share.
};

struct Products {
  std::vector<MatmulObject> objects;
  std::map<int, ProductTiles> of_nest;
  std::vector<Index> limits;  ///< These must be below 2^31.
};

/// Chooses the objects, and adds nests that copy the operands which the API cannot read in place.
/// Throws UserError for a dtype that the cube lacks.
Products prepare_products(PlanEditor& editor);
/// Gives the sums their place, once the rest of the workspace is laid out. Each Matmul expression
/// becomes a load from there.
void place_sums(PlanEditor& editor, Products& products, tiling::Choices& choices);

}  // namespace tilewright::ascendc
