#include "compiler/passes/depth_axes.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "base/check.h"
#include "compiler/ir/reshapes.h"
#include "tilewright/tensor_ref.h"

namespace tilewright::passes {

using namespace ir;

namespace {

/// An innermost factor as short as this would not fill the vector lanes, so it is unrolled.
constexpr std::int64_t kLongestUnrolled = 8;
/// Limits the product of the unrolled factors' sizes, since each position emits code of its own.
constexpr std::int64_t kMostTerms = 16;
constexpr int kDeepestFactorSearch = 32;

/// The operand's axes that a reshape merges into this axis, or none if it does anything else with
/// it.
std::vector<int> merged_into(const Program& program, const Node& reshape, int axis) {
  for (const auto& [from, to] :
       group_axes(program.nodes[reshape.args[0]].type.capacities(), reshape.type.capacities())) {
    if (to == std::vector{axis}) return from;
  }
  return {};
}

/// Describes the factors of an axis by their strides along it: [4, 16, 2] has the keys 32, 2 and 1.
/// A key maps to true if its factor selects among the pieces of a Concat.
using Strides = std::map<std::int64_t, bool>;

/// Looks through the operations behind a value for the reshapes and Concats that built an axis.
class FactorFinder {
 public:
  explicit FactorFinder(const Program& program) : program_(program) {}

  Strides find(ValueId value, int axis, int depth) {
    const Node& node = program_.nodes[value];
    if (depth > kDeepestFactorSearch || axis == kNoAxis ||
        node.type.capacities() != node.type.extents())
      return {};
    if (const auto known = found_.find({value, axis}); known != found_.end()) return known->second;
    Strides strides;
    const auto include = [&](const Strides& more, std::int64_t scale) {
      for (const auto& [stride, is_pieces] : more) strides[stride * scale] |= is_pieces;
    };
    if (is_elementwise(node.op)) {
      for (const ValueId arg : node.args) include(find(arg, axis, depth + 1), 1);
    } else if (node.op == Op::Arrange) {
      strides = find(node.args[0], node.get<Arrange>().sources[axis], depth + 1);
    } else if (node.op == Op::Reshape) {
      const std::vector<int> parts = merged_into(program_, node, axis);
      std::int64_t stride = 1;
      for (int i = count(parts) - 1; i >= 0; --i) {
        strides.try_emplace(stride);
        include(find(node.args[0], parts[i], depth + 1), stride);
        stride *= static_size(node.args[0], parts[i]);
      }
    } else if (node.op == Op::Concat && node.get<Concat>().axis == axis && node.args.size() > 1) {
      const std::int64_t length = static_size(node.args[0], axis);
      if (std::ranges::all_of(node.args,
                              [&](ValueId piece) { return static_size(piece, axis) == length; }))
        strides[length] = true;
    }
    return found_[{value, axis}] = strides;
  }

 private:
  [[nodiscard]] std::int64_t static_size(ValueId value, int axis) const {
    return program_.nodes[value].type.dims[axis].capacity.constant().value_or(0);
  }

  const Program& program_;
  std::map<std::pair<ValueId, int>, Strides> found_;
};

/// Implements `split_axis`. It rebuilds each operation once, however many times it is used.
class AxisSplitter {
 public:
  using Sizes = std::vector<std::int64_t>;
  explicit AxisSplitter(Rewriter& edit) : edit_(edit), finder_(edit.program()) {}

