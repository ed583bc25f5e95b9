#include "compiler/plan/nest.h"

#include <algorithm>
#include <bit>

#include "base/check.h"
#include "tilewright/tensor_ref.h"

namespace tilewright::plan {
namespace {

/// The address whose strides decide the order of the loops: the first that varies along the most
/// axes.
Index leading_address(Nest& nest) {
  const auto addresses = nest.addresses();
  return **std::ranges::max_element(
      addresses, {}, [](const Index* address) { return std::popcount(axes_in(*address)); });
}

/// Whether every access steps from the end of `minor` straight to the next position of `major`, so
/// that the two can be one axis.
bool can_merge(Nest& nest, const Axis& major, const Axis& minor) {
  if (nest.counts_chunks(major) || nest.counts_chunks(minor)) return false;
  if (major.symbol == nest.product_rows || major.symbol == nest.product_columns) return false;
  return std::ranges::all_of(nest.addresses(), [&](const Index* address) {
    return slope(*address, major.symbol) == slope(*address, minor.symbol) * minor.extent;
  });
}

void order_product_axes(Nest& nest) {
  // A batch of single rows that all meet one matrix is better taken as the rows of one product.
  for (const Axis& axis : nest.outer) {
    if (!nest.product_rows && axis.symbol != nest.product_columns &&
        nest.shares_right_operands(axis))
      nest.product_rows = axis.symbol;
  }
  const bool can_transpose = std::ranges::all_of(nest.products, [](const Product& product) {
    return product.left.depth.size() == 1 && !product.right.is_packed;
  });
  // Vector lanes run along the columns, and a matrix times a vector has only one. So compute the
  // transpose, a vector times the transposed matrix.
  if (!nest.product_columns && nest.product_rows && can_transpose) {
    std::swap(nest.product_rows, nest.product_columns);
    for (Product& product : nest.products) std::swap(product.left, product.right);
  }
  int spare = kMaxRank + 1;
  for (const auto& symbol : {nest.product_rows, nest.product_columns}) {
    if (!symbol) {
      nest.outer.push_back({{Symbol::Kind::Axis, spare++}, 1, 1});
      continue;
    }
    const auto axis = std::ranges::find(nest.outer, *symbol, &Axis::symbol);
    std::rotate(axis, axis + 1, nest.outer.end());
  }
}

}  // namespace

AxisSet axes_in(const Index& address) {
  AxisSet axes = 0;
  for (const Symbol symbol : symbols_in(address)) {
    if (symbol.kind == Symbol::Kind::Axis) axes |= 1U << symbol.id;
  }
  return axes;
}

std::int64_t estimate(const Index& index) {
  return evaluate(index, [](Symbol symbol) -> std::int64_t {
    switch (symbol.kind) {
      case Symbol::Kind::Tiling:
      case Symbol::Kind::Size: return 509;  // Prime, so that nothing seems to divide it.
      case Symbol::Kind::Stride:
      case Symbol::Kind::Pitch: return 1 << 16;
      case Symbol::Kind::Read:
      case Symbol::Kind::Loop:
      case Symbol::Kind::Axis: break;
    }
    return 0;
  });
}

std::int64_t estimate(const Axis& axis) {
  return estimate(is_known_at_launch(axis.extent) ? axis.extent : axis.capacity);
}

AxisSet Nest::outer_axes() const {
  AxisSet axes = 0;
  for (const Axis& axis : outer) axes |= axis.bit();
  return axes;
}

bool Nest::loads(ir::BufferId buffer) const {
  return std::ranges::any_of(
      exprs, [&](const Expr& expr) { return expr.op == ir::Op::Load && expr.buffer() == buffer; });
}

bool Nest::shares_right_operands(const Axis& axis) const {
  return std::ranges::none_of(products, [&](const Product& product) {
    return mentions(product.right.access.address, axis.symbol);
  });
}

Index Nest::volume(AxisSet axes) const {
  const bool along_rows = (axes & reduced_axis()) != 0;
  Index points = along_rows ? unchunked_extent.value_or(reduced->extent) : 1;
  for (const Axis& axis : outer) {
    if ((axes & axis.bit()) != 0 && !(along_rows && counts_chunks(axis)))
      points = points * axis.extent;
  }
  return points;
}

Nest Nest::at_capacity() const {
  Nest full = *this;
  for (Axis& axis : full.outer) axis.extent = axis.capacity;
  if (reduced) full.reduced->extent = reduced->capacity;
  full.unchunked_extent.reset();
  for (Product& product : full.products) product.depth = product.depth_capacity;
  return full;
}

int Nest::stages() const { return std::ranges::max(exprs, {}, &Expr::stage).stage; }

int Nest::widest_along(AxisSet axes) const {
  int widest = 1;
  for (const Expr& expr : exprs) {
    if ((expr.axes & axes) != 0) widest = std::max(widest, bytes_of(computed_as(expr.dtype)));
  }
  for (const Output& output : outputs)
    widest = std::max(widest, bytes_of(computed_as(exprs[output.value].dtype)));
  return widest;
}

bool Nest::is_per_point(const Output& output) const {
  return (axes_in(output.address) & reduced_axis()) != 0;
}

std::vector<bool> Nest::needed_for(const std::vector<ExprId>& goals,
                                   const std::function<bool(ExprId)>& is_given) const {
  std::vector<bool> needed(exprs.size());
  for (const ExprId goal : goals) needed[goal] = true;
  for (ExprId id = count(exprs) - 1; id >= 0; --id) {
    if (!needed[id] || is_given(id)) continue;
    for (const ExprId arg : exprs[id].args) needed[arg] = true;
  }
  return needed;
}

std::vector<Index*> Nest::addresses() {
  std::vector<Index*> found;
  for (Output& output : outputs) found.push_back(&output.address);
  for (Expr& expr : exprs) {
    if (expr.op == ir::Op::Load || expr.op == ir::Op::Iota) found.push_back(&expr.address);
  }
  for (Product& product : products)
    found.insert(found.end(), {&product.left.access.address, &product.right.access.address});
  return found;
}

void Nest::annotate() {
  for (Expr& expr : exprs) {
    expr.axes = axes_in(expr.address);
    expr.stage = 0;
    for (const ExprId arg : expr.args) {
      expr.axes |= exprs[arg].axes;
      expr.stage = std::max(expr.stage, exprs[arg].stage);
    }
    if (expr.op == ir::Op::Reduce || expr.op == ir::Op::Matmul) expr.axes = outer_axes();
    if (expr.op == ir::Op::Reduce) ++expr.stage;
  }
}

void simplify_axes(Nest& nest) {
  const Index lead = leading_address(nest);
  std::ranges::stable_sort(nest.outer, std::greater(), [&](const Axis& axis) {
    return std::abs(estimate(slope(lead, axis.symbol)));
  });
  for (int i = count(nest.outer) - 1; i > 0; --i) {
    const Axis major = nest.outer[i - 1];
    Axis& minor = nest.outer[i];
    if (!can_merge(nest, major, minor)) continue;
    for (Index* address : nest.addresses()) *address = substitute(*address, major.symbol, 0);
    minor.extent = minor.extent * major.extent;
    minor.capacity = minor.capacity * major.capacity;
    nest.outer.erase(nest.outer.begin() + i - 1);
  }
  nest.annotate();
}

void prepare_axes(Nest& nest) {
  if (!nest.products.empty()) order_product_axes(nest);
  if (nest.outer.empty()) nest.outer.push_back({{Symbol::Kind::Axis, kMaxRank + 1}, 1, 1});
}

}  // namespace tilewright::plan
