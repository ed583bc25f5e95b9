#include "compiler/ir/memory_order.h"

#include <algorithm>
#include <numeric>

#include "base/check.h"

namespace tilewright::ir {
namespace {

/// How strongly a value's order of axes should count. Where the operands of an element-wise
/// operation lie in different orders, the result takes that of the operand with the greatest claim.
struct Claim {
  int axes = 0;  ///< How many axes it varies along, so that a broadcast does not decide.
  bool is_product = false;
  auto operator<=>(const Claim&) const = default;
};

int count_long_axes(const Type& type, const std::function<bool(int)>& varies) {
  int axes = 0;
  for (int axis = 0; axis < type.rank(); ++axis)
    axes += type.dims[axis].capacity != 1 && varies(axis) ? 1 : 0;
  return axes;
}

}  // namespace

std::vector<std::vector<int>> memory_orders(const Program& program, const Layout& layout) {
  std::vector<std::vector<int>> orders(program.nodes.size());
  std::vector<Claim> claims(program.nodes.size());
  walk(program.body, [&](const Statement& statement) {
    const auto* define = std::get_if<Define>(&statement.kind);
    if (define == nullptr) return;
    const Node& node = program.nodes[define->value];
    std::vector<int>& order = orders[define->value];
    Claim& claim = claims[define->value];
    order.resize(node.type.rank());
    std::iota(order.begin(), order.end(), 0);
    const bool is_in_memory = node.op != Op::Constant && node.op != Op::Iota;
    claim = {count_long_axes(node.type, [&](int) { return is_in_memory; }), node.op == Op::Matmul};

    if (is_elementwise(node.op) || node.op == Op::View || node.op == Op::Reduce) {
      const ValueId lead =
          std::ranges::max(node.args, {}, [&](ValueId arg) { return claims[arg]; });
      order = orders[lead];
      claim = {std::min(claim.axes, claims[lead].axes), claims[lead].is_product};
    } else if (node.op == Op::Arrange || node.op == Op::Strided) {
      const std::vector<int>& sources =
          node.op == Op::Arrange ? node.get<Arrange>().sources : node.get<Strided>().sources;
      const std::vector<int>& inner = orders[node.args[0]];
      std::vector<int> moved;
      std::ranges::copy_if(order, std::back_inserter(moved),
                           [&](int axis) { return sources[axis] != kNoAxis; });
      std::ranges::stable_sort(moved, {},
                               [&](int axis) { return std::ranges::find(inner, sources[axis]); });
      // A new axis stays where it is.
      auto next = moved.begin();
      for (int& axis : order) axis = sources[axis] == kNoAxis ? axis : *next++;
      claim = claims[node.args[0]];
    } else if (node.op == Op::Load && node.get<Load>().buffer < program.argument_count()) {
      const std::vector<Index>& strides = layout.strides[node.get<Load>().buffer];
      const auto guess = [](Symbol symbol) {
        return symbol.kind == Symbol::Kind::Size ? 2.0 : 0x1p32;
      };
      std::ranges::stable_sort(order, std::greater(),
                               [&](int axis) { return magnitude(strides[axis], guess); });
      claim.axes = count_long_axes(node.type, [&](int axis) { return strides[axis] != 0; });
    }
  });
  return orders;
}

}  // namespace tilewright::ir
