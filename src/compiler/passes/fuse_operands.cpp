// A large operand that is computed element by element, such as dequantised weights, is never kept
// whole.
//
// With one row, the product becomes a plain sum of products, and the operand is computed in
// registers. With more, it is computed a block at a time, and each block is multiplied while it is
// in cache.
//
// The depth may first be split into several axes, as depth_axes.h shows for 4-bit weights. An
// *unrolled* axis, like the one that picks the low or the high half of a byte, has a different
// expression at each position. So each position makes a *term* of its own, and the terms are added.
#include <algorithm>
#include <numeric>

#include "base/check.h"
#include "compiler/ir/memory_order.h"
#include "compiler/passes/boxes.h"
#include "compiler/passes/depth_axes.h"
#include "compiler/passes/operands.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/slicer.h"
#include "tilewright/tensor_ref.h"

namespace tilewright::passes {

using namespace ir;

namespace {

constexpr std::int64_t kBlockColumns = 128;
/// With those columns, a block of FP32 takes half of a small L2 cache.
constexpr std::int64_t kBlockDepth = 512;

/// Whether the value is the same all along an axis.
bool repeats_along(const Program& program, ValueId value, int axis) {
  for (; program.nodes[value].op == Op::Arrange && axis != kNoAxis;
       value = program.nodes[value].args[0])
    axis = program.nodes[value].get<Arrange>().sources[axis];
  return axis == kNoAxis || program.nodes[value].op == Op::Constant;
}

/// Whether the value is integers that were made floats, with or without a zero point.
bool is_quantised(const Program& program, ValueId value) {
  const Node* node = &program.nodes[value];
  while (is_layout(node->op) || node->op == Op::Cast || node->op == Op::Add ||
         node->op == Op::Sub) {
    node = &program.nodes[node->args[0]];
    if (is(node->type.dtype, kIntegers)) return bytes_of(node->type.dtype) <= 4;
  }
  return false;
}

/// Rewrites one product, whose right operand is the large one.
class OperandFuser {
 public:
  /// `lies_along_depth` says that the right operand's sources have the depth as their inner axis.
  OperandFuser(Rewriter& edit, Type result, ValueId left, ValueId right, bool lies_along_depth)
      : edit_(edit),
        result_(std::move(result)),
        left_(left),
        right_(right),
        lies_along_depth_(lies_along_depth),
        batch_rank_(result_.rank() - 2) {}

  ValueId run() {
    const std::optional<ValueId> scale = take_scale();
    has_one_row_ = has_one_row();
    split_depth();
    const ValueId product =
        has_one_row_ && loop_axes_.size() == 1 ? sum_of_products(Box::whole(result_)) : in_blocks();
    return scale ? edit_.add(Op::Mul, result_, {product, *scale}) : product;
  }

 private:
  /// Whether each element of the right operand meets just one row. A batch that shares the right
  /// operand counts as several rows.
  [[nodiscard]] bool has_one_row() const {
    for (int axis = 0; axis < batch_rank_; ++axis) {
      if (result_.dims[axis].capacity != 1 && repeats_along(edit_.program(), right_, axis))
        return false;
    }
    return result_.dims[batch_rank_] == Dim::full(1);
  }

