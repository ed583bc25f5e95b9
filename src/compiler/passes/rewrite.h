#pragma once

#include <functional>
#include <optional>

#include "compiler/ir/program.h"

namespace tilewright::passes {

/// What a rule sees of the program that it is rewriting.
class Rewriter {
 public:
  /// Gives a value of the same type to stand for the node, or nothing to keep the node.
  using Rule = std::function<std::optional<ir::ValueId>(const ir::Node&, Rewriter&)>;

  /// Tries `rule` on each node in source order, after replacing its operands.
  static ir::Program run(ir::Program program, const Rule& rule);

  /// A copy, since `add` moves the nodes.
  [[nodiscard]] ir::Node node(ir::ValueId value) const { return program_.nodes[value]; }
  [[nodiscard]] std::optional<Scalar> constant(ir::ValueId value) const;
  /// Defines a value just before the node that is being rewritten, and with its source line.
  ir::ValueId add(ir::Op op, ir::Type type, std::vector<ir::ValueId> args,
                  ir::Attributes attributes = {});

 private:
  Rewriter(ir::Program& program, const Rule& rule);
  void rewrite(ir::Block& block);

  ir::Program& program_;
  const Rule& rule_;
  std::vector<ir::ValueId> replacements_;
  ir::Block* output_ = nullptr;
  SourceLocation where_;
};

}  // namespace tilewright::passes
