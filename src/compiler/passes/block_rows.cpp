#include <algorithm>
#include <map>
#include <numeric>

#include "base/check.h"
#include "compiler/ir/verify.h"
#include "compiler/passes/passes.h"
#include "tiling/tiling.h"

namespace tilewright::passes {

using namespace ir;
using tiling::kMostRows;
using tiling::kRowStep;

namespace {

/// What a block of a product may take, so that it stays in L2 with the values made from it.
constexpr std::int64_t kBlockElements = 68 << 10;
constexpr std::int64_t kFewestRows = 96;
/// A product smaller than this stays in cache as it is.
constexpr std::int64_t kLeastElements = 256 << 10;
/// Unblocked, a product is written and read, and so is what is made from it.
constexpr std::int64_t kTripsSaved = 4;

/// A dynamic size is taken to be a sequence's length, or, where that is given, a head's width.
std::int64_t guess(const Index& size, std::int64_t dynamic = 512) {
  return evaluate(size, [&](Symbol) { return dynamic; });
}
constexpr std::int64_t kHeadWidth = 128;

/// The value's axes as they were before any last permutation: batches, then rows, then columns.
std::vector<int> axes_of(const Node& node) {
  std::vector<int> axes(node.type.rank());
  std::iota(axes.begin(), axes.end(), 0);
  if (node.op == Op::Arrange && std::ranges::is_permutation(node.get<Arrange>().sources, axes))
    std::ranges::sort(axes, {}, [&](int axis) { return node.get<Arrange>().sources[axis]; });
  return axes;
}

/// Writes a stored value again for one block of its rows, in loops over all its leading axes.
class Slicer {
 public:
  /// For each axis of a value, the loop that cuts it, or kNoAxis.
  using Cuts = std::vector<int>;

  Slicer(Program& program, Store store, std::int64_t rows)
      : program_(program),
        store_(std::move(store)),
        whole_(program.nodes[store_.value].type),
        axes_(axes_of(program.nodes[store_.value])) {
    int counter = 0;
    walk(program.body, [&](const Statement& statement) {
      if (const auto* loop = std::get_if<Loop>(&statement.kind))
        counter = std::max(counter, loop->counter.id + 1);
    });
    for (int axis = 0; axis + 1 < whole_.rank(); ++axis) {
      const auto& [capacity, extent] = whole_.dims[axes_[axis]];
      const std::int64_t step = axis + 2 == whole_.rank() ? rows : 1;
      loops_.push_back({{Symbol::Kind::Loop, counter + axis}, ceil_div(extent, step), {}});
      offsets_.push_back(loops_.back().trips == 1 ? 0 : index_of(loops_.back().counter) * step);
      const bool is_even = step == 1 || extent % step == 0;
      dims_.push_back({step == 1 ? 1 : min(capacity, step),
                       is_even ? step : min(extent - offsets_.back(), step)});
    }
  }

  Statement run() {
    Cuts cuts(whole_.rank(), kNoAxis);
    for (int axis = 0; axis < count(loops_); ++axis) {
      cuts[axes_[axis]] = axis;
      store_.offsets[axes_[axis]] = store_.offsets[axes_[axis]] + offsets_[axis];
    }
    store_.value = slice(store_.value, cuts);
    body_.push_back({store_});
    for (int axis = count(loops_) - 1; axis >= 0; --axis) {
      if (loops_[axis].trips == 1 && axis + 1 < count(loops_)) continue;
      loops_[axis].body = std::move(body_);
      body_ = {{std::move(loops_[axis])}};
    }
    return std::move(body_[0]);
  }

  /// The products and reductions that were moved into the loops.
  std::set<ValueId> moved;

 private:
  ValueId slice(ValueId value, const Cuts& cuts) {
    if (std::ranges::count(cuts, kNoAxis) == count(cuts)) return value;
    if (const auto known = slices_.find({value, cuts}); known != slices_.end())
      return known->second;
    Node node = program_.nodes[value];
    std::vector<Index> offsets(cuts.size());
    for (size_t axis = 0; axis < cuts.size(); ++axis) {
      if (cuts[axis] == kNoAxis) continue;
      node.type.dims[axis] = dims_[cuts[axis]];
      offsets[axis] = offsets_[cuts[axis]];
    }
    // What every block of rows needs alike is left outside, to be computed once.
    const bool follows_rows = std::ranges::count(cuts, count(loops_) - 1) > 0;
    if (const auto inner = follows_rows ? cuts_of_operands(node, cuts) : std::nullopt) {
      for (size_t i = 0; i < node.args.size(); ++i) node.args[i] = slice(node.args[i], (*inner)[i]);
      if (node.op == Op::Matmul || node.op == Op::Reduce) moved.insert(value);
    } else {
      node = {Op::View, node.type, {value}, View{offsets}, node.where};
    }
    const ValueId added = count(program_.nodes);
    program_.nodes.push_back(std::move(node));
    body_.push_back({Define{added}});
    return slices_[{value, cuts}] = added;
  }