  /// If the right operand is quantised weights times a scale that is the same all along the depth,
  /// removes the scale from it, and returns that scale for the result to be multiplied by. Any
  /// other factor stays inside the sum, since it may be what keeps the sum from overflowing.
  std::optional<ValueId> take_scale() {
    std::vector<Node> arranges;
    int depth_axis = batch_rank_;
    Node node = edit_.node(right_);
    for (; node.op == Op::Arrange && depth_axis != kNoAxis; node = edit_.node(node.args[0])) {
      depth_axis = node.get<Arrange>().sources[depth_axis];
      arranges.insert(arranges.begin(), node);
    }
    const Index depth = edit_.type_of(right_).dims[batch_rank_].extent;
    if (node.op != Op::Mul || node.type.dtype != DType::Float32 || depth_axis == kNoAxis ||
        !provably_at_most(1, depth))
      return std::nullopt;
    if (repeats_along(edit_.program(), node.args[0], depth_axis))
      std::swap(node.args[0], node.args[1]);
    if (!repeats_along(edit_.program(), node.args[1], depth_axis) ||
        !is_quantised(edit_.program(), node.args[0]))
      return std::nullopt;
    for (ValueId& factor : node.args) {
      factor = edit_.view(factor, Box::whole(node.type));
      for (const Node& arrange : arranges)
        factor = edit_.add(Op::Arrange, arrange.type, {factor}, arrange.attributes);
    }
    right_ = node.args[0];
    Box first = Box::whole(edit_.type_of(right_));
    first.dims[batch_rank_] = Dim::full(1);
    std::vector<int> sources(result_.rank());
    std::iota(sources.begin(), sources.end(), 0);
    sources[batch_rank_] = kNoAxis;
    return edit_.add(Op::Arrange, result_, {edit_.view(node.args[1], first)}, Arrange{sources});
  }

  /// Splits the depth into its factors. The left operand becomes [..., rows, depth axes...], and
  /// the right one [..., depth axes..., columns].
  void split_depth() {
    factors_ = find_factors(edit_.program(), right_, batch_rank_);
    const Type left = edit_.type_of(left_);
    if (left.capacities() != left.extents()) factors_.clear();
    if (factors_.empty()) {
      factors_.emplace_back();
    } else {
      std::vector<std::int64_t> sizes;
      std::vector<Dim> dims(left.dims.begin(), left.dims.end() - 1);
      for (const DepthFactor& factor : factors_)
        dims.push_back(Dim::full(sizes.emplace_back(factor.size)));
      right_ = split_axis(edit_, right_, batch_rank_, sizes);
      left_ = edit_.reshape(left_, dims);
    }
    std::vector<int> order(batch_rank_ + 1);
    std::iota(order.begin(), order.end(), 0);
    for (const bool unrolled : {true, false}) {
      for (int i = 0; i < count(factors_); ++i) {
        if (factors_[i].is_unrolled != unrolled) continue;
        order.push_back(batch_rank_ + 1 + i);
        (unrolled ? unrolled_axes_ : loop_axes_).push_back(i);
      }
    }
    // Every column reads the left operand, so it is worth a dense copy with the unrolled axes
    // outermost. A Concat of one piece makes such a copy.
    if (!has_one_row_ && unrolled_axes_.empty()) return;
    left_ = edit_.permute(has_one_row_ ? widened(left_) : left_, order);
    left_ = edit_.add(Op::Concat, edit_.type_of(left_), {left_}, Concat{batch_rank_});
    std::vector<int> back(order.size());
    for (int i = 0; i < count(order); ++i) back[order[i]] = i;
    left_ = edit_.permute(left_, back);
  }

  ValueId widened(ValueId value) {
    const Type type = edit_.type_of(value);
    return type.dtype == result_.dtype
               ? value
               : edit_.add(Op::Cast, {result_.dtype, type.dims}, {value}, Cast{});
  }

