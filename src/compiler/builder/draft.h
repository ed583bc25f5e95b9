#pragma once

#include <map>
#include <memory>
#include <set>
#include <span>

#include "base/check.h"
#include "base/visibility.h"
#include "compiler/builder/padding.h"
#include "compiler/builder/runner.h"
#include "compiler/ir/program.h"
#include "tilewright/builder.h"

namespace tilewright {

/// A program under construction: the state behind Builder, Value and Buffer. It turns the user's
/// mistakes into UserError, so that what it finishes always passes the verifier.
class TW_FOR_BINDINGS Draft : public std::enable_shared_from_this<Draft> {
 public:
  /// Bounds the work and the stack of every later stage.
  static constexpr int kMaxNodes = 100'000;

  Draft(std::string name, const SourceLocation& where);
  static Draft& of(const Value& value) { return *value.draft_; }
  static Draft& of(const Buffer& buffer) { return *buffer.draft_; }
  static Draft& of(const Builder& builder) { return *builder.draft_; }
  static bool is_real(const Number& number) { return number.real_.has_value(); }

  template <class... Args>
  [[noreturn]] void fail(std::string_view operation, std::string_view pattern,
                         const Args&... args) const {
    throw UserError(where_, text("{}: {}", operation, text(pattern, args...)));
  }
  void locate(SourceLocation where) { where_ = std::move(where); }
  [[nodiscard]] const SourceLocation& location() const { return where_; }

  [[nodiscard]] std::string describe(const Index& index) const { return program_.describe(index); }
  [[nodiscard]] std::string describe(const Shape& shape) const;
  /// Such as "FP32[x.shape[0], 128]".
  [[nodiscard]] std::string describe(const Value& value) const;

  Buffer declare_argument(std::string name, DType dtype, const std::vector<std::int64_t>& shape,
                          bool is_constant = false);
  /// Unlike other arguments, a late constant or a result may be declared after operations have been
  /// added. In the finished program, late constants follow the other arguments, and results come
  /// last.
  Buffer declare_late_constant(std::string name, DType dtype,
                               const std::vector<std::int64_t>& shape);
  Buffer declare_result(std::string name, DType dtype, const Shape& shape);
  Buffer declare_local(DType dtype, const Shape& shape);
  Buffer declare_alias(const Buffer& base, DType dtype, const Shape& shape);
  [[nodiscard]] ir::Buffer buffer(const Buffer& buffer) const;

  static ir::BufferId id_of(const Buffer& buffer) { return buffer.id_; }
  /// Checks that the value belongs to this program and is in scope.
  [[nodiscard]] ir::ValueId id_of(const Value& value) const;
  [[nodiscard]] ir::Type type_of(const Value& value) const;
  static Value as_view_of(const Value& source, Value value);
  /// The result of an operation that changes nothing, such as a clone. It is the same node, but it
  /// no longer counts as a view, so a later `valid_shape` cannot reach through it to its source.
  static Value as_copy(const Value& value) { return {value.draft_, value.id_}; }
  /// What the value is a view of, and at which offsets.
  [[nodiscard]] std::optional<std::pair<Value, Shape>> viewed_by(const Value& value) const;
  Value add(ir::Op op, ir::Type type, std::span<const Value> args = {},
            ir::Attributes attributes = {});
  Value add(ir::Op op, ir::Type type, const Value& arg, ir::Attributes attributes = {}) {
    return add(op, std::move(type), std::span(&arg, 1), std::move(attributes));
  }
  /// A value of rank 0. The number must fit the dtype, after rounding if that is a float.
  Value scalar(std::string_view operation, const Number& number, DType dtype);
  Value full(const Shape& shape, const Number& number, DType dtype);
  void append(ir::Statement statement);
  /// Appends the site to `Program::exchanges`, and returns its position there.
  int add_exchange_site(ExchangeSite site);

