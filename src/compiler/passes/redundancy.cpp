// The passes that find work which is done twice, or need not be done.
#include <algorithm>
#include <map>
#include <numeric>
#include <tuple>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "base/check.h"
#include "compiler/passes/passes.h"

namespace tilewright::passes {

using namespace ir;

namespace {

class Merger {
 public:
  Merger(Program& program, const Layout& layout)
      : program_(program),
        layout_(layout),
        replacements_(program.nodes.size()),
        in_scope_(program.nodes.size()),
        versions_(program.buffers.size()) {
    std::iota(replacements_.begin(), replacements_.end(), 0);
  }

  void merge(Block& block) {
    Block kept;
    for (Statement& statement : block) {
      if (!is_redundant(statement)) kept.push_back(std::move(statement));
    }
    block = std::move(kept);
    for (const Statement& statement : block) {
      if (const auto* define = std::get_if<Define>(&statement.kind))
        in_scope_[define->value] = false;
    }
  }

 private:
  /// Equal for nodes with equal values. The number tells apart the loads of one buffer.
  using Key = std::tuple<Op, Type, std::vector<ValueId>, Attributes, int>;

  bool is_redundant(Statement& statement) {
    if (const auto* define = std::get_if<Define>(&statement.kind)) return is_known(define->value);
    if (auto* store = std::get_if<Store>(&statement.kind)) {
      store->value = replacements_[store->value];
      if (stores_back(*store)) return true;
      note_store(statement);
    }
    // In a loop, a store comes before the next iteration's loads.
    if (const auto* loop = std::get_if<Loop>(&statement.kind))
      walk(loop->body, [&](const Statement& inner) { note_store(inner); });
    for (Block* inner : blocks_of(statement)) merge(*inner);
    return false;
  }

  bool is_known(ValueId value) {
    Node& node = program_.nodes[value];
    for (ValueId& arg : node.args) arg = replacements_[arg];
    // A scatter is no value: it is half of its store, and each store must have its own.
    if (node.op == Op::Scatter) return false;
    ValueId& first = known_.try_emplace(key_of(node), value).first->second;
    if (!in_scope_[first]) first = value;
    in_scope_[first] = true;
    replacements_[value] = first;
    return first != value;
  }

  [[nodiscard]] Key key_of(const Node& node) const {
    const int version =
        node.op == Op::Load ? versions_[layout_.root_of(node.get<Load>().buffer)] : 0;
    return {node.op, node.type, node.args, node.attributes, version};
  }

  /// Whether the store writes only what its buffer already holds there.
  [[nodiscard]] bool stores_back(const Store& store) const {
    const Node& stored = program_.nodes[store.value];
    const bool is_part = stored.op == Op::View && stored.get<View>().offsets == store.offsets;
    const ValueId whole = is_part ? stored.args[0] : store.value;
    const Node& load = program_.nodes[whole];
    if (load.op != Op::Load || load.get<Load>().buffer != store.buffer) return false;
    const auto current = known_.find(key_of(load));
    return current != known_.end() && current->second == whole;
  }

  void note_store(const Statement& statement) {
    if (const auto* store = std::get_if<Store>(&statement.kind)) {
      for (const BufferId root : layout_.roots_changed_by(store->buffer)) ++versions_[root];
    }
  }

  Program& program_;
  const Layout& layout_;
  std::vector<ValueId> replacements_;
  std::vector<bool> in_scope_;
  std::vector<int> versions_;  ///< For each buffer, how many stores may have changed it so far.
  std::map<Key, ValueId> known_;
};

/// Finds the statements that the arguments' final contents, a warning or an exchange depend on.
class Liveness {
 public:
  explicit Liveness(Program& program)
      : program_(program), definitions_(program.nodes.size()), stores_(program.buffers.size()) {
    survey(program.body, nullptr);
    for (BufferId id = 0; id < program.argument_count(); ++id) need_contents(id);
    while (!pending_.empty()) {
      Statement* const statement = pending_.back();
      pending_.pop_back();
      if (statement != nullptr && live_.insert(statement).second) need_inputs(*statement);
    }
  }

  void sweep(Block& block) const {
    Block kept;
    for (Statement& statement : block) {
      if (!live_.contains(&statement)) continue;
      for (Block* inner : blocks_of(statement)) sweep(*inner);
      kept.push_back(std::move(statement));
    }
    block = std::move(kept);
  }

 private:
  void survey(Block& block, Statement* parent) {
    for (Statement& statement : block) {
      parents_[&statement] = parent;
      const Overloaded note{
          [&](const Define& define) {
            definitions_[define.value] = &statement;
            if (program_.nodes[define.value].op == Op::Exchange) pending_.push_back(&statement);
          },
          [&](const Store& store) {
            if (std::ranges::count(program_.nodes[store.value].type.extents(), 0) == 0)
              stores_[program_.root_of(store.buffer)].push_back(&statement);
          },
          [&](const Read& read) { reads_[read.symbol] = &statement; },
          [&](const Warn&) { pending_.push_back(&statement); },
          [](const auto&) {},
      };
      std::visit(note, statement.kind);
      for (Block* inner : blocks_of(statement)) survey(*inner, &statement);
    }
  }

  void need_contents(BufferId buffer) {
    for (Statement* store : std::exchange(stores_[program_.root_of(buffer)], {}))
      pending_.push_back(store);
  }

  void need_inputs(Statement& statement) {
    const auto need_symbols = [&](Index& index) {
      for (const Symbol symbol : symbols_in(index)) {
        if (symbol.kind == Symbol::Kind::Read) pending_.push_back(reads_.at(symbol));
      }
    };
    pending_.push_back(parents_.at(&statement));
    for_each_index(statement, need_symbols);
    if (const auto* store = std::get_if<Store>(&statement.kind))
      pending_.push_back(definitions_[store->value]);
    if (const auto* read = std::get_if<Read>(&statement.kind)) need_contents(read->buffer);
    if (const auto* define = std::get_if<Define>(&statement.kind)) {
      Node& node = program_.nodes[define->value];
      for_each_index(node, need_symbols);
      for (const ValueId arg : node.args) pending_.push_back(definitions_[arg]);
      if (node.op == Op::Load) need_contents(node.get<Load>().buffer);
    }
  }

  Program& program_;
  std::vector<Statement*> definitions_;          ///< By ValueId.
  std::vector<std::vector<Statement*>> stores_;  ///< By BufferId, until its contents are needed.
  std::map<Symbol, Statement*> reads_;
  std::unordered_map<const Statement*, Statement*> parents_;  ///< The loop or branch around each.
  std::vector<Statement*> pending_;
  std::unordered_set<const Statement*> live_;
};

void erase_warnings(Block& block) {
  std::erase_if(block, [](const Statement& one) { return std::holds_alternative<Warn>(one.kind); });
  for (Statement& statement : block) {
    for (Block* inner : blocks_of(statement)) erase_warnings(*inner);
  }
}

}  // namespace

Program merge_twins(Program program, const Layout& layout) {
  // Twins have equal sizes in every call that this build serves, even if the program does not
  // require it.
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
  Merger(program, layout).merge(program.body);
  return program;
}

Program drop_warnings(Program program) {
  erase_warnings(program.body);
  return program;
}

Program remove_unused(Program program) {
  Liveness(program).sweep(program.body);
  return program;
}

}  // namespace tilewright::passes
