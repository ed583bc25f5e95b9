#include "compiler/builder/padding.h"

#include <algorithm>

#include "base/check.h"

namespace tilewright {
namespace {

using ir::Op;

/// Bounds the work for a value that is made of very many slices.
constexpr size_t kMostPaddings = 16;

enum class Fate : std::uint8_t { Kept, Vanishes, TakesEffect };

Fate summed(const Padding& padding) { return padding.is_zero ? Fate::Vanishes : Fate::TakesEffect; }

/// What an operation does with the padding of one operand. If it is kept, this says where.
Fate pass_through(const ir::Node& node, int operand, Padding& padding) {
  switch (node.op) {
    case Op::View:
    case Op::Window:
      padding.start = padding.start - node.get<ir::View>().offsets[padding.axis];
      return Fate::Kept;
    case Op::Arrange: {
      const std::vector<int>& sources = node.get<ir::Arrange>().sources;
      padding.axis = static_cast<int>(std::ranges::find(sources, padding.axis) - sources.begin());
      return padding.axis < count(sources) ? Fate::Kept : Fate::TakesEffect;
    }
    case Op::Reduce: {
      const auto& reduce = node.get<ir::Reduce>();
      if (reduce.axis != padding.axis) return Fate::Kept;
      return reduce.combine == Op::Add ? summed(padding) : Fate::TakesEffect;
    }
    case Op::Matmul:
      return padding.axis == node.type.rank() - 1 - operand ? summed(padding) : Fate::Kept;
    case Op::Sort:
      padding.is_zero = false;
      return node.get<ir::Sort>().axis == padding.axis ? Fate::TakesEffect : Fate::Kept;
    case Op::Gather:
      padding.is_zero &= operand == 0;
      return operand == 0 && node.get<ir::Indexed>().axis == padding.axis ? Fate::Vanishes
                                                                          : Fate::Kept;
    case Op::Reshape:
    case Op::Strided:
    case Op::Concat:
    case Op::Exchange:
    case Op::Scatter: return Fate::TakesEffect;
    // A condition that is not itself padded is how a user masks the padding out.
    case Op::Select: padding.is_zero = false; return operand == 0 ? Fate::Kept : Fate::Vanishes;
    case Op::Cast:
    case Op::Mul:
    case Op::Neg:
    case Op::Abs: return Fate::Kept;
    default: padding.is_zero = false; return Fate::Kept;
  }
}

ir::Warn warn_if_present(const Padding& padding, const ir::Type& type) {
  return {less(max(padding.start, 0), type.dims[padding.axis].extent), padding.warning};
}

}  // namespace

std::vector<ir::Warn> PaddingTracker::follow(const ir::Program& program,
                                             const ir::Statement& statement) {
  std::vector<ir::Warn> warns;
  if (const auto* store = std::get_if<ir::Store>(&statement.kind);
      store != nullptr && paddings_.contains(store->value)) {
    for (const Padding& padding : paddings_.at(store->value))
      warns.push_back(warn_if_present(padding, program.nodes[store->value].type));
  }
  const auto* define = std::get_if<ir::Define>(&statement.kind);
  if (define == nullptr || paddings_.empty()) return warns;

  const ir::Node& node = program.nodes[define->value];
  std::vector<Padding> kept;
  for (int operand = 0; operand < count(node.args); ++operand) {
    const auto found = paddings_.find(node.args[operand]);
    if (found == paddings_.end()) continue;
    for (const Padding& padding : found->second) {
      Padding moved = padding;
      const Fate fate = pass_through(node, operand, moved);
      if (fate == Fate::Vanishes || std::ranges::count(kept, moved) > 0) continue;
      if (fate == Fate::Kept && kept.size() < kMostPaddings) {
        kept.push_back(moved);
      } else {
        warns.push_back(warn_if_present(padding, program.nodes[node.args[operand]].type));
      }
    }
  }
  if (!kept.empty()) paddings_.emplace(define->value, std::move(kept));
  return warns;
}

}  // namespace tilewright