  /// Calls `visit(left, right)` for each position on the unrolled axes, with the parts of the
  /// operands that the box `result` needs there. If `step` is given, the parts cover only that
  /// block of the outermost depth axis that is not unrolled.
  void for_each_term(const Box& result, const std::optional<Index>& step,
                     const std::function<void(ValueId, ValueId)>& visit) {
    Slicer slicer(edit_, [&](ValueId value) {
      const Node node = edit_.node(value);
      // A small value is computed once, outside the loops.
      return is_layout(node.op) || ((is_elementwise(node.op) || node.op == Op::Concat) &&
                                    memory_for(node.type) > kSmallBytes / 16);
    });
    std::int64_t terms = 1;
    for (const int i : unrolled_axes_) terms *= factors_[i].size;
    for (std::int64_t term = 0; term < terms; ++term) {
      Box left = Box::whole(edit_.type_of(left_));
      Box right = Box::whole(edit_.type_of(right_));
      const auto take = [&](int factor, const Index& counter, const Index& size) {
        take_step(left, batch_rank_ + 1 + factor, counter, size);
        take_step(right, batch_rank_ + factor, counter, size);
      };
      for (int axis = 0; axis < batch_rank_; ++axis)
        left.dims[axis].extent = right.dims[axis].extent = result_.dims[axis].extent;
      right.offsets.back() = result.offsets.back();
      right.dims.back() = result.dims.back();
      std::int64_t rest = term;
      for (const int i : unrolled_axes_) {
        take(i, rest % factors_[i].size, 1);
        rest /= factors_[i].size;
      }
      if (step) take(loop_axes_[0], *step, depth_step());
      visit(edit_.view(left_, left), slicer.slice(right_, right));
    }
  }

  /// How much of the outermost depth axis goes in a block.
  [[nodiscard]] std::int64_t depth_step() const {
    std::int64_t inner = 1;
    for (int i = 0; i < count(factors_); ++i) inner *= i == loop_axes_[0] ? 1 : factors_[i].size;
    return std::max<std::int64_t>(kBlockDepth / inner, 1);
  }

  /// Computes the box `result` of a product with one row, as an element-wise product and a sum.
  ValueId sum_of_products(const Box& result) {
    std::optional<ValueId> total;
    for_each_term(result, std::nullopt, [&](ValueId left, ValueId right) {
      const Type type{result_.dtype, edit_.type_of(right).dims};
      std::vector<int> sources(type.rank(), kNoAxis);
      for (int axis = 0; axis + 1 < type.rank(); ++axis)
        sources[axis] = axis < batch_rank_ ? axis : axis + 1;
      std::vector args{widened(right), edit_.add(Op::Arrange, type, {left}, Arrange{sources})};
      if (total && is(type.dtype, kFloats)) args.push_back(*total);
      const ValueId term = edit_.add(args.size() == 3 ? Op::MulAdd : Op::Mul, type, args);
      total = total && args.size() == 2 ? edit_.add(Op::Add, type, {*total, term}) : term;
    });
    // The outermost axis goes first, so that the lanes can run along the innermost.
    for (const int i : loop_axes_) {
      Type type = edit_.type_of(*total);
      type.dims[batch_rank_ + i] = Dim::full(1);
      total = edit_.add(Op::Reduce, type, {*total}, Reduce{Op::Add, batch_rank_ + i, 0});
    }
    return edit_.reshape(*total, result.dims);
  }

  /// Makes one axis of the depth axes, which start at `first`.
  ValueId merged(ValueId value, int first) {
    std::vector<Dim> dims = edit_.type_of(value).dims;
    for (int i = 1; i < count(factors_); ++i) {
      dims[first] = {dims[first].capacity * dims[first + 1].capacity,
                     dims[first].extent * dims[first + 1].extent};
      dims.erase(dims.begin() + first + 1);
    }
    return edit_.reshape(value, dims);
  }

  /// A block of the right operand as a matrix, to be computed in the order that its sources lie in.
  ValueId as_matrix(ValueId right) {
    if (!lies_along_depth_) return merged(right, batch_rank_);
    std::vector<int> columns_first(edit_.type_of(right).rank());
    std::iota(columns_first.begin(), columns_first.end(), 0);
    std::rotate(columns_first.begin() + batch_rank_, columns_first.end() - 1, columns_first.end());
    return edit_.transpose(merged(edit_.permute(right, columns_first), batch_rank_ + 1));
  }