  /// Gives nothing unless a slice of the node follows from slices of its operands.
  [[nodiscard]] std::optional<std::vector<Cuts>> cuts_of_operands(const Node& node,
                                                                  const Cuts& cuts) const {
    if (is_primitive(node.op) || node.op == Op::Cast || node.op == Op::Constant ||
        (node.op == Op::Reduce && cuts[node.get<Reduce>().axis] == kNoAxis))
      return std::vector(node.args.size(), cuts);
    if (node.op == Op::Matmul && cuts.back() == kNoAxis && cuts.end()[-2] == count(loops_) - 1) {
      std::vector both(2, cuts);
      both[1].end()[-2] = kNoAxis;
      return both;
    }
    if (node.op != Op::Arrange) return std::nullopt;
    Cuts inner(program_.nodes[node.args[0]].type.rank(), kNoAxis);
    for (size_t axis = 0; axis < cuts.size(); ++axis) {
      if (const int source = node.get<Arrange>().sources[axis]; source != kNoAxis)
        inner[source] = cuts[axis];
    }
    return std::vector(1, inner);
  }

  Program& program_;
  Store store_;
  Type whole_;
  std::vector<int> axes_;
  std::vector<Loop> loops_;
  std::vector<Index> offsets_;
  std::vector<Dim> dims_;
  Block body_;
  std::map<std::pair<ValueId, Cuts>, ValueId> slices_;
};

/// How many rows to put in a block, if that saves more traffic than packing the right factors for
/// each block adds.
std::optional<std::int64_t> rows_for(const Program& program, const Store& store) {
  const Type& type = program.nodes[store.value].type;
  if (type.rank() < 2 || program.nodes[store.value].op == Op::Scatter) return std::nullopt;
  Program trial = program;
  Slicer slicer(trial, store, kFewestRows);
  slicer.run();

  std::int64_t columns = 0;
  std::int64_t elements = 0;
  std::int64_t packed = 0;
  for (const ValueId value : slicer.moved) {
    const Node& node = program.nodes[value];
    if (node.op != Op::Matmul) continue;
    columns = std::max(columns, guess(node.type.dims.back().capacity));
    elements = std::max(elements, guess(product(node.type.capacities())));
    packed += guess(
        node.type.dims.back().capacity * program.nodes[node.args[0]].type.dims.back().capacity,
        kHeadWidth);
  }
  if (count(slicer.moved) < 2 || elements < kLeastElements) return std::nullopt;
  const std::int64_t most =
      std::clamp(kBlockElements / columns, kFewestRows, kMostRows) / kRowStep * kRowStep;
  if (packed > kTripsSaved * most * columns) return std::nullopt;
  const auto rows = type.dims[axes_of(program.nodes[store.value]).end()[-2]].capacity.constant();
  return rows ? tiling::balance(*rows, most, kRowStep) : most;
}

bool defines_any(const Program& program, const std::set<ValueId>& values) {
  return std::ranges::any_of(program.body, [&](const Statement& statement) {
    const auto* define = std::get_if<Define>(&statement.kind);
    return define != nullptr && values.contains(define->value);
  });
}

}  // namespace

Program block_rows(Program program, const Layout& layout) {
  if (std::ranges::count(program.nodes, Op::Matmul, &Node::op) == 0) return program;
  for (int i = 0; i < count(program.body); ++i) {
    const auto* store = std::get_if<Store>(&program.body[i].kind);
    const auto rows = store == nullptr ? std::nullopt : rows_for(program, *store);
    if (!rows) continue;
    Program blocked = program;
    Slicer slicer(blocked, *store, *rows);
    blocked.body[i] = slicer.run();
    blocked = remove_unused(std::move(blocked));
    // Whatever else needs them would compute them again.
    if (defines_any(blocked, slicer.moved)) continue;
    i -= count(program.body) - count(blocked.body);
    program = find_parallel_loops(std::move(blocked), layout);
    verify(program, "block-rows");
  }
  return program;
}

}  // namespace tilewright::passes
