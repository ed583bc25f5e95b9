// A *chain* is a large product and all that is computed from it, up to the one value through which
// the rest of the program sees it. In attention, that is from the scores to the weighted values. If
// each row of that value needs only the same row of the product, the chain can run on a block of
// rows at a time, and nothing of the product's size ever exists.
#include <algorithm>
#include <numeric>
#include <set>

#include "base/check.h"
#include "compiler/ir/reshapes.h"
#include "compiler/passes/boxes.h"
#include "compiler/passes/operands.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/slicer.h"
#include "tiling/tiling.h"

namespace tilewright::passes {

using namespace ir;

namespace {

/// The most elements in a block of the product, so that it stays in L2 with the values made from
/// it.
constexpr std::int64_t kBlockElements = 48 << 10;
constexpr std::int64_t kFewestRows = 48;
/// A product smaller than this stays in cache as it is.
constexpr std::int64_t kLeastElements = 256 << 10;
/// Each block reads the right operands again. With more depth than this, that costs more than it
/// saves.
constexpr std::int64_t kMostDepth = 640;
/// A product larger than this is tiled to save memory, even where that saves no time.
constexpr double kMostUntiledBytes = 16 << 20;
constexpr std::int64_t kUsualHeadWidth = 128;
constexpr int kLongestChain = 256;
/// With this many blocks of rows, the threads share those, and take the batches one at a time.
constexpr std::int64_t kEnoughBlocks = 16;

struct Chain {
  ValueId product = 0;
  std::set<ValueId> values;
  ValueId end = 0;
  int row_axis = 0;             ///< The axis of `end` that the product's rows run along.
  std::vector<int> batch_axes;  ///< Axes of `end` whose positions have their own right operands.
  bool is_stored = false;       ///< Whether a store is the only use of `end`.
};

/// The number of elements in all the right operands of a chain, divided by the columns of its first
/// product. In attention, that is the width of a key plus the width of a value.
std::int64_t depth_of(const Program& program, const Chain& chain) {
  const std::int64_t columns =
      std::max<std::int64_t>(guess(program.nodes[chain.product].type.dims.back().capacity), 1);
  std::int64_t elements = 0;
  for (const ValueId value : chain.values) {
    const Node& node = program.nodes[value];
    if (node.op != Op::Matmul) continue;
    const std::vector<Index> shape = program.nodes[node.args[1]].type.capacities();
    // Of the two dynamic sizes in such a matrix, one is a length and one is a head's width.
    const bool are_both_dynamic = !shape.end()[-2].constant() && !shape.back().constant();
    elements +=
        are_both_dynamic ? columns * kUsualHeadWidth : guess(shape.end()[-2] * shape.back());
  }
  return elements / columns;
}

/// Follows the users of a product through the program's top-level statements, to find its chain.
class ChainFinder {
 public:
  explicit ChainFinder(const Program& program) : program_(program), uses_(count_uses(program)) {}

  /// The chain from the product that a top-level statement defines, if it is worth tiling.
  std::optional<Chain> find_from(int start) const {
    const ValueId first = std::get<Define>(program_.body[start].kind).value;
    if (volume_of(first) < kLeastElements) return std::nullopt;
    std::map<ValueId, int> row_axes{{first, node(first).type.rank() - 2}};
    std::optional<Chain> best;
    int open_uses = uses_[first];
    int sweeps = 1;
    int products = 1;
    for (int i = start + 1; i < count(program_.body) && count(row_axes) < kLongestChain; ++i) {
      const auto* define = std::get_if<Define>(&program_.body[i].kind);
      if (define == nullptr) continue;
      const Node& user = node(define->value);
      const auto taken =
          std::ranges::count_if(user.args, [&](ValueId arg) { return row_axes.contains(arg); });
      if (taken == 0) continue;
      const std::optional<int> row_axis = follow_rows(user, row_axes);
      // A larger product, as the scores are beside the queries, should start a chain of its own.
      if (!row_axis || (user.op == Op::Matmul && volume_of(define->value) > volume_of(first)))
        break;
      row_axes[define->value] = *row_axis;
      open_uses += uses_[define->value] - static_cast<int>(taken);
      products += user.op == Op::Matmul ? 1 : 0;
      sweeps += user.op == Op::Matmul || user.op == Op::Reduce ? 1 : 0;
      // The chain can end here only if every use that is still outside it is a use of this value.
      // It must also have a reduction or a second product by now, or there is nothing to gain.
      if (open_uses != uses_[define->value] || sweeps < 2) continue;
      best = chain_to(first, define->value, row_axes);
      if (products > 1 || 2 * volume_of(define->value) < volume_of(first)) break;
    }
    if (!best || !gains(*best)) return std::nullopt;
    return extended(*best, start);
  }

