#pragma once

#include "base/text.h"
#include "compiler/plan/plan.h"

namespace tilewright::targets {

/// Writes the expressions of one nest as calls of the prelude, each in the outermost scope where it
/// can be known. Expr `id` is the variable `v<id>`, and the scope that steps along the lanes
/// declares `lanes`. A target adds the loops.
class ExprWriter {
 public:
  ExprWriter(const ExprWriter&) = delete;
  ExprWriter& operator=(const ExprWriter&) = delete;
  virtual ~ExprWriter() = default;

 protected:
  using ExprId = plan::ExprId;
  struct Vectors {
    plan::Axis axis;
    int lanes;
    DType mask;  ///< The lane type of truth values.
  };

  ExprWriter(const plan::Plan& plan, const plan::Nest& nest, Vectors vectors, Writer& out);

  /// Where to read an expression that was computed elsewhere. Reductions and products always are.
  [[nodiscard]] virtual std::optional<std::string> saved(ExprId id) const = 0;
  /// Called after the line that computes an expression, so that a target can save its value.
  virtual void computed(ExprId id) = 0;

  void enter(const std::string& header, plan::AxisSet axes = 0);
  void leave();
  [[nodiscard]] int depth() const { return static_cast<int>(scopes_.size()) - 1; }
  void leave_to(int outer_depth);
  /// Says that these axes have a position from here to the end of the scope.
  void locate(plan::AxisSet axes) { scopes_.back().axes |= axes; }
  /// Makes this scope compute its expressions anew, since it works on another point than the scope
  /// around it.
  void forget_exprs() { scopes_.back().defined.clear(); }
  /// Declares `lanes`, for a step along their axis that stops short of `end`.
  void declare_lanes(const std::string& end);

  /// Which expressions this scope lacks for the goals.
  [[nodiscard]] std::vector<bool> needed_for(const std::vector<ExprId>& goals) const;
  /// Writes a definition of each such expression whose axes all have a position here.
  void define(const std::vector<ExprId>& goals);
  /// The outputs with an element for each point, or else those with one for each row.
  [[nodiscard]] std::vector<int> outputs_with(bool per_point) const;
  [[nodiscard]] std::vector<ExprId> values_of(const std::vector<int>& outputs) const;

  /// The Vec that holds the expression.
  [[nodiscard]] std::string type_of(ExprId id) const;
  /// For a reduction in which each lane takes up to this many operands.
  [[nodiscard]] std::string accumulator_type(ExprId id, const Index& operands) const;
  /// Feeds a reduction its operand, with none from the idle lanes.
  void accumulate(ExprId id, const std::string& accumulator);
  [[nodiscard]] std::string expression(ExprId id) const;
  [[nodiscard]] std::string load(ir::BufferId buffer, const Index& address) const;
  [[nodiscard]] std::string load_adjacent(const std::string& pointer, DType dtype) const;
  /// The statement that stores an output. `stream` says whether to bypass a CPU's caches.
  [[nodiscard]] std::string store(const plan::Output& output, ExprId value,
                                  const Index& stream = 0) const;
  /// An operand of a product, from the position `first` along `lines`.
  [[nodiscard]] std::string factor(const plan::Product::Factor& operand, const plan::Axis& lines,
                                   const std::string& first) const;

 private:
  struct Scope {
    plan::AxisSet axes = 0;  ///< Those that have a position here.
    std::set<ExprId> defined;
  };

  /// A maximum or a minimum with a constant, as in ReLU, takes far fewer instructions than the
  /// general one.
  [[nodiscard]] std::optional<std::string> clamp_to_constant(const plan::Expr& expr) const;
  [[nodiscard]] std::string primitive(const plan::Expr& expr) const;
  [[nodiscard]] std::string cast(ExprId id) const;
  [[nodiscard]] std::string iota(ExprId id) const;
  /// Brings a mask whose lanes have `bytes` to the nest's own mask type.
  [[nodiscard]] std::string as_mask(const std::string& mask, int bytes) const;

  const plan::Plan& plan_;
  const plan::Nest& nest_;
  const std::vector<plan::Expr>& exprs_;
  Vectors vectors_;
  Writer& out_;
  std::vector<Scope> scopes_;
  /// For each expression, whether another one reads it. A 16-bit result that is only stored need
  /// not be rounded first, since the store does that.
  std::vector<bool> is_operand_;
};

}  // namespace tilewright::targets
