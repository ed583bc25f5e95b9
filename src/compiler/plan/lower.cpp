#include "compiler/plan/lower.h"

#include <algorithm>
#include <tuple>

#include "base/check.h"

namespace tilewright::plan {
namespace {

using namespace ir;

/// Each product of a nest needs a buffer on the stack for its tile.
constexpr int kMostProducts = 4;

/// The axes of a type that need a loop: those whose extent is not 1.
std::vector<Dim> space_of(const Type& type) {
  std::vector<Dim> space = type.dims;
  std::erase_if(space, [](const Dim& dim) { return dim.extent == 1; });
  return space;
}

class Lowering {
 public:
  Lowering(const Fusion& fusion, std::span<const Effect> group)
      : fusion_(fusion), group_(group), locator_(fusion, group[0].time) {}

  /// Reductions may run along axis `reduced` of the space. With kNoAxis, they add an axis to it.
  std::optional<Lowered> run(const std::vector<Dim>& space, int reduced) {
    for (int id = 0; id < count(space); ++id) {
      axes_.push_back({{Symbol::Kind::Axis, id}, space[id].extent, space[id].capacity});
      if (id == reduced) {
        nest_.reduced = axes_.back();
      } else {
        nest_.outer.push_back(axes_.back());
      }
    }
    for (const Effect& effect : group_) {
      if (!add_output(effect)) return std::nullopt;
    }
    const bool reduces = std::ranges::count(nest_.exprs, Op::Reduce, &Expr::op) > 0;
    if (impossible_ || (nest_.reduced && !reduces)) return std::nullopt;
    return Lowered{std::move(nest_), std::move(locator_.to_materialise), std::move(heavy_)};
  }

 private:
  [[nodiscard]] const Node& node(ValueId value) const { return fusion_.program.nodes[value]; }

  static std::optional<Element> place(const Type& type, const std::vector<Axis>& axes) {
    if (!std::ranges::equal(space_of(type), axes, {}, &Dim::extent, &Axis::extent))
      return std::nullopt;
    Element element;
    auto axis = axes.begin();
    for (const Dim& dim : type.dims)
      element.position.push_back(dim.extent == 1 ? 0 : (axis++)->position());
    return element;
  }

  bool add_output(const Effect& effect) {
    const Store& store = effect.store;
    auto element = place(node(store.value).type, axes_);
    if (!element) element = place(node(store.value).type, nest_.outer);
    if (!element) return false;

    const bool is_materialising = store.buffer == fusion_.temporary_of(store.value);
    const ExprId value =
        is_materialising ? compute(store.value, *element) : pull(store.value, *element);
    const Index address =
        fusion_.storage_of(store.buffer).address_of(element->shifted(store.offsets).position);
    for (const Output& earlier : nest_.outputs)
      impossible_ |= fusion_.layout.may_alias(earlier.buffer, store.buffer);
    nest_.outputs.push_back({store.buffer, address, value});
    // Later effects add loads too, so every output is checked against all of them.
    if (nest_.outputs.size() == group_.size()) check_reads_come_first();
    return true;
  }

  /// Every load in a nest must see memory as it was before the nest. Points run in any order, so a
  /// point may overwrite only the element that it has itself read.
  void check_reads_come_first() {
    for (const Output& output : nest_.outputs) {
      for (const Product& product : nest_.products) {
        for (const auto& factor : {product.left, product.right})
          impossible_ |= fusion_.layout.may_alias(factor.access.buffer, output.buffer);
      }
      for (const Expr& expr : nest_.exprs) {
        if (expr.op != Op::Load || !fusion_.layout.may_alias(expr.buffer(), output.buffer))
          continue;
        impossible_ |= expr.buffer() != output.buffer || expr.address != output.address;
      }
    }
  }

  ExprId intern(Expr expr) {
    const auto [entry, is_new] = exprs_.try_emplace(
        {expr.op, expr.dtype, expr.args, expr.attributes, expr.address}, count(nest_.exprs));
    if (is_new) nest_.exprs.push_back(std::move(expr));
    return entry->second;
  }