  /// Computes the product in a parallel loop over blocks of columns. With more than one row, an
  /// inner loop accumulates over blocks of the depth.
  ValueId in_blocks() {
    const BufferId local = edit_.declare_local(result_);
    edit_.loop(ceil_div(result_.dims.back().extent, kBlockColumns), true, [&](const Index& block) {
      Box box = Box::whole(result_);
      take_step(box, batch_rank_ + 1, block, kBlockColumns);
      if (has_one_row_) return edit_.store(local, box.offsets, sum_of_products(box));
      const Type type{result_.dtype, box.dims};
      edit_.store(local, box.offsets,
                  edit_.add(Op::Constant, type, {}, Scalar::from_integer(type.dtype, 0)));
      const Index depth = edit_.type_of(right_).dims[batch_rank_ + loop_axes_[0]].extent;
      edit_.loop(ceil_div(depth, depth_step()), false, [&](const Index& step) {
        ValueId total =
            edit_.view(edit_.load(local, Type::full(type.dtype, result_.capacities()).dims), box);
        for_each_term(box, step, [&](ValueId left, ValueId right) {
          const ValueId term =
              edit_.add(Op::Matmul, type, {merged(left, batch_rank_ + 1), as_matrix(right)});
          total = edit_.add(Op::Add, type, {total, term});
        });
        edit_.store(local, box.offsets, total);
      });
    });
    return edit_.load(local, result_.dims);
  }

  Rewriter& edit_;
  Type result_;
  ValueId left_;
  ValueId right_;
  bool lies_along_depth_;
  int batch_rank_;
  bool has_one_row_ = false;
  std::vector<DepthFactor> factors_;
  // Positions in `factors_`.
  std::vector<int> unrolled_axes_;
  std::vector<int> loop_axes_;
};

}  // namespace

Program fuse_operands(Program program, const Layout& layout) {
  const std::vector<int> uses = count_uses(program);
  const std::vector<bool> is_constant = find_constants(program, layout);
  const std::vector<std::vector<int>> orders = memory_orders(program, layout);
  const auto is_worth_fusing = [&](const Program& current, ValueId operand) {
    const ValueId computed = below_arranges(current, operand);
    if (operand >= count(uses) || computed >= count(uses)) return false;
    const std::vector<Index> shape = current.nodes[operand].type.capacities();
    if (memory_for(Type::full(current.nodes[operand].type.dtype, {shape.end() - 2, shape.end()})) <=
        2 * kSmallBytes)
      return false;
    const Sources sources = find_sources(current, operand);
    if (sources.operations == 0 || sources.has_product) return false;
    // An operand that is much larger than its sources is always fused. Any other is better computed
    // just once if it has several uses, or if it is constant and can be kept between calls.
    return is_large_expansion(current, operand) ||
           (uses[computed] == 1 && uses[operand] == 1 && !is_constant[operand]);
  };
  const auto fuse = [&](const Node& matmul, Rewriter& edit) -> std::optional<ValueId> {
    if (matmul.op != Op::Matmul || std::holds_alternative<Panels>(matmul.attributes) ||
        matmul.type.rank() == kMaxRank)
      return std::nullopt;
    const int rank = matmul.type.rank();
    const auto precedes = [&](ValueId value, int outer, int inner) {
      return std::ranges::find(orders[value], outer) < std::ranges::find(orders[value], inner);
    };
    const ValueId left = matmul.args[0];
    const ValueId right = matmul.args[1];
    if (is_worth_fusing(edit.program(), right))
      return OperandFuser(edit, matmul.type, left, right, precedes(right, rank - 1, rank - 2))
          .run();
    // Weights may be on the left, as in W @ x.
    const bool is_narrow = guess(matmul.type.dims.back().capacity) <= kBlockColumns / 2;
    if (!is_narrow || !is_worth_fusing(edit.program(), left) ||
        !is_large_expansion(edit.program(), left))
      return std::nullopt;
    Type transposed = matmul.type;
    std::swap(transposed.dims[rank - 2], transposed.dims[rank - 1]);
    return edit.transpose(OperandFuser(edit, transposed, edit.transpose(right),
                                       edit.transpose(left), precedes(left, rank - 2, rank - 1))
                              .run());
  };
  return remove_unused(Rewriter::run(std::move(program), fuse));
}

}  // namespace tilewright::passes
