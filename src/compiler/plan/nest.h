// A Nest is one fused iteration space, and what is computed at each of its points.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "compiler/ir/program.h"

namespace tilewright::plan {

using ExprId = int;
/// One bit for each axis, by the id of its symbol.
using AxisSet = unsigned;

struct Axis {
  Symbol symbol;
  Index extent;
  Index capacity;

  [[nodiscard]] Index position() const { return index_of(symbol); }
  [[nodiscard]] AxisSet bit() const { return 1U << symbol.id; }
};

inline std::vector<Index> sizes_of(std::span<const Axis> axes, Index Axis::* size = &Axis::extent) {
  std::vector<Index> sizes;
  for (const Axis& axis : axes) sizes.push_back(axis.*size);
  return sizes;
}
inline std::vector<Index> capacities_of(std::span<const Axis> axes) {
  return sizes_of(axes, &Axis::capacity);
}

/// One element of a value, at a point of the nest. Layout operations have become addresses.
struct Expr {
  ir::Op op = ir::Op::Constant;
  DType dtype = DType::Float32;
  std::vector<ExprId> args;
  ir::Attributes attributes;
  Index address;  ///< Linear in the axes: a Load's offset in elements, or an Iota's value.
  SourceLocation where;
  AxisSet axes = 0;  ///< The axes that it varies along.
  int stage = 0;     ///< How many sweeps along the reduced axis must finish before it is known.

  [[nodiscard]] ir::BufferId buffer() const { return std::get<ir::Load>(attributes).buffer; }
};

struct Output {
  ir::BufferId buffer = 0;
  Index address;
  ExprId value = 0;
};

struct Access {
  ir::BufferId buffer = 0;
  Index address;
};

/// A matrix product, which is computed a tile at a time ahead of the nest's expressions.
struct Product {
  struct DepthAxis {
    Index extent;
    Index stride;
  };
  struct Factor {
    Access access;  ///< At depth 0.
    /// Outermost first. Only a left operand has several, as when it is read through a window.
    std::vector<DepthAxis> depth;
    bool is_packed = false;
  };
  ExprId expr = 0;
  Factor left;
  Factor right;
  Index depth;
  Index depth_capacity;
};

/// The outer axes are independent, and may run in any order and on any thread. A "row" is one of
/// their points. Every Reduce expression is a function of the row, and combines along the one
/// reduced axis. An output has an element for each row, or for each point of each row.
///
/// A nest may write what it reads only at the same address, and only after its last read.
struct Nest {
  std::vector<Axis> outer;
  std::optional<Axis> reduced;
  /// Set if a long reduced axis was split into chunks, each of which is a row. This is the length
  /// of the whole axis. The last chunk may be short, so the reduced extent then varies by row.
  std::optional<Index> unchunked_extent;
  std::vector<Expr> exprs;  ///< Operands come first.
  std::vector<Output> outputs;
  /// A nest with products has no reduced axis. They share their rows and their columns, each of
  /// which is an outer axis unless there is only one.
  std::vector<Product> products;
  std::optional<Symbol> product_rows;
  std::optional<Symbol> product_columns;

  [[nodiscard]] AxisSet outer_axes() const;
  [[nodiscard]] AxisSet reduced_axis() const { return reduced ? reduced->bit() : 0; }
  [[nodiscard]] AxisSet all_axes() const { return outer_axes() | reduced_axis(); }
  /// Whether the position along this outer axis says which chunk a row is.
  [[nodiscard]] bool counts_chunks(const Axis& axis) const {
    return reduced && mentions(reduced->extent, axis.symbol);
  }
  [[nodiscard]] bool loads(ir::BufferId buffer) const;
  /// Whether all positions along this axis have the same right operands, as rows do.
  [[nodiscard]] bool shares_right_operands(const Axis& axis) const;
  /// The number of points that these axes span.
  [[nodiscard]] Index volume(AxisSet axes) const;
  /// The same nest, with each axis as long as it can be.
  [[nodiscard]] Nest at_capacity() const;
  /// The number of sweeps that end in reductions.
  [[nodiscard]] int stages() const;
  /// The size in bytes of the widest dtype among the expressions that vary along these axes, and
  /// those that are stored. A 16-bit float counts as FP32, which it is in registers.
  [[nodiscard]] int widest_along(AxisSet axes) const;
  /// Whether the output has an element for each point of a row, and not one for the row.
  [[nodiscard]] bool is_per_point(const Output& output) const;
  /// Marks the goals and every expression that they are computed from. Where `is_given` says that
  /// an expression's value is available already, its operands are not marked for its sake. It is
  /// asked about users before their operands.
  std::vector<bool> needed_for(const std::vector<ExprId>& goals,
                               const std::function<bool(ExprId)>& is_given) const;
  /// The addresses of the outputs, then of the expressions that have one, and of the products'
  /// operands.
  std::vector<Index*> addresses();

  /// Derives `axes` and `stage` of every expression.
  void annotate();
};

AxisSet axes_in(const Index& address);

/// A guess at a size or a stride, for choices that affect speed alone.
std::int64_t estimate(const Index& index);
/// A guess at an axis's extent. One that changes within a call is taken to be its capacity.
std::int64_t estimate(const Axis& axis);

/// Puts the outer axes in the order of memory, and merges those that every access walks as one.
void simplify_axes(Nest& nest);
/// Leaves at least one outer axis, and makes the rows and columns of any products the last two.
void prepare_axes(Nest& nest);

}  // namespace tilewright::plan