  /// A load that follows some of the group's own stores takes what they stored.
  ExprId load(const Locator::Found& found) {
    const auto& [buffer, address] = found.access;
    for (size_t i = 0; i < nest_.outputs.size(); ++i) {
      const Output& output = nest_.outputs[i];
      if (group_[i].time >= found.as_of || !fusion_.layout.may_alias(output.buffer, buffer))
        continue;
      if (output.buffer == buffer && output.address == address) return output.value;
      impossible_ = true;
    }
    return intern({Op::Load, fusion_.storage_of(buffer).dtype, {}, Load{buffer}, address, {}});
  }

  ExprId pull(ValueId value, const Element& at) {
    const auto known = pulled_.find({value, at});
    if (known != pulled_.end()) return known->second;
    const ExprId expr = fetch_or_compute(value, at);
    pulled_.emplace(std::pair(value, at), expr);
    return expr;
  }

  ExprId fetch_or_compute(ValueId value, const Element& at) {
    if (const auto kept = locator_.find_kept(value, at)) return load(*kept);
    // Windows overlap, so computing their elements in each would repeat the work.
    if (node(value).op == Op::Strided && fusion_.timeline[value].cost >= kWorthKeeping)
      return load(locator_.find(value, at));
    // For a broadcast, go on to its operand, which takes a smaller temporary.
    const bool fuses = node(value).op == Op::Arrange || worth_fusing(value, at);
    return fuses ? compute(value, at) : load(locator_.materialise(value, at));
  }

  [[nodiscard]] bool worth_fusing(ValueId value, const Element& at) const {
    const Timeline::Facts& facts = fusion_.timeline[value];
    if (facts.cost < kWorthKeeping) return true;
    if (count(facts.loops) < group_[0].loop_depth) return false;
    if (node(value).op == Op::Matmul) return fits_tiles(node(value), at);
    if (facts.ends_epilogue && nest_.reduced) return false;
    if (node(value).op == Op::Reduce) return fits_rows(node(value), at);
    // What does not vary along the innermost loops is hoisted out of them, and costs little.
    const AxisSet axes = at.axes();
    AxisSet innermost = nest_.reduced_axis() | (nest_.outer.empty() ? 0 : nest_.outer.back().bit());
    // A product's epilogue runs along its columns, wherever they are in the result.
    if (nest_.product_columns) innermost |= axes_in(index_of(*nest_.product_columns));
    const AxisSet repeats = nest_.outer_axes() & ~axes;
    return (axes & innermost) == 0 || repeats == 0 || node(value).op == Op::View;
  }

  /// Whether a reduction can be computed in this nest. It must have one result for each row, and
  /// run along an axis as long as the nest's other reductions do.
  [[nodiscard]] bool fits_rows(const Node& reduction, const Element& at) const {
    const auto& reduce = reduction.get<Reduce>();
    const Index& length = node(reduction.args[0]).type.dims[reduce.axis].extent;
    return reduce.chunk == 0 && nest_.products.empty() && at.axes() == nest_.outer_axes() &&
           (!nest_.reduced || nest_.reduced->extent == length);
  }

  ExprId compute(ValueId value, const Element& at) {
    const Node& source = node(value);
    if (fusion_.timeline[value].heavy) heavy_.insert(value);
    Expr expr{source.op, source.type.dtype, {}, source.attributes, {}, source.where};
    switch (source.op) {
      case Op::Load: return load(locator_.loaded(value, at));
      case Op::View:
      case Op::Arrange:
      case Op::Strided:
      case Op::Reshape: return pull(source.args[0], locator_.source_of(source, at));
      case Op::Matmul: return multiply(source, at);
      case Op::Reduce:
        expr.args = {pull(source.args[0], sweep(source, at))};
        expr.attributes = Reduce{source.get<Reduce>().combine, 0, 0};
        break;
      case Op::Iota: {
        const auto& iota = source.get<Iota>();
        expr.address = iota.start + (iota.axis == kNoAxis ? 0 : at.position[iota.axis]);
        expr.attributes = {};
        break;
      }
      default:
        for (const ValueId arg : source.args) expr.args.push_back(pull(arg, at));
    }
    return intern(std::move(expr));
  }

  /// The axis of the nest along which an index steps by one. It may move along others too, as
  /// 64 * head + column does.
  [[nodiscard]] std::optional<Symbol> unit_step_of(const Index& index) const {
    for (const Axis& axis : nest_.outer) {
      if (slope(index, axis.symbol) == 1) return axis.symbol;
    }
    return std::nullopt;
  }