 private:
  [[nodiscard]] const Node& node(ValueId value) const { return program_.nodes[value]; }
  [[nodiscard]] double volume_of(ValueId value) const { return guess_elements(node(value).type); }

  /// The axis of `user` that the product's rows run along, given that axis for the values of the
  /// chain so far. Returns nothing if `user` mixes different rows.
  [[nodiscard]] std::optional<int> follow_rows(const Node& user,
                                               const std::map<ValueId, int>& row_axes) const {
    std::set<int> axes;
    for (const ValueId arg : user.args) {
      if (row_axes.contains(arg)) axes.insert(row_axes.at(arg));
    }
    if (axes.size() != 1) return std::nullopt;
    const int axis = *axes.begin();
    if (user.op == Op::Reduce)
      return user.get<Reduce>().axis == axis ? std::nullopt : std::optional(axis);
    if (user.op == Op::Matmul) {
      const bool is_left = !row_axes.contains(user.args[1]) && axis == user.type.rank() - 2;
      return is_left ? std::optional(axis) : std::nullopt;
    }
    for (int own = 0; own < user.type.rank(); ++own) {
      if (source_axis(program_, user, own) == axis) return own;
    }
    return std::nullopt;
  }

  [[nodiscard]] Chain chain_to(ValueId product, ValueId end,
                               const std::map<ValueId, int>& row_axes) const {
    Chain chain{product, {}, end, row_axes.at(end), {}};
    for (const auto& [value, _] : row_axes) chain.values.insert(value);
    for (int axis = 0; axis < chain.row_axis; ++axis) {
      if (!needs_all_columns(chain, axis)) chain.batch_axes.push_back(axis);
    }
    return chain;
  }

  /// Whether an axis of the end stems from a product's columns, as a convolution's channels do.
  /// Each position along it might then compute the whole product again.
  [[nodiscard]] bool needs_all_columns(const Chain& chain, int axis) const {
    if (node(chain.end).type.dims[axis].capacity == 1) return false;
    for (ValueId value = chain.end;;) {
      const Node& step = node(value);
      if (step.op == Op::Matmul && axis == step.type.rank() - 1) return true;
      if (value == chain.product) return false;
      if (step.op != Op::Matmul && step.op != Op::Reduce) axis = innermost_source(step, axis);
      if (axis == kNoAxis) return true;
      value =
          *std::ranges::find_if(step.args, [&](ValueId arg) { return chain.values.contains(arg); });
    }
  }

  /// As `source_axis`, but where a reshape splits or merges axes, the last that takes part.
  [[nodiscard]] int innermost_source(const Node& step, int axis) const {
    if (const auto source = source_axis(program_, step, axis)) return *source;
    for (const auto& [from, to] :
         group_axes(node(step.args[0]).type.capacities(), step.type.capacities())) {
      if (std::ranges::count(to, axis) > 0 && !from.empty()) return from.back();
    }
    return kNoAxis;
  }

  /// Whether tiling the chain saves enough time or memory to be worth it.
  [[nodiscard]] bool gains(const Chain& chain) const {
    const std::int64_t depth = depth_of(program_, chain);
    // Whatever it costs in time, memory must not grow as the square of the operands' lengths.
    const Type& type = node(chain.product).type;
    const Index& rows = type.dims.end()[-2].capacity;
    if (!rows.constant() && !type.dims.back().capacity.constant()) return true;
    if (guess(rows) > 4 * depth && memory_for(type) > kMostUntiledBytes) return true;
    return depth <= kMostDepth && std::ranges::none_of(chain.values, [&](ValueId value) {
             return node(value).op == Op::Matmul &&
                    is_large_expansion(program_, node(value).args[1]);
           });
  }

  /// Extends a chain past its end. If only element-wise work and layout operations lie between the
  /// end and a store, they all join the chain, and the blocks are stored directly. Otherwise it is
  /// extended only up to the last transpose, so that the blocks land in the order that their reader
  /// wants.
  [[nodiscard]] Chain extended(Chain chain, int start) const {
    Chain best = chain;
    for (int i = start; i < count(program_.body) && uses_[chain.end] == 1; ++i) {
      const auto* store = std::get_if<Store>(&program_.body[i].kind);
      chain.is_stored = store != nullptr && store->value == chain.end;
      if (chain.is_stored) return chain;
      const auto* define = std::get_if<Define>(&program_.body[i].kind);
      if (define == nullptr || std::ranges::count(node(define->value).args, chain.end) == 0)
        continue;
      if (!take_in(chain, define->value)) break;
      if (node(chain.end).op == Op::Arrange) best = chain;
    }
    return best;
  }