  /// A new symbol, in scope until the end of the innermost open block.
  Symbol bind(Symbol::Kind kind);
  /// A block that is being written, and what it has defined.
  struct Scope {
    ir::Block block;
    std::set<ir::ValueId> values;
    std::set<Symbol> symbols;
    std::map<Index, Index> pins;
    std::set<std::pair<int, Index>> warns;
    std::optional<Symbol> counter;  ///< Set for the body of a loop.
    bool parallel = false;
  };
  /// Opens a scope, or goes on with one that was left. What is added goes to the innermost.
  void enter(Scope scope);
  Scope leave();
  /// Moves the contents of a scope that was left into the innermost open one, as if they had been
  /// added there.
  void absorb(Scope scope);
  /// Like `absorb`, but keeps only the scope's Read statements, and only those that depend on
  /// nothing else in it. A trace that is discarded can so keep the integers that it read from
  /// tensors.
  void absorb_reads(const Scope& scope);
  /// Opens the body of a loop, and gives its counter.
  Index enter_loop(bool parallel);
  void add_loop(Scope body, const Index& trips);
  void add_branch(const Index& condition, Scope then, Scope otherwise);
  /// Withdraws the promise that the iterations of the open loops are independent.
  void serialise_loops();
  [[nodiscard]] bool in_scope(const Index& index) const;
  /// How many scopes are open.
  [[nodiscard]] int depth() const { return count(scopes_); }
  /// Whether all the symbols of an index are bound in the outermost `depth` scopes.
  [[nodiscard]] bool in_outer_scopes(const Index& index, int depth) const;
  [[nodiscard]] bool in_scope(const Value& value) const;
  [[nodiscard]] bool in_loop() const;

  /// Computes an index here, and gives a symbol for the result.
  Index pin(const Index& index);
  void discard_statements() { scopes_.back().block.clear(); }

  /// Spells an index with one symbol for each set of equal sizes.
  [[nodiscard]] Index rename(Index index) const;
  /// As `rename`, and checks that the index is in scope.
  [[nodiscard]] Index resolve(const Index& index) const;
  /// Resolves each size, and checks that a buffer could have the shape.
  [[nodiscard]] Shape resolve_shape(std::string_view operation, const Shape& shape);
  /// Makes two sizes equal: from here on they have one spelling, and each launch checks that they
  /// agree. Returns false if they are known to differ.
  bool unify(const Index& a, const Index& b, const std::string& complaint);
  /// Has each launch check that `holds`, an expression in the sizes, is not zero. If it is known to
  /// be zero, this throws at once.
  void require(const Index& holds, std::string complaint, std::vector<Index> shown);

  /// Warns the user about the current line, in any run that gets here with `condition` not zero.
  void warn_if(const Index& condition, std::string message) {
    warn_at(where_, condition, std::move(message));
  }
  void warn_at(const SourceLocation& where, const Index& condition, std::string message);
  /// The same, if the elements of `value` from `start` on, along `axis`, reach a result.
  void warn_of_padding(const Value& value, int axis, const Index& start, std::string message);

  /// From now on, each statement is run at once and is not kept.
  void run_with(Runner& runner) { runner_ = &runner; }
  /// A few rules differ inside a loop. This counts those whose steps are built one at a time.
  void count_unrolled_loops(int change) { unrolled_loops_ += change; }
  [[nodiscard]] const ir::Program& program() const { return program_; }

  ir::Program finish();
  /// Ends the kernel without making a program of it.
  void abandon();

 private:
  void expect_open() const;
  Buffer add_buffer(ir::Buffer buffer, std::shared_ptr<Draft> owner);
  /// The pointer to this draft that a Value or a Buffer holds. It keeps `owner` alive. In an eager
  /// call, dropping its last copy calls `forget`, so that the runner can free the elements.
  std::shared_ptr<Draft> lease(std::shared_ptr<Draft> owner, void (Runner::*forget)(int), int id);
  /// Appends a warning, unless its condition is always false or an open scope has checked it
  /// already.
  void add_warn(const ir::Warn& warn);
  /// Refuses an operation that would compute on the codes of a narrow dtype.
  void check_narrow(ir::Op op, DType result, std::span<const Value> args,
                    const ir::Attributes& attributes) const;
  void shorten_extents(ir::Type& type);
  int warning_number(const SourceLocation& where, std::string message);
  void move_warnings_to_launch(ir::Block& block, bool always_runs);
  /// Renumbers the buffers so that late constants and results come before the locals, as a
  /// program's arguments must.
  void move_late_arguments_forward();

  ir::Program program_;
  std::vector<ir::BufferId> late_constants_;
  std::vector<ir::BufferId> results_;
  // The dtypes that the user sees for narrow values and buffers. In the program they are UINT8.
  std::map<ir::ValueId, DType> narrow_values_;
  std::map<ir::BufferId, DType> narrow_buffers_;
  std::vector<Scope> scopes_;        ///< Empty once finished.
  std::map<Symbol, Index> renamed_;  ///< Sizes that must equal something simpler.
  std::map<Symbol::Kind, int> symbol_counts_;
  std::set<Index> required_;
  std::map<std::tuple<std::string, int, std::string>, int> warning_numbers_;
  PaddingTracker padding_;
  SourceLocation where_;
  Runner* runner_ = nullptr;
  int unrolled_loops_ = 0;
};

}  // namespace tilewright