  /// Whether a product can be computed in this nest's tiles. It must have one element for each
  /// point, and the same row and column axes as the nest's other products.
  [[nodiscard]] bool fits_tiles(const Node& matmul, const Element& at) const {
    const Index& row = at.position.end()[-2];
    const Index& column = at.position.back();
    const std::optional<Symbol> rows = unit_step_of(row);
    const std::optional<Symbol> columns = unit_step_of(column);
    if ((!rows && axes_in(row) != 0) || (!columns && axes_in(column) != 0)) return false;
    if (const auto* panels = std::get_if<Panels>(&matmul.attributes)) {
      const Index first_column = columns ? substitute(column, *columns, 0) : column;
      if (first_column % panels->columns != 0) return false;
    }
    return !nest_.reduced && at.axes() == nest_.outer_axes() &&
           count(nest_.products) < kMostProducts &&
           (nest_.products.empty() ||
            (rows == nest_.product_rows && columns == nest_.product_columns));
  }

  ExprId multiply(const Node& matmul, const Element& at) {
    impossible_ |= !fits_tiles(matmul, at);
    nest_.product_rows = unit_step_of(at.position.end()[-2]);
    nest_.product_columns = unit_step_of(at.position.back());
    const auto probed = [&](int depth_axis) {
      Element element = at;
      element.position.end()[depth_axis] = index_of(kProbe);
      return element;
    };
    const Dim& depth = node(matmul.args[0]).type.dims.back();
    const bool may_split_depth = fusion_.addressing == Addressing::Free;
    nest_.products.push_back(
        {count(nest_.exprs),
         locator_.find_factor(matmul.args[0], probed(-1), depth.extent, may_split_depth),
         std::holds_alternative<Panels>(matmul.attributes)
             ? locator_.find_packed(matmul.args[1], probed(-2), depth.extent)
             : locator_.find_factor(matmul.args[1], probed(-2), depth.extent, false),
         depth.extent, depth.capacity});
    nest_.exprs.push_back({Op::Matmul, matmul.type.dtype, {}, {}, {}, matmul.where});
    return nest_.products.back().expr;
  }

  /// The element of a reduction's operand that the nest's reduced axis is at.
  Element sweep(const Node& reduction, Element at) {
    const auto& reduce = reduction.get<Reduce>();
    Dim dim = node(reduction.args[0]).type.dims[reduce.axis];
    const Index start = at.position[reduce.axis] * reduce.chunk;
    if (reduce.chunk != 0) {
      nest_.unchunked_extent = dim.extent;
      dim = {reduce.chunk, min(reduce.chunk, dim.extent - start)};
    }
    if (!nest_.reduced)
      nest_.reduced = {{Symbol::Kind::Axis, count(axes_)}, dim.extent, dim.capacity};
    // A reduction that is being materialised has skipped `fits_rows`, so check it here.
    impossible_ |= !nest_.products.empty() || nest_.reduced->extent != dim.extent ||
                   (at.axes() & nest_.reduced_axis()) != 0;
    at.position[reduce.axis] = start + nest_.reduced->position();
    return at;
  }

  const Fusion& fusion_;
  std::span<const Effect> group_;
  Locator locator_;
  std::vector<Axis> axes_;  ///< Of the space, in order.
  Nest nest_;

  std::set<ValueId> heavy_;
  bool impossible_ = false;
  std::map<std::pair<ValueId, Element>, ExprId> pulled_;
  std::map<std::tuple<Op, DType, std::vector<ExprId>, Attributes, Index>, ExprId> exprs_;
};

}  // namespace

std::optional<Lowered> lower(const Fusion& fusion, std::span<const Effect> group) {
  std::vector<Dim> space;
  for (const Effect& effect : group) {
    const std::vector<Dim> own = space_of(fusion.program.nodes[effect.store.value].type);
    if (own.size() > space.size()) space = own;
  }
  const auto price = [](const Lowered& lowered) {
    return std::pair(lowered.to_materialise.size(), lowered.nest.exprs.size());
  };
  std::optional<Lowered> best = Lowering(fusion, group).run(space, kNoAxis);
  if (best && best->to_materialise.empty() && !best->nest.reduced) return best;
  for (int axis = count(space) - 1; axis >= 0; --axis) {
    auto other = Lowering(fusion, group).run(space, axis);
    if (other && (!best || price(*other) < price(*best))) best = std::move(other);
  }
  return best;
}

}  // namespace tilewright::plan