  /// Makes `value`, a user of the chain's end, its new end. If that is not possible, returns false,
  /// and `chain` may be half changed and must be discarded.
  [[nodiscard]] bool take_in(Chain& chain, ValueId value) const {
    const Node& user = node(value);
    if (volume_of(value) != volume_of(chain.end)) return false;
    const std::optional<int> row_axis = is_elementwise(user.op) || is_layout(user.op)
                                            ? follow_rows(user, {{chain.end, chain.row_axis}})
                                            : std::nullopt;
    if (!row_axis) return false;
    for (int& axis : chain.batch_axes) {
      const auto moved = follow_rows(user, {{chain.end, axis}});
      if (!moved && node(chain.end).type.dims[axis].capacity != 1) return false;
      axis = moved.value_or(kNoAxis);
    }
    std::erase(chain.batch_axes, kNoAxis);
    chain.row_axis = *row_axis;
    chain.values.insert(chain.end = value);
    return true;
  }

  const Program& program_;
  std::vector<int> uses_;
};

/// Writes the loops that compute the end of a chain, and store it.
class ChainTiler {
 public:
  ChainTiler(Rewriter& edit, const Chain& chain, const PanelsFor& panels_for)
      : edit_(edit),
        chain_(chain),
        panels_for_(panels_for),
        whole_(Box::whole(edit.type_of(chain.end))) {
    const Type product = edit.type_of(chain.product);
    matrix_elements_ = guess(product.dims.end()[-2].capacity * product.dims.back().capacity);
    const std::int64_t columns = std::max<std::int64_t>(guess(product.dims.back().capacity), 1);
    // Deep operands do not stay in cache, so more rows must share each reading of them.
    const std::int64_t fewest =
        kFewestRows * (depth_of(edit.program(), chain) > kMostDepth ? 3 : 1);
    const std::int64_t most =
        std::clamp(kBlockElements / columns, fewest, tiling::kMostRows) / kFewestRows * kFewestRows;
    const auto rows = whole_.dims[chain.row_axis].capacity.constant();
    rows_ = rows ? tiling::balance(*rows, most, tiling::kRowStep) : most;
    blocks_ = ceil_div(whole_.dims[chain.row_axis].extent, rows_);
  }

  /// Whether the first block would be the whole of the chain's end.
  [[nodiscard]] bool has_one_block() const {
    const auto fits = [&](int axis, std::int64_t most) {
      return provably_at_most(whole_.dims[axis].capacity, most);
    };
    return fits(chain_.row_axis, rows_) &&
           std::ranges::all_of(chain_.batch_axes, [&](int axis) { return fits(axis, 1); });
  }

  void store_to(BufferId buffer, const std::vector<Index>& offsets) {
    Index batches = 1;
    for (const int axis : chain_.batch_axes) batches = batches * whole_.dims[axis].extent;
    edit_.loop(batches, blocks_.constant().value_or(0) < kEnoughBlocks, [&](const Index& number) {
      Box batch = whole_;
      Index rest = number;
      for (int i = count(chain_.batch_axes) - 1; i >= 0; --i) {
        const int axis = chain_.batch_axes[i];
        const Index extent = whole_.dims[axis].extent;
        take_step(batch, axis, i == 0 ? rest : rest % extent, 1);
        rest = rest / extent;
      }
      if (blocks_.constant().value_or(kEnoughBlocks) > 1) pack_right_operands(batch);
      edit_.loop(blocks_, true, [&](const Index& block) {
        // Under a causal mask the last rows take longest, and threads finish together if those go
        // first.
        Box box = batch;
        take_step(box, chain_.row_axis, blocks_ - 1 - block, rows_);
        const ValueId part = slicer([&](ValueId matmul, const Box& wanted) {
                               return right_part(matmul, wanted);
                             }).slice(chain_.end, box);
        std::ranges::transform(box.offsets, offsets, box.offsets.begin(), std::plus());
        edit_.store(buffer, box.offsets, part);
      });
    });
  }

