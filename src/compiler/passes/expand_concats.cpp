#include <algorithm>
#include <set>

#include "base/check.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/rewrite.h"

namespace tilewright::passes {

using namespace ir;

namespace {

/// Marks the Concats that need no memory of their own, because their only use is to be stored, or
/// to be a piece of another Concat. That use must be in the same block: in an inner loop, the
/// pieces would be computed many times.
void find_in_place(const Program& program, const Block& block, const std::vector<int>& uses,
                   std::vector<bool>& is_in_place) {
  std::set<ValueId> defined;
  const auto note_use = [&](ValueId value) {
    if (defined.contains(value) && uses[value] == 1) is_in_place[value] = true;
  };
  for (const Statement& statement : block) {
    if (const auto* store = std::get_if<Store>(&statement.kind)) note_use(store->value);
    const auto* define = std::get_if<Define>(&statement.kind);
    if (define != nullptr && program.nodes[define->value].op == Op::Concat) {
      const Type& whole = program.nodes[define->value].type;
      for (const ValueId piece : program.nodes[define->value].args) {
        // A ragged Concat may crop this piece along the axis that the piece itself is concatenated
        // on, and `store_pieces` cannot do that.
        if (whole.extents() == whole.capacities()) note_use(piece);
      }
      defined.insert(define->value);
    }
    for (const Block* inner : blocks_of(statement))
      find_in_place(program, *inner, uses, is_in_place);
  }
}

/// Stores the pieces of a Concat side by side in `buffer`, starting at `offsets`. On the other
/// axes, each piece is cropped to `extents`. A piece that is itself a Concat is taken apart too.
void store_pieces(Rewriter& edit, const Node& concat, BufferId buffer,
                  const std::vector<Index>& offsets, const std::vector<Index>& extents) {
  struct Part {
    Node concat;
    std::vector<Index> offsets;
    std::vector<Index> extents;
  };
  std::vector<std::pair<std::vector<Index>, ValueId>> stores;
  // A list, and not recursion: a loop in Python can nest thousands of these.
  for (std::vector<Part> pending{{concat, offsets, extents}}; !pending.empty();) {
    Part part = std::move(pending.back());
    pending.pop_back();
    const int axis = part.concat.get<Concat>().axis;
    for (const ValueId piece : part.concat.args) {
      const Node node = edit.node(piece);
      part.extents[axis] = node.type.dims[axis].extent;
      if (node.op == Op::Concat) {
        pending.push_back({node, part.offsets, part.extents});
      } else if (part.extents[axis] != 0) {
        Box box = Box::whole(node.type);
        for (int i = 0; i < count(box.dims); ++i) box.dims[i].extent = part.extents[i];
        stores.emplace_back(part.offsets, edit.view(piece, box));
      }
      part.offsets[axis] = part.offsets[axis] + part.extents[axis];
    }
  }
  // Constant pieces, such as padding, are stored first. Fusion can read a value back from a buffer
  // only until the next store to that buffer, so the computed pieces should come last.
  std::ranges::stable_partition(
      stores, [&](const auto& store) { return edit.constant(store.second).has_value(); });
  for (const auto& [corner, piece] : stores) edit.store(buffer, corner, piece);
}

}  // namespace

Program expand_concats(Program program) {
  if (std::ranges::count(program.nodes, Op::Concat, &Node::op) == 0) return program;
  std::vector<bool> is_in_place(program.nodes.size());
  find_in_place(program, program.body, count_uses(program), is_in_place);
  const auto through_local = [&](const Node& node, Rewriter& edit) -> std::optional<ValueId> {
    if (node.op != Op::Concat || is_in_place[edit.current()]) return std::nullopt;
    const BufferId local = edit.declare_local(node.type);
    store_pieces(edit, node, local, std::vector<Index>(node.type.rank()), node.type.extents());
    return edit.load(local, node.type.dims);
  };
  const auto directly = [&](const Store& store, Rewriter& edit) {
    const Node node = edit.node(store.value);
    if (node.op == Op::Concat)
      store_pieces(edit, node, store.buffer, store.offsets, node.type.extents());
    return node.op == Op::Concat;
  };
  return remove_unused(Rewriter::run(std::move(program), through_local, directly));
}

}  // namespace tilewright::passes
