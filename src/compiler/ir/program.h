// A Program is tensor operations, stores, loops and branches over symbolic sizes.
//
// Operations yield values, which never change; only stores change memory. Results are those of
// running the statements in order. Each operation rounds or wraps to its own dtype, and
// docs/numerics.md gives the rest of the contract.
#pragma once

#include <functional>
#include <string>
#include <variant>
#include <vector>

#include "base/exchange.h"
#include "base/polynomial.h"
#include "compiler/ir/op.h"
#include "tilewright/error.h"

namespace tilewright::ir {

using ValueId = int;
using BufferId = int;

/// An axis of a value. Loops run over extents, and buffers are sized by capacities.
struct Dim {
  Index capacity;  ///< A constant, or an expression in the dynamic sizes.
  Index extent;    ///< How many leading elements hold data. The others are never read.

  static Dim full(const Index& size) { return {size, size}; }
  auto operator<=>(const Dim&) const = default;
};

struct Type {
  DType dtype = DType::Float32;
  std::vector<Dim> dims;

  static Type full(DType dtype, const std::vector<Index>& shape);
  [[nodiscard]] int rank() const { return static_cast<int>(dims.size()); }
  [[nodiscard]] std::vector<Index> capacities() const;
  [[nodiscard]] std::vector<Index> extents() const;
  auto operator<=>(const Type&) const = default;
};

inline constexpr int kNoAxis = -1;

// The attributes of each operation that has some. Constant's is the Scalar in every element.
//
// Reshape has none: it is row-major, and its operand and result are valid throughout. Nor has
// Matmul: its operands are [..., M, K] and [..., K, N], with one dtype and one extent of K, and it
// accumulates in its result's dtype. It has Panels if its right operand is packed.

/// Each element is `start`, plus its position along `axis` if there is one.
struct Iota {
  Index start;
  int axis = kNoAxis;
  auto operator<=>(const Iota&) const = default;
};

/// The whole buffer, as it is at this statement.
struct Load {
  BufferId buffer = 0;
  auto operator<=>(const Load&) const = default;
};

/// The operand's elements from `offsets` on. A View's valid box lies within the operand's. A
/// Window's need not, and holds zeros where it does not.
struct View {
  std::vector<Index> offsets;
  bool stops_gradient = false;  ///< Only differentiation reads this.
  auto operator<=>(const View&) const = default;
};

/// Transposes, broadcasts, and adds or drops unit axes. Axis i of the result is the operand's axis
/// `sources[i]`, or repeats the operand if that is kNoAxis. Unnamed axes have extent 1.
struct Arrange {
  std::vector<int> sources;
  auto operator<=>(const Arrange&) const = default;
};

/// A view with arbitrary steps. It starts at `offsets` in the operand, and one step along axis i of
/// the result moves `steps[i]` along the operand's axis `sources[i]`. Several axes may share a
/// source, which is how a window slides: result[i, j] = x[2 * i + j].
struct Strided {
  std::vector<int> sources;
  std::vector<Index> steps;
  std::vector<Index> offsets;
  auto operator<=>(const Strided&) const = default;
};

/// The operands, one after another along `axis`, on which they are valid throughout. The result is
/// row-major in memory, so a Concat of one operand is a way to ask for a dense copy. No Concat
/// reaches a plan: `expand_concats` makes stores of them.
struct Concat {
  int axis = 0;
  auto operator<=>(const Concat&) const = default;
};

/// A Pack has its operand's elements, but keeps each matrix in the layout that a CPU's innermost
/// tile reads: panels of `columns` columns. Only the right operand of a Matmul may read it, through
/// views that start at whole panels and cover whole groups of the depth.
struct Panels {
  int columns = 0;
  int depth_group = 1;
  auto operator<=>(const Panels&) const = default;
};

/// A float becomes an integer by truncation, with NaN as 0. `mode` applies to float results only,
/// and `overflow` only from floats to integers.
struct Cast {
  CastMode mode = CastMode::None;
  Overflow overflow = Overflow::Wrap;
  auto operator<=>(const Cast&) const = default;
};

/// A Reduce combines the valid elements along `axis` into one, in any order. If `chunk` is not
/// zero, it gives one result for each run of that many elements. A Scan, which has the same
/// attributes, gives every running result. Neither works in a 16-bit float.
struct Reduce {
  Op combine = Op::Add;
  int axis = 0;
  Index chunk;
  auto operator<=>(const Reduce&) const = default;
};

/// The INT32 positions of the first elements along `axis` in a stable sort, with NaN greatest.
struct Sort {
  int axis = 0;
  bool descending = false;
  auto operator<=>(const Sort&) const = default;
};

/// The attributes of a Gather and of a Scatter, whose second operand holds positions along `axis`.
/// A Gather reads its first operand at those positions. A Scatter can only be stored: the store
/// writes the first operand to those positions, in row-major order. A position that is out of range
/// is skipped, and fails the call.
struct Indexed {
  int axis = 0;
  std::string operation;  ///< For the error.
  std::optional<Op> combine{};
  bool allows_negative = false;  ///< Whether a negative position is skipped with no error.
  auto operator<=>(const Indexed&) const = default;
};

/// Talks to other processes. Its operand and its result have one axis. Unlike any other operation
/// it has an effect, so it runs exactly where it is defined, even if nothing uses its result.
struct Exchange {
  int site = 0;              ///< Its place in `Program::exchanges`. No two nodes have the same.
  std::vector<Index> words;  ///< Those of an ExchangeRequest.
  auto operator<=>(const Exchange&) const = default;
};

using Attributes = std::variant<std::monostate, Scalar, Iota, Load, View, Arrange, Strided, Concat,
                                Panels, Cast, Reduce, Sort, Indexed, Exchange>;

/// The operands of a primitive or a cast have the result's rank, and at least its extents.
struct Node {
  Op op = Op::Constant;
  Type type;
  std::vector<ValueId> args;
  Attributes attributes;
  SourceLocation where;

