#include "compiler/builder/draft.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "compiler/builder/narrow.h"
#include "compiler/ir/verify.h"
#include "tilewright/ops.h"
#include "tilewright/tensor_ref.h"

namespace tilewright {
namespace {

/// The extent of a view of a view contains the earlier extent, so a chain of them would grow
/// without bound. One that is heavier than this is computed once, and named.
constexpr int kHeaviestExtent = 64;

}  // namespace

Draft::Draft(std::string name, const SourceLocation& where) : scopes_(1), where_(where) {
  program_.name = std::move(name);
  program_.where = where;
}

std::string Draft::describe(const Shape& shape) const {
  return text("[{}]", join(shape, ", ", [&](const Index& size) { return describe(size); }));
}

std::string Draft::describe(const Value& value) const {
  return text("{}{}", value.dtype(), describe(value.shape()));
}

void Draft::expect_open() const {
  if (scopes_.empty())
    fail(program_.name,
         "this kernel has been built, so this is a tensor of another kernel, or of none");
}

Buffer Draft::declare_argument(std::string name, DType dtype,
                               const std::vector<std::int64_t>& shape, bool is_constant) {
  expect_open();
  if (!program_.nodes.empty() || scopes_.size() > 1)
    fail(name, "arguments must be declared before any operation");
  if (std::ranges::any_of(shape, [](std::int64_t size) { return size < kDynamic; }) ||
      count(shape) > kMaxRank) {
    fail(name, "[{}] is not a shape of rank {} or less", join(shape), kMaxRank);
  }
  Shape sizes;
  for (const std::int64_t size : shape) {
    sizes.push_back(size == kDynamic ? index_of(bind(Symbol::Kind::Size)) : size);
  }
  program_.declared_shapes.push_back(sizes);
  return add_buffer(
      {.name = std::move(name), .dtype = dtype, .shape = sizes, .is_constant = is_constant},
      shared_from_this());
}

Buffer Draft::declare_late_constant(std::string name, DType dtype,
                                    const std::vector<std::int64_t>& shape) {
  late_constants_.push_back(count(program_.buffers));
  return add_buffer({.name = std::move(name),
                     .dtype = dtype,
                     .shape = {shape.begin(), shape.end()},
                     .is_constant = true},
                    shared_from_this());
}

Buffer Draft::declare_result(std::string name, DType dtype, const Shape& shape) {
  Shape sizes = resolve_shape(name, shape);
  results_.push_back(count(program_.buffers));
  program_.results.push_back(dtype);
  return add_buffer({std::move(name), dtype, std::move(sizes)}, shared_from_this());
}

Buffer Draft::declare_local(DType dtype, const Shape& shape) {
  ir::Buffer local{text("local{}", count(program_.buffers) - program_.argument_count()), dtype,
                   shape};
  for (const Scope& scope : scopes_) {
    if (scope.counter) local.loops.push_back(*scope.counter);
  }
  return add_buffer(std::move(local), shared_from_this());
}

Buffer Draft::declare_alias(const Buffer& base, DType dtype, const Shape& shape) {
  const ir::BufferId root = program_.root_of(base.id_);
  return add_buffer({program_.buffers[root].name, dtype, shape, root, program_.buffers[root].loops},
                    base.draft_);
}

Buffer Draft::add_buffer(ir::Buffer buffer, std::shared_ptr<Draft> owner) {
  const ir::BufferId id = count(program_.buffers);
  if (is(buffer.dtype, kNarrow)) narrow_buffers_[id] = std::exchange(buffer.dtype, DType::UInt8);
  program_.buffers.push_back(std::move(buffer));
  if (runner_ != nullptr) runner_->declare(id);
  return {lease(std::move(owner), &Runner::forget_buffer, id), id};
}

std::shared_ptr<Draft> Draft::lease(std::shared_ptr<Draft> owner, void (Runner::*forget)(int),
                                    int id) {
  if (runner_ == nullptr) return owner;
  return {this, [owner = std::move(owner), forget, id](Draft*) {
            if (owner->runner_ != nullptr) (owner->runner_->*forget)(id);
          }};
}

Value Draft::as_view_of(const Value& source, Value value) {
  value.base_ = source.base_;
  return value;
}

std::optional<std::pair<Value, Shape>> Draft::viewed_by(const Value& value) const {
  if (value.base_ == value.id_) return std::nullopt;
  const ir::Node& node = program_.nodes[id_of(value)];
  Value source = value;
  source.id_ = node.args[0];
  return std::pair(source, node.get<ir::View>().offsets);
}

ir::Buffer Draft::buffer(const Buffer& buffer) const {
  expect_open();
  ir::Buffer result = program_.buffers[buffer.id_];
  for (Index& size : result.shape) size = rename(size);
  if (narrow_buffers_.contains(buffer.id_)) result.dtype = narrow_buffers_.at(buffer.id_);
  return result;
}

ir::ValueId Draft::id_of(const Value& value) const {
  expect_open();
  if (value.draft_.get() != this)
    fail(program_.name, "a tensor of another kernel cannot be used here");
  if (!in_scope(value)) {
    fail(program_.name,
         "a value made in a run-time loop or branch is used after it, and was not carried out. "
         "Assign it to a variable, or write it to an earlier tensor as `kept[:] = value`");
  }
  return value.id_;
}

ir::Type Draft::type_of(const Value& value) const {
  ir::Type type = program_.nodes[id_of(value)].type;
  for (ir::Dim& dim : type.dims) dim = {rename(dim.capacity), rename(dim.extent)};
  if (narrow_values_.contains(value.id_)) type.dtype = narrow_values_.at(value.id_);
  return type;
}

void Draft::check_narrow(ir::Op op, DType result, std::span<const Value> args,
                         const ir::Attributes& attributes) const {
  using ir::Op;
  const auto* indexed = std::get_if<ir::Indexed>(&attributes);
  const bool only_moves = is_layout(op) || op == Op::Load || op == Op::Window || op == Op::Concat ||
                          op == Op::Select || op == Op::Exchange ||
                          (indexed != nullptr && !indexed->combine);
  if (only_moves || narrow_values_.empty()) return;
  for (const Value& arg : args) result = is(arg.dtype(), kNarrow) ? arg.dtype() : result;
  if (is(result, kNarrow)) fail(to_text(op), "nothing computes in {}; cast it first", result);
}

Value Draft::add(ir::Op op, ir::Type type, std::span<const Value> args, ir::Attributes attributes) {
  expect_open();
  shorten_extents(type);
  if (count(program_.nodes) >= kMaxNodes && runner_ == nullptr)
    fail(program_.name,
         "the kernel has more than {} operations; a Python loop is unrolled, but `loop` is not",
         kMaxNodes);
  check_narrow(op, type.dtype, args, attributes);
  ir::Node node{op, std::move(type), {}, std::move(attributes), where_};
  for (const Value& arg : args) node.args.push_back(id_of(arg));
  const ir::ValueId id = count(program_.nodes);
  if (is(node.type.dtype, kNarrow))
    narrow_values_[id] = std::exchange(node.type.dtype, DType::UInt8);
  program_.nodes.push_back(std::move(node));
  scopes_.back().values.insert(id);
  append({ir::Define{id}});
  // A later view may reach back through this one, and read its operand.
  const bool is_view = op == ir::Op::View || op == ir::Op::Window;
  return {lease(is_view ? args[0].draft_ : shared_from_this(), &Runner::forget_value, id), id};
}

void Draft::shorten_extents(ir::Type& type) {
  for (auto& [capacity, extent] : type.dims) {
    if (weight_of(extent) <= kHeaviestExtent || extent == capacity) continue;
    // The host cannot evaluate a pinned extent, so one that it could evaluate may grow larger
    // first.
    if (is_known_at_launch(extent) && weight_of(extent) <= 4 * kHeaviestExtent) continue;
    extent = min(max(pin(extent), 0), capacity);
  }
}

Value Draft::scalar(std::string_view operation, const Number& number, DType dtype) {
  if (is(dtype, kNarrow)) return narrow_scalar(scalar(operation, number, DType::Float32), dtype);
  if (number.real_) {
    if (!is(dtype, kFloats)) {
      const std::string digits = to_text(*number.real_);
      const bool looks_whole = digits.find_first_not_of("-0123456789") == std::string::npos;
      fail(operation, "the float {}{} cannot stand for {}; cast the tensor, or use an integer",
           digits, looks_whole ? ".0" : "", dtype);
    }
    return add(ir::Op::Constant, {dtype, {}}, {}, Scalar::from_real(dtype, *number.real_));
  }
  const Index whole = resolve(number.whole_);
  const auto known = whole.constant();
  if (!known) {
    if (is_known_at_launch(whole) && is(dtype, kIntegers) && bytes_of(dtype) < 8) {
      const Index fits = less(static_cast<std::int64_t>(lowest_of(dtype)) - 1, whole) *
                         less(whole, static_cast<std::int64_t>(highest_of(dtype)) + 1);
      require(fits, text("{}: {} is out of range for {}", operation, describe(whole), dtype),
              {whole});
    }
    return cast(add(ir::Op::Iota, {DType::Int64, {}}, {}, ir::Iota{whole}), dtype);
  }
  const Scalar given =
      Scalar::from_integer(number.above_int64_ ? DType::UInt64 : DType::Int64, *known);
  const Scalar fitted = given.cast(dtype);
  if (!is(dtype, kFloats) && fitted.integer() != given.integer())
    fail(operation, "{} is out of range for {}", given, dtype);
  return add(ir::Op::Constant, {dtype, {}}, {}, fitted);
}

Value Draft::full(const Shape& shape, const Number& number, DType dtype) {
  const ir::Type type = ir::Type::full(dtype, resolve_shape("full", shape));
  const ir::Arrange repeat{std::vector(shape.size(), ir::kNoAxis)};
  return add(ir::Op::Arrange, type, scalar("full", number, dtype), repeat);
}

void Draft::append(ir::Statement statement) {
  expect_open();
  if (const auto* store = std::get_if<ir::Store>(&statement.kind)) {
    const ir::Buffer& target = program_.buffers[program_.root_of(store->buffer)];
    if (target.is_constant)
      fail(program_.name, "'{}' is declared to be constant, so it cannot be written", target.name);
  }
  const std::vector<ir::Warn> warns = padding_.follow(program_, statement);
  if (runner_ != nullptr) {
    runner_->run(statement);
  } else {
    scopes_.back().block.push_back(std::move(statement));
  }
  for (const ir::Warn& warn : warns) add_warn(warn);
}

int Draft::add_exchange_site(ExchangeSite site) {
  site.where = where_;
  program_.exchanges.push_back(std::move(site));
  return count(program_.exchanges) - 1;
}

void Draft::add_warn(const ir::Warn& warn) {
  const std::pair key(warn.warning, warn.condition);
  const auto has_it = [&](const Scope& scope) { return scope.warns.contains(key); };
  if (warn.condition == 0 || std::ranges::any_of(scopes_, has_it)) return;
  scopes_.back().warns.insert(key);
  append({warn});
}

int Draft::warning_number(const SourceLocation& where, std::string message) {
  const auto [known, is_new] =
      warning_numbers_.try_emplace({where.file, where.line, message}, count(program_.warnings));
  if (is_new) program_.warnings.push_back({std::move(message), where});
  return known->second;
}

void Draft::warn_at(const SourceLocation& where, const Index& condition, std::string message) {
  const Index resolved = resolve(condition);
  if (resolved != 0) add_warn({resolved, warning_number(where, std::move(message))});
}

void Draft::warn_of_padding(const Value& value, int axis, const Index& start, std::string message) {
  padding_.mark(id_of(value), {axis, resolve(start), warning_number(where_, std::move(message))});
}

void Draft::move_warnings_to_launch(ir::Block& block, bool always_runs) {
  std::erase_if(block, [&](const ir::Statement& statement) {
    const auto* warn = std::get_if<ir::Warn>(&statement.kind);
    if (warn == nullptr) return false;
    const bool moves = warn->condition == 0 || (always_runs && is_known_at_launch(warn->condition));
    if (moves && warn->condition != 0) program_.warns_at_launch.push_back(*warn);
    return moves;
  });
  for (ir::Statement& statement : block) {
    const auto* loop = std::get_if<ir::Loop>(&statement.kind);
    const bool runs = always_runs && loop != nullptr && provably_at_most(1, loop->trips);
    for (ir::Block* inner : blocks_of(statement)) move_warnings_to_launch(*inner, runs);
  }
}

Symbol Draft::bind(Symbol::Kind kind) {
  expect_open();
  const Symbol symbol{kind, symbol_counts_[kind]++};
  scopes_.back().symbols.insert(symbol);
  return symbol;
}

void Draft::enter(Scope scope) {
  expect_open();
  scopes_.push_back(std::move(scope));
}

Draft::Scope Draft::leave() {
  check(scopes_.size() > 1, "no scope is open");
  Scope scope = std::move(scopes_.back());
  scopes_.pop_back();
  return scope;
}

void Draft::absorb(Scope scope) {
  Scope& outer = scopes_.back();
  std::ranges::move(scope.block, std::back_inserter(outer.block));
  outer.values.merge(scope.values);
  outer.symbols.merge(scope.symbols);
}

void Draft::absorb_reads(const Scope& scope) {
  std::set<ir::BufferId> written;
  const auto note_write = [&](const ir::Statement& statement) {
    if (const auto* store = std::get_if<ir::Store>(&statement.kind))
      written.insert(program_.root_of(store->buffer));
  };
  const auto is_known = [&](const Index& index) { return in_scope(index); };
  for (const ir::Statement& statement : scope.block) {
    const auto* read = std::get_if<ir::Read>(&statement.kind);
    if (read != nullptr && !written.contains(program_.root_of(read->buffer)) &&
        std::ranges::all_of(read->position, is_known)) {
      scopes_.back().block.push_back(statement);
      scopes_.back().symbols.insert(read->symbol);
    }
    note_write(statement);
    for (const ir::Block* inner : blocks_of(statement)) walk(*inner, note_write);
  }
}

Index Draft::enter_loop(bool parallel) {
  enter({});
  scopes_.back().parallel = parallel;
  return index_of(scopes_.back().counter.emplace(bind(Symbol::Kind::Loop)));
}

void Draft::add_loop(Scope body, const Index& trips) {
  append({ir::Loop{*body.counter, resolve(trips), std::move(body.block), body.parallel}});
}

void Draft::add_branch(const Index& condition, Scope then, Scope otherwise) {
  append({ir::Branch{resolve(condition), std::move(then.block), std::move(otherwise.block)}});
}

void Draft::serialise_loops() {
  for (Scope& scope : scopes_) scope.parallel = false;
}

bool Draft::in_loop() const {
  return unrolled_loops_ > 0 ||
         std::ranges::any_of(scopes_, [](const Scope& scope) { return scope.counter.has_value(); });
}

bool Draft::in_scope(const Value& value) const {
  return std::ranges::any_of(scopes_,
                             [&](const Scope& scope) { return scope.values.contains(value.id_); });
}

bool Draft::in_scope(const Index& index) const { return in_outer_scopes(index, depth()); }

bool Draft::in_outer_scopes(const Index& index, int depth) const {
  return !any_symbol(index, [&](Symbol symbol) {
    return std::ranges::none_of(std::span(scopes_).first(depth),
                                [&](const Scope& scope) { return scope.symbols.contains(symbol); });
  });
}

Index Draft::pin(const Index& index) {
  for (const Scope& scope : scopes_) {
    if (const auto pinned = scope.pins.find(index); pinned != scope.pins.end())
      return pinned->second;
  }
  const Buffer cell = declare_local(DType::Int64, {});
  cell.store(scalar("pin", index, DType::Int64), {});
  return scopes_.back().pins[index] = cell.read({});
}

Index Draft::rename(Index index) const {
  if (index.constant() || renamed_.empty()) return index;
  for (const Symbol symbol : symbols_in(index)) {
    if (const auto found = renamed_.find(symbol); found != renamed_.end())
      index = substitute(index, symbol, found->second);
  }
  return index;
}

Index Draft::resolve(const Index& index) const {
  expect_open();
  if (!in_scope(index)) {
    fail(program_.name, "{} belongs to a loop, a branch or a kernel that has ended",
         describe(index));
  }
  return rename(index);
}

Shape Draft::resolve_shape(std::string_view operation, const Shape& shape) {
  if (count(shape) > kMaxRank)
    fail(operation, "{} has rank {}, and the limit is {}", describe(shape), shape.size(), kMaxRank);
  Shape result;
  double elements = 1;
  for (const Index& given : shape) {
    const Index& size = result.emplace_back(resolve(given));
    if (!is_known_at_launch(size)) {
      fail(operation, "the shape {} may depend only on the sizes of the arguments",
           describe(shape));
    }
    require(less(-1, size),
            text("{}: the shape {} has a negative size", operation, describe(shape)), {size});
    elements *= static_cast<double>(size.constant().value_or(1));
  }
  if (elements > 0x1p59)
    fail(operation, "the shape {} has too many elements to address", describe(shape));
  return result;
}

bool Draft::unify(const Index& a, const Index& b, const std::string& complaint) {
  const Index left = rename(a);
  const Index right = rename(b);
  const Index same = equal(left, right);
  if (same.constant()) return same == 1;
  require(same, complaint, {left, right});
  // Replace the later symbol by the earlier where possible, so that messages name the inputs'
  // sizes.
  for (const auto& [from, to] : {std::pair(std::max(left, right), std::min(left, right)),
                                 std::pair(std::min(left, right), std::max(left, right))}) {
    const auto symbol = as_symbol(from);
    if (!symbol || mentions(to, *symbol)) continue;
    for (auto& [_, value] : renamed_) value = substitute(value, *symbol, to);
    renamed_.emplace(*symbol, to);
    break;
  }
  return true;
}

void Draft::require(const Index& holds, std::string complaint, std::vector<Index> shown) {
  if (holds == 0) throw UserError(where_, complaint);
  if (holds.constant() || required_.contains(holds)) return;
  ir::Requirement requirement{holds, std::move(complaint), std::move(shown), where_};
  if (runner_ != nullptr) runner_->require(requirement);
  required_.insert(holds);
  program_.requirements.push_back(std::move(requirement));
}

void Draft::move_late_arguments_forward() {
  std::vector<ir::BufferId> order(program_.argument_count());
  std::iota(order.begin(), order.end(), 0);
  order.insert(order.end(), late_constants_.begin(), late_constants_.end());
  order.insert(order.end(), results_.begin(), results_.end());
  // As for any argument, each dynamic axis gets a symbol of its own, which the launch checks.
  for (const ir::BufferId id : std::span(order).subspan(program_.argument_count())) {
    Shape& declared = program_.declared_shapes.emplace_back();
    for (const Index& given : program_.buffers[id].shape) {
      const Index size = rename(given);
      declared.push_back(size.constant() ? size : index_of(bind(Symbol::Kind::Size)));
      require(equal(declared.back(), size),
              text("{}: '{}' has the wrong shape", program_.name, program_.buffers[id].name),
              {declared.back(), size});
    }
  }
  const std::set<ir::BufferId> arguments(order.begin(), order.end());
  for (ir::BufferId id = 0; id < count(program_.buffers); ++id) {
    if (!arguments.contains(id)) order.push_back(id);
  }
  reorder_buffers(program_, order);
  // A local is named for its place, and so are those that the passes will add.
  for (ir::BufferId id = program_.argument_count(); id < count(program_.buffers); ++id) {
    ir::Buffer& buffer = program_.buffers[id];
    buffer.name = buffer.base ? program_.buffers[*buffer.base].name
                              : text("local{}", id - program_.argument_count());
  }
}

ir::Program Draft::finish() {
  expect_open();
  if (scopes_.size() > 1)
    fail(program_.name, "a kernel cannot be finished inside a loop or a branch");
  program_.body = std::move(scopes_.back().block);
  if (!late_constants_.empty() || !results_.empty()) move_late_arguments_forward();
  scopes_.clear();
  for_each_index(program_, [&](Index& index) { index = rename(index); });
  move_warnings_to_launch(program_.body, true);
  verify(program_, "building");
  return program_;
}

void Draft::abandon() {
  scopes_.clear();
  runner_ = nullptr;
}

}  // namespace tilewright
