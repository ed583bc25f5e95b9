// The passes that find work which is done twice, or need not be done.
#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <tuple>

#include "base/check.h"
#include "passes/passes.h"

namespace tilewright::passes {

using namespace ir;

namespace {

class Merger {
 public:
  Merger(Program& program, const Layout& layout)
      : program_(program), layout_(layout), replacements_(program.nodes.size()) {
    std::iota(replacements_.begin(), replacements_.end(), 0);
  }

  /// The values in scope, and the loads that still show what their buffers hold.
  struct Known {
    std::map<std::tuple<Op, Type, std::vector<ValueId>, Attributes>, ValueId> values;
    std::map<BufferId, ValueId> loads;
  };

  void merge(Block& block, Known known) {
    Block kept;
    for (Statement& statement : block) {
      if (!is_redundant(statement, known)) kept.push_back(std::move(statement));
    }
    block = std::move(kept);
  }

 private:
  bool is_redundant(Statement& statement, Known& known) {
    if (const auto* define = std::get_if<Define>(&statement.kind)) {
      const ValueId value = define->value;
      Node& node = program_.nodes[value];
      for (ValueId& arg : node.args) arg = replacements_[arg];
      replacements_[value] =
          node.op == Op::Load
              ? known.loads.try_emplace(node.get<Load>().buffer, value).first->second
              : known.values.try_emplace({node.op, node.type, node.args, node.attributes}, value)
                    .first->second;
      return replacements_[value] != value;
    }
    if (auto* store = std::get_if<Store>(&statement.kind)) {
      store->value = replacements_[store->value];
      const auto current = known.loads.find(store->buffer);
      if (current != known.loads.end() && stores_back(*store, current->second)) return true;
    }
    // Before the inner blocks too: in a loop, a store comes before the next iteration's loads.
    forget_overwritten(statement, known);
    for (Block* inner : blocks_of(statement)) merge(*inner, known);
    return false;
  }

  [[nodiscard]] bool stores_back(const Store& store, ValueId load) const {
    const Node& node = program_.nodes[store.value];
    return store.value == load || (node.op == Op::View && node.args[0] == load &&
                                   node.get<View>().offsets == store.offsets);
  }

  void forget_overwritten(const Statement& statement, Known& known) const {
    if (const auto* store = std::get_if<Store>(&statement.kind)) {
      std::erase_if(known.loads,
                    [&](const auto& load) { return layout_.may_alias(load.first, store->buffer); });
    }
    for (const Block* inner : blocks_of(statement)) {
      for (const Statement& nested : *inner) forget_overwritten(nested, known);
    }
  }

  Program& program_;
  const Layout& layout_;
  std::vector<ValueId> replacements_;
};

/// What the arguments' final contents depend on.
class Liveness {
 public:
  explicit Liveness(Program& program) : program_(program) {
    for (BufferId id = 0; id < program.argument_count(); ++id) buffers_.insert(id);
    // A loop's store can feed a load that comes before it, which one backward sweep would miss.
    for (size_t known = 0; known != buffers_.size();) {
      known = buffers_.size();
      mark(program.body);
    }
  }

  void sweep(Block& block) const {
    for (Statement& statement : block) {
      for (Block* inner : blocks_of(statement)) sweep(*inner);
    }
    std::erase_if(block, [&](const Statement& statement) { return !is_live(statement); });
  }

 private:
  [[nodiscard]] bool is_live(const Statement& statement) const {
    const auto any_live = [&](const Block& block) {
      return std::ranges::any_of(block, [&](const Statement& inner) { return is_live(inner); });
    };
    return std::visit(Overloaded{
                          [&](const Define& define) { return values_.contains(define.value); },
                          [&](const Store& store) {
                            const auto extents = program_.nodes[store.value].type.extents();
                            return buffers_.contains(program_.root_of(store.buffer)) &&
                                   std::ranges::count(extents, 0) == 0;
                          },
                          [&](const Read& read) { return symbols_.contains(read.symbol); },
                          [&](const Loop& loop) { return any_live(loop.body); },
                          [&](const Branch& branch) {
                            return any_live(branch.then) || any_live(branch.otherwise);
                          },
                      },
                      statement.kind);
  }

  void mark(Block& block) {
    const auto mark_symbols = [&](Index& index) { symbols_.merge(symbols_in(index)); };
    for (int i = count(block) - 1; i >= 0; --i) {
      Statement& statement = block[i];
      for (Block* inner : blocks_of(statement)) mark(*inner);
      if (!is_live(statement)) continue;
      for_each_index(statement, mark_symbols);
      if (const auto* store = std::get_if<Store>(&statement.kind)) values_.insert(store->value);
      if (const auto* read = std::get_if<Read>(&statement.kind))
        buffers_.insert(program_.root_of(read->buffer));
      if (const auto* define = std::get_if<Define>(&statement.kind)) {
        Node& node = program_.nodes[define->value];
        for_each_index(node, mark_symbols);
        values_.insert(node.args.begin(), node.args.end());
        if (node.op == Op::Load) buffers_.insert(program_.root_of(node.get<Load>().buffer));
      }
    }
  }

  Program& program_;
  std::set<ValueId> values_;
  std::set<BufferId> buffers_;
  std::set<Symbol> symbols_;
};

}  // namespace

Program merge_twins(Program program, const Layout& layout) {
  // In calls of this class twins have equal sizes, whether or not the program ties them.
  for (BufferId id = 0; id < program.argument_count(); ++id) {
    for (size_t axis = 0; layout.twins[id] != id && axis < program.buffers[id].shape.size();
         ++axis) {
      const Index own = program.buffers[id].shape[axis];
      const Index other = program.buffers[layout.twins[id]].shape[axis];
      const auto symbol = as_symbol(own);
      if (symbol && as_symbol(other))
        for_each_index(program, [&](Index& index) { index = substitute(index, *symbol, other); });
    }
  }
  const auto merge = [&](BufferId& buffer) {
    if (buffer >= program.argument_count()) return;

    const BufferId twin = layout.twins[buffer];
    if (program.buffers[twin].shape == program.buffers[buffer].shape) buffer = twin;
  };
  for (Node& node : program.nodes) {
    if (auto* load = std::get_if<Load>(&node.attributes)) merge(load->buffer);
  }
  walk(program.body, [&](Statement& statement) {
    if (auto* store = std::get_if<Store>(&statement.kind)) merge(store->buffer);
  });
  return program;
}

Program merge_duplicates(Program program, const Layout& layout) {
  Merger(program, layout).merge(program.body, {});
  return program;
}

Program remove_unused(Program program) {
  Liveness(program).sweep(program.body);
  return program;
}

}  // namespace tilewright::passes