  template <class T>
  [[nodiscard]] const T& get() const {
    return std::get<T>(attributes);
  }
};

struct Statement;
/// What a block defines is visible to the end of that block.
using Block = std::vector<Statement>;

struct Define {
  ValueId value = 0;
};

/// Copies the valid box of a value into a buffer, within which it lies.
struct Store {
  BufferId buffer = 0;
  std::vector<Index> offsets;
  ValueId value = 0;
  SourceLocation where;
};

/// Binds `symbol` to an element of an integer buffer, or to 0 if there is none at `position`.
struct Read {
  Symbol symbol;
  BufferId buffer = 0;
  std::vector<Index> position;
};

/// Flags `Program::warnings[warning]` for the caller, unless `condition` is zero. It changes no
/// result, so a target may drop it.
struct Warn {
  Index condition;
  int warning = 0;
};

/// Runs the body with `counter` from 0 to `trips` - 1.
struct Loop {
  Symbol counter;
  Index trips;
  Block body;
  /// The iterations are independent. Before `find_parallel_loops`, it is only the user's promise.
  bool parallel = false;
};

struct Branch {
  Index condition;  ///< True unless it is zero.
  Block then;
  Block otherwise;
};

struct Statement {
  std::variant<Define, Store, Read, Warn, Loop, Branch> kind;
};

struct Buffer {
  std::string name;
  DType dtype = DType::Float32;
  std::vector<Index> shape;
  /// Set if this is another name for all the bytes of that buffer. Both are row-major.
  std::optional<BufferId> base{};
  /// The loops that it is declared in, outermost first. Their iterations do not share it.
  std::vector<Symbol> loops{};
  /// For an argument: the caller promises that its elements stay the same from call to call.
  bool is_constant = false;
  /// Set for a local that is kept from call to call. It is its place in `Program::recipes`.
  std::optional<int> kept{};
  std::optional<Panels> panels{};  ///< Set if it holds a Pack.
};

/// What a launch must satisfy.
struct Requirement {
  Index holds;
  std::string complaint;
  std::vector<Index> shown;  ///< The sizes whose values the error gives.
  SourceLocation where;
};

/// Tells the user that a line did something else than Python would have done with it.
struct Warning {
  std::string message;
  SourceLocation where;
};

struct Program {
  std::string name;
  SourceLocation where;
  /// The shape of each argument as declared, with a Size symbol of its own for each dynamic axis,
  /// numbered in order. Everywhere else, sizes that must be equal are one symbol.
  std::vector<std::vector<Index>> declared_shapes;
  std::vector<Buffer> buffers;  ///< The arguments, then the locals.
  /// The last arguments may be results, whose shapes follow from the other arguments' sizes. These
  /// are their dtypes as the user sees them, so they may be narrow.
  std::vector<DType> results;
  std::vector<ExchangeSite> exchanges;
  std::vector<Requirement> requirements;
  std::vector<Warning> warnings;
  /// The warnings whose conditions depend only on the dynamic sizes. The host checks them before
  /// the launch, so they work on every target.
  std::vector<Warn> warns_at_launch;
  std::vector<Node> nodes;  ///< By ValueId. Those that no statement defines are dead.
  Block body;
  /// For each kept buffer, the text of the operations that compute it from the constant arguments.
  /// Buffers with equal recipes hold the same elements, so builds can share them. The first kept
  /// buffer is special: it holds a flag for each of them, which tells this call to fill that
  /// buffer.
  std::vector<std::string> recipes;

  [[nodiscard]] int argument_count() const { return static_cast<int>(declared_shapes.size()); }
  [[nodiscard]] int input_count() const {
    return argument_count() - static_cast<int>(results.size());
  }
  [[nodiscard]] BufferId root_of(BufferId buffer) const {
    return buffers[buffer].base.value_or(buffer);
  }
  /// In the user's terms, such as "x.shape[0] + 1".
  [[nodiscard]] std::string describe(const Index& index) const;
};

/// The blocks directly inside a statement.
std::vector<const Block*> blocks_of(const Statement& statement);
std::vector<Block*> blocks_of(Statement& statement);
/// Visits every statement in source order, each before those inside it.
void walk(const Block& block, const std::function<void(const Statement&)>& visit);
void walk(Block& block, const std::function<void(Statement&)>& visit);

/// Visits the indices of the node or statement itself, not of the blocks inside it.
void for_each_index(Node& node, const std::function<void(Index&)>& visit);
void for_each_index(Statement& statement, const std::function<void(Index&)>& visit);

/// Visits every index of the buffers and the body.
void for_each_index(Program& program, const std::function<void(Index&)>& visit);

/// Makes `order[i]` the i-th buffer, wherever it is named.
void reorder_buffers(Program& program, const std::vector<BufferId>& order);

/// Throws UserError if the program talks to other processes, which `what` cannot do.
void refuse_exchanges(const Program& program, std::string_view what);

/// The error for a Gather or a Scatter that met this position, where only `limit` exist.
UserError index_error(const Node& node, Wide position, std::int64_t limit);

/// For each value, how many operands and stores refer to it.
std::vector<int> count_uses(const Program& program);

/// For each buffer, whether any statement stores to it, under any name.
std::vector<bool> written_buffers(const Program& program);

}  // namespace tilewright::ir
