#include "compiler/passes/rewrite.h"

#include <numeric>
#include <utility>

#include "base/check.h"

namespace tilewright::passes {

using namespace ir;

Rewriter::Rewriter(Program& program, const Rule& rule)
    : program_(program), rule_(rule), replacements_(program.nodes.size()) {
  std::iota(replacements_.begin(), replacements_.end(), 0);
}

Program Rewriter::run(Program program, const Rule& rule) {
  Rewriter(program, rule).rewrite(program.body);
  return program;
}

std::optional<Scalar> Rewriter::constant(ValueId value) const {
  const Node& node = program_.nodes[value];
  return node.op == Op::Constant ? std::optional(node.get<Scalar>()) : std::nullopt;
}

ValueId Rewriter::add(Op op, Type type, std::vector<ValueId> args, Attributes attributes) {
  const ValueId value = count(program_.nodes);
  program_.nodes.push_back({op, std::move(type), std::move(args), std::move(attributes), where_});
  output_->push_back({Define{value}});
  return value;
}

void Rewriter::rewrite(Block& block) {
  for (Statement& statement : std::exchange(block, {})) {
    if (const auto* define = std::get_if<Define>(&statement.kind)) {
      for (ValueId& arg : program_.nodes[define->value].args) arg = replacements_[arg];
      const Node current = node(define->value);
      output_ = &block;
      where_ = current.where;
      if (const auto replacement = rule_(current, *this)) {
        replacements_[define->value] = *replacement;
        continue;
      }
    }
    if (auto* store = std::get_if<Store>(&statement.kind))
      store->value = replacements_[store->value];
    for (Block* inner : blocks_of(statement)) rewrite(*inner);
    block.push_back(std::move(statement));
  }
}

}  // namespace tilewright::passes
