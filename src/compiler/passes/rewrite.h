#pragma once

#include <functional>
#include <optional>

#include "compiler/ir/program.h"

namespace tilewright::passes {

/// A part of a value: where it starts, and its size.
struct Box {
  std::vector<Index> offsets;
  std::vector<ir::Dim> dims;

  static Box whole(const ir::Type& type) {
    return {std::vector<Index>(type.dims.size()), type.dims};
  }
  auto operator<=>(const Box&) const = default;
};

/// What a rule sees of the program that it is rewriting. Whatever it adds goes just before the
/// statement that is being rewritten, and has that statement's source line.
class Rewriter {
 public:
  /// Gives a value of the same type to stand for the node, or nothing to keep the node.
  using Rule = std::function<std::optional<ir::ValueId>(const ir::Node&, Rewriter&)>;
  /// Returns true if it has added statements that replace the store.
  using StoreRule = std::function<bool(const ir::Store&, Rewriter&)>;

  /// Tries the rules on each node and store in source order, after replacing their operands.
  static ir::Program run(ir::Program program, const Rule& rule, const StoreRule& store_rule = {});

  [[nodiscard]] const ir::Program& program() const { return program_; }
  /// The value that a Rule is being asked about.
  [[nodiscard]] ir::ValueId current() const { return current_; }
  /// A copy, since `add` moves the nodes.
  [[nodiscard]] ir::Node node(ir::ValueId value) const { return program_.nodes[value]; }
  [[nodiscard]] ir::Type type_of(ir::ValueId value) const { return program_.nodes[value].type; }
  [[nodiscard]] std::optional<Scalar> constant(ir::ValueId value) const;
  [[nodiscard]] bool is_in_loop() const { return !loops_.empty(); }
  /// An upper bound on `index`. Where it grows with the counter of an enclosing loop, the counter
  /// is replaced by its last value.
  [[nodiscard]] Index upper_bound_of(Index index) const;

  ir::ValueId add(ir::Op op, ir::Type type, std::vector<ir::ValueId> args,
                  ir::Attributes attributes = {});
  // These three give their operand if they would change nothing.
  ir::ValueId view(ir::ValueId value, const Box& box);
  ir::ValueId permute(ir::ValueId value, const std::vector<int>& axes);
  ir::ValueId reshape(ir::ValueId value, const std::vector<ir::Dim>& dims);
  /// Swaps the last two axes.
  ir::ValueId transpose(ir::ValueId value);

  ir::BufferId declare_local(const ir::Type& type);
  /// The leading box of a buffer.
  ir::ValueId load(ir::BufferId buffer, const std::vector<ir::Dim>& dims);
  void store(ir::BufferId buffer, std::vector<Index> offsets, ir::ValueId value);
  /// Adds a loop, and calls `body` with its counter to fill it. Nothing checks that a loop marked
  /// `parallel` is safe to run so. With one trip no loop is added, and the counter is 0.
  void loop(const Index& trips, bool parallel, const std::function<void(const Index&)>& body);

 private:
  struct OpenLoop {
    Symbol counter;
    Index trips;
  };

  Rewriter(ir::Program& program, const Rule& rule, const StoreRule& store_rule);
  void rewrite(ir::Block& block);
  bool is_replaced(ir::Statement& statement);

  ir::Program& program_;
  const Rule& rule_;
  const StoreRule& store_rule_;
  std::vector<ir::ValueId> replacements_;
  std::vector<OpenLoop> loops_;
  int next_counter_ = 0;
  ir::ValueId current_ = 0;
  ir::Block* output_ = nullptr;
  SourceLocation where_;
};

}  // namespace tilewright::passes