  ValueId split(ValueId value, int axis, const Sizes& sizes) {
    if (sizes.size() == 1) return value;
    const std::tuple key(value, axis, sizes);
    if (const auto known = done_.find(key); known != done_.end()) return known->second;
    Node node = edit_.node(value);
    std::vector<Dim> dims = node.type.dims;
    dims.erase(dims.begin() + axis);
    for (int i = 0; i < count(sizes); ++i)
      dims.insert(dims.begin() + axis + i, Dim::full(sizes[i]));
    const bool has_factors = !finder_.find(value, axis, 0).empty();
    if (node.op == Op::Constant || (has_factors && is_elementwise(node.op))) {
      for (ValueId& arg : node.args) arg = split(arg, axis, sizes);
      return done_[key] = edit_.add(node.op, {node.type.dtype, dims}, node.args, node.attributes);
    }
    if (has_factors && node.op == Op::Arrange && fits(node.args[0], sizes))
      return done_[key] = split_arrange(node, axis, sizes, dims);
    const bool is_merge = has_factors && node.op == Op::Reshape && fits(node.args[0], sizes);
    return done_[key] =
               edit_.reshape(is_merge ? split_merged_axes(node, axis, sizes) : value, dims);
  }

 private:
  [[nodiscard]] bool fits(ValueId value, const Sizes& sizes) const {
    return edit_.type_of(value).rank() + count(sizes) - 1 <= kMaxRank;
  }

  ValueId split_arrange(const Node& node, int axis, const Sizes& sizes,
                        const std::vector<Dim>& dims) {
    const int inner = node.get<Arrange>().sources[axis];
    std::vector<int> sources;
    for (const int source : node.get<Arrange>().sources) {
      for (int i = 0; i < (source == inner ? count(sizes) : 1); ++i)
        sources.push_back(source > inner ? source + count(sizes) - 1 : source + i);
    }
    return edit_.add(Op::Arrange, {node.type.dtype, dims}, {split(node.args[0], inner, sizes)},
                     Arrange{sources});
  }

  /// The reshape's operand, with each of the merged axes split into its share of the sizes.
  ValueId split_merged_axes(const Node& reshape, int axis, Sizes sizes) {
    const std::vector<int> parts = merged_into(edit_.program(), reshape, axis);
    ValueId operand = reshape.args[0];
    for (int i = count(parts) - 1; i >= 0; --i) {
      const Index length = edit_.type_of(operand).dims[parts[i]].capacity;
      Sizes own;
      for (Index covered = 1; covered != length; sizes.pop_back()) {
        if (sizes.empty()) return reshape.args[0];
        covered = covered * *own.insert(own.begin(), sizes.back());
      }
      operand = split(operand, parts[i], own);
    }
    return operand;
  }

  Rewriter& edit_;
  FactorFinder finder_;
  std::map<std::tuple<ValueId, int, Sizes>, ValueId> done_;
};

}  // namespace

std::vector<DepthFactor> find_factors(const Program& program, ValueId value, int axis) {
  const Type& type = program.nodes[value].type;
  std::int64_t outer = type.dims[axis].capacity.constant().value_or(0);
  if (outer == 0) return {};
  Strides strides = FactorFinder(program).find(value, axis, 0);
  strides.try_emplace(1);
  std::vector<DepthFactor> factors;
  std::int64_t terms = 1;
  for (auto entry = strides.rbegin(); entry != strides.rend(); outer = (entry++)->first) {
    const auto [stride, is_pieces] = *entry;
    if (stride == 0 || outer % stride != 0) return {};
    const std::int64_t size = outer / stride;
    const bool is_unrolled =
        (is_pieces || (stride == 1 && size <= kLongestUnrolled)) && terms * size <= kMostTerms;
    terms *= is_unrolled ? size : 1;
    if (size > 1) factors.push_back({size, is_unrolled});
  }
  const bool has_a_loop = !std::ranges::all_of(factors, &DepthFactor::is_unrolled);
  return factors.size() > 1 && has_a_loop && type.rank() + count(factors) <= kMaxRank
             ? factors
             : std::vector<DepthFactor>();
}

ValueId split_axis(Rewriter& edit, ValueId value, int axis,
                   const std::vector<std::int64_t>& sizes) {
  return AxisSplitter(edit).split(value, axis, sizes);
}

}  // namespace tilewright::passes
