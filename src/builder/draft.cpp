#include "builder/draft.h"

#include <algorithm>

#include "ir/verify.h"
#include "tilewright/ops.h"
#include "tilewright/tensor_ref.h"

namespace tilewright {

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
    fail(program_.name, "this kernel has been built, and its tensors can no longer be used");
}

Buffer Draft::declare_argument(std::string name, DType dtype,
                               const std::vector<std::int64_t>& shape) {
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
  program_.buffers.push_back({std::move(name), dtype, sizes});
  return {shared_from_this(), count(program_.buffers) - 1};
}

Buffer Draft::declare_local(DType dtype, const Shape& shape) {
  const int id = count(program_.buffers);
  program_.buffers.push_back({text("local{}", id - program_.argument_count()), dtype, shape});
  for (const Scope& scope : scopes_) {
    if (scope.counter) program_.buffers.back().loops.push_back(*scope.counter);
  }
  return {shared_from_this(), id};
}

Buffer Draft::declare_alias(const Buffer& base, DType dtype, const Shape& shape) {
  const ir::BufferId root = program_.root_of(base.id_);
  program_.buffers.push_back(
      {program_.buffers[root].name, dtype, shape, root, program_.buffers[root].loops});
  return {shared_from_this(), count(program_.buffers) - 1};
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
  return result;
}

ir::ValueId Draft::id_of(const Value& value) const {
  expect_open();
  if (value.draft_.get() != this)
    fail(program_.name, "a tensor of another kernel cannot be used here");
  if (!in_scope(value)) {
    fail(program_.name,
         "a value made in a run-time loop or branch is used after it. Only variables are carried "
         "out, not the items of a list or the fields of an object: write those as `item[:] = "
         "value`");
  }
  return value.id_;
}

ir::Type Draft::type_of(const Value& value) const {
  ir::Type type = program_.nodes[id_of(value)].type;
  for (ir::Dim& dim : type.dims) dim = {rename(dim.capacity), rename(dim.extent)};
  return type;
}

Value Draft::add(ir::Op op, ir::Type type, std::span<const Value> args, ir::Attributes attributes) {
  expect_open();
  if (count(program_.nodes) == kMaxNodes)
    fail(program_.name,
         "the kernel has more than {} operations; a Python loop is unrolled, but `loop` is not",
         kMaxNodes);
  ir::Node node{op, std::move(type), {}, std::move(attributes), where_};
  for (const Value& arg : args) node.args.push_back(id_of(arg));
  const ir::ValueId id = count(program_.nodes);
  program_.nodes.push_back(std::move(node));
  scopes_.back().values.insert(id);
  append({ir::Define{id}});
  return {shared_from_this(), id};
}

Value Draft::scalar(std::string_view operation, const Number& number, DType dtype) {
  if (number.real_) {
    if (!is(dtype, kFloats)) {
      fail(operation, "the float {} cannot stand for {}; cast the tensor, or use an integer",
           *number.real_, dtype);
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

void Draft::append(ir::Statement statement) {
  expect_open();
  scopes_.back().block.push_back(std::move(statement));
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
  return std::ranges::any_of(scopes_, [](const Scope& scope) { return scope.counter.has_value(); });
}

bool Draft::in_scope(const Value& value) const {
  return std::ranges::any_of(scopes_,
                             [&](const Scope& scope) { return scope.values.contains(value.id_); });
}

bool Draft::in_scope(const Index& index) const {
  return !any_symbol(index, [&](Symbol symbol) {
    return std::ranges::none_of(scopes_,
                                [&](const Scope& scope) { return scope.symbols.contains(symbol); });
  });
}

Index Draft::pin(const Index& index) {
  const Buffer cell = declare_local(DType::Int64, {});
  cell.store(scalar("pin", index, DType::Int64), {});
  return cell.read({});
}

Index Draft::rename(Index index) const {
  for (const auto& [symbol, value] : renamed_) index = substitute(index, symbol, value);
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
  // The later symbol gives way, so that inputs name the sizes.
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
  if (holds.constant() ||
      std::ranges::count(program_.requirements, holds, &ir::Requirement::holds) > 0)
    return;
  program_.requirements.push_back({holds, std::move(complaint), std::move(shown), where_});
}

ir::Program Draft::finish() {
  expect_open();
  if (scopes_.size() > 1)
    fail(program_.name, "a kernel cannot be finished inside a loop or a branch");
  program_.body = std::move(scopes_.back().block);
  scopes_.clear();
  for_each_index(program_, [&](Index& index) { index = rename(index); });
  verify(program_, "building");
  return program_;
}

}  // namespace tilewright