 private:
  /// The chain moves into the loops, and so do masks and whatever else is as large as the product.
  Slicer slicer(Slicer::RightOperands right_operands) {
    const auto moves = [this](ValueId value) {
      const Node node = edit_.node(value);
      if (chain_.values.contains(value) || is_layout(node.op) || node.op == Op::Iota) return true;
      return is_elementwise(node.op) && node.type.rank() >= 2 &&
             guess(node.type.dims.end()[-2].capacity * node.type.dims.back().capacity) >=
                 matrix_elements_;
    };
    return {edit_, moves, std::move(right_operands)};
  }

  /// Every block of a batch multiplies by the same matrices, so they are packed once.
  void pack_right_operands(const Box& batch) {
    // A trial slice of the first block reveals which matrices those are. The other nodes that it
    // builds are never used, and `remove_unused` drops them.
    Box first_block = batch;
    take_step(first_block, chain_.row_axis, 0, rows_);
    slicer([&](ValueId matmul, const Box& wanted) {
      const ValueId right = edit_.node(matmul).args[1];
      const Type type = edit_.type_of(right);
      Box matrices = wanted;
      for (const int axis : {type.rank() - 2, type.rank() - 1}) {
        matrices.offsets[axis] = 0;
        matrices.dims[axis] = type.dims[axis];
      }
      if (!packed_.contains(matmul)) {
        const ValueId part = edit_.view(right, matrices);
        packed_[matmul] = {
            matrices, edit_.add(Op::Pack, edit_.type_of(part), {part}, panels_for_(type.dtype))};
      }
      return edit_.view(right, wanted);
    }).slice(chain_.end, first_block);
  }

  /// The box `wanted` of a product's right operand: from its Pack if possible, and else unpacked.
  ValueId right_part(ValueId matmul, const Box& wanted) {
    if (const auto found = packed_.find(matmul); found != packed_.end()) {
      const auto& [matrices, pack] = found->second;
      Box within = wanted;
      std::ranges::transform(wanted.offsets, matrices.offsets, within.offsets.begin(),
                             std::minus());
      const auto batch_axes = static_cast<std::ptrdiff_t>(wanted.dims.size()) - 2;
      const bool has_them =
          std::equal(wanted.offsets.begin(), wanted.offsets.begin() + batch_axes,
                     matrices.offsets.begin()) &&
          std::equal(wanted.dims.begin(), wanted.dims.begin() + batch_axes, matrices.dims.begin());
      if (has_them && suits_panels(within, edit_.type_of(pack), edit_.node(pack).get<Panels>()))
        return edit_.view(pack, within);
    }
    return edit_.view(edit_.node(matmul).args[1], wanted);
  }

  Rewriter& edit_;
  const Chain& chain_;
  const PanelsFor& panels_for_;
  Box whole_;
  std::int64_t matrix_elements_;
  std::int64_t rows_;
  Index blocks_;
  /// For each product, the matrices of its right operand that were packed, and their Pack.
  std::map<ValueId, std::pair<Box, ValueId>> packed_;
};

}  // namespace

Program tile_chains(Program program, const PanelsFor& panels_for) {
  std::map<ValueId, Chain> chains;  // By their ends.
  std::set<ValueId> taken;
  const ChainFinder finder(program);
  for (int i = 0; i < count(program.body); ++i) {
    const auto* define = std::get_if<Define>(&program.body[i].kind);
    if (define == nullptr || program.nodes[define->value].op != Op::Matmul ||
        taken.contains(define->value))
      continue;
    const std::optional<Chain> chain = finder.find_from(i);
    if (!chain ||
        std::ranges::any_of(chain->values, [&](ValueId value) { return taken.contains(value); }))
      continue;
    taken.insert(chain->values.begin(), chain->values.end());
    chains.emplace(chain->end, *chain);
  }
  if (chains.empty()) return program;
  const auto through_local = [&](const Node& node, Rewriter& edit) -> std::optional<ValueId> {
    const auto chain = chains.find(edit.current());
    if (chain == chains.end() || chain->second.is_stored) return std::nullopt;
    ChainTiler tiler(edit, chain->second, panels_for);
    // With one block there is nothing to gain. That block would also be the very value that is
    // being replaced, so its replacement would depend on itself.
    if (tiler.has_one_block()) return std::nullopt;
    const BufferId local = edit.declare_local(node.type);
    tiler.store_to(local, std::vector<Index>(node.type.rank()));
    return edit.load(local, node.type.dims);
  };
  const auto directly = [&](const Store& store, Rewriter& edit) {
    if (!chains.contains(store.value)) return false;
    ChainTiler(edit, chains.at(store.value), panels_for).store_to(store.buffer, store.offsets);
    return true;
  };
  return remove_unused(Rewriter::run(std::move(program), through_local, directly));
}

}  // namespace tilewright::passes
