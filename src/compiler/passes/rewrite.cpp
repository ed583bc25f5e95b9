#include "compiler/passes/rewrite.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/check.h"
#include "compiler/ir/reshapes.h"

namespace tilewright::passes {

using namespace ir;

Rewriter::Rewriter(Program& program, const Rule& rule, const StoreRule& store_rule)
    : program_(program), rule_(rule), store_rule_(store_rule), replacements_(program.nodes.size()) {
  std::iota(replacements_.begin(), replacements_.end(), 0);
  walk(program.body, [&](const Statement& statement) {
    if (const auto* loop = std::get_if<Loop>(&statement.kind))
      next_counter_ = std::max(next_counter_, loop->counter.id + 1);
  });
}

Program Rewriter::run(Program program, const Rule& rule, const StoreRule& store_rule) {
  Rewriter(program, rule, store_rule).rewrite(program.body);
  return program;
}

Index Rewriter::upper_bound_of(Index index) const {
  for (const auto& [counter, trips] : loops_) {
    const Index step = slope(index, counter);
    const Index rest = index - step * index_of(counter);
    if (provably_at_most(0, step) && !mentions(rest, counter)) index = rest + step * (trips - 1);
  }
  return index;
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

ValueId Rewriter::view(ValueId value, const Box& box) {
  const Type type = type_of(value);
  return box == Box::whole(type)
             ? value
             : add(Op::View, {type.dtype, box.dims}, {value}, View{box.offsets});
}

ValueId Rewriter::permute(ValueId value, const std::vector<int>& axes) {
  if (std::ranges::is_sorted(axes)) return value;
  const Type type = type_of(value);
  Type permuted{type.dtype, {}};
  for (const int axis : axes) permuted.dims.push_back(type.dims[axis]);
  return add(Op::Arrange, permuted, {value}, Arrange{axes});
}

ValueId Rewriter::transpose(ValueId value) {
  std::vector<int> axes(type_of(value).rank());
  std::iota(axes.begin(), axes.end(), 0);
  std::swap(axes.end()[-2], axes.back());
  return permute(value, axes);
}

ValueId Rewriter::reshape(ValueId value, const std::vector<Dim>& dims) {
  const Type type = type_of(value);
  if (type.dims == dims) return value;
  const Type result{type.dtype, dims};
  std::vector<int> sources(dims.size(), kNoAxis);
  for (const auto& [from, to] : group_axes(type.capacities(), result.capacities())) {
    if (from.size() != 1 || to.size() != 1) return add(Op::Reshape, result, {value});
    sources[to[0]] = from[0];
  }
  // Only axes of size 1 come and go. One that may have no valid element must stay, though, since it
  // says that the whole value is empty.
  for (int axis = 0; axis < type.rank(); ++axis) {
    if (type.dims[axis].capacity != 1 || type.dims[axis].extent == 1) continue;
    int place = 0;
    while (place < count(dims) && (sources[place] != kNoAxis || dims[place] != type.dims[axis]))
      ++place;
    if (place == count(dims)) return add(Op::Reshape, result, {value});
    sources[place] = axis;
  }
  return add(Op::Arrange, result, {value}, Arrange{sources});
}

BufferId Rewriter::declare_local(const Type& type) {
  Buffer local{text("local{}", count(program_.buffers) - program_.argument_count()), type.dtype,
               type.capacities()};
  for (const OpenLoop& open : loops_) local.loops.push_back(open.counter);
  program_.buffers.push_back(std::move(local));
  return count(program_.buffers) - 1;
}

ValueId Rewriter::load(BufferId buffer, const std::vector<Dim>& dims) {
  const Type type = Type::full(program_.buffers[buffer].dtype, program_.buffers[buffer].shape);
  return view(add(Op::Load, type, {}, Load{buffer}), {std::vector<Index>(dims.size()), dims});
}

void Rewriter::store(BufferId buffer, std::vector<Index> offsets, ValueId value) {
  output_->push_back({Store{buffer, std::move(offsets), value, where_}});
}

void Rewriter::loop(const Index& trips, bool parallel,
                    const std::function<void(const Index&)>& body) {
  if (trips == 1) return body(0);
  Loop added{{Symbol::Kind::Loop, next_counter_++}, trips, {}, parallel};
  Block* const outer = std::exchange(output_, &added.body);
  loops_.push_back({added.counter, trips});
  body(index_of(added.counter));
  loops_.pop_back();
  output_ = outer;
  output_->push_back({std::move(added)});
}

bool Rewriter::is_replaced(Statement& statement) {
  if (const auto* define = std::get_if<Define>(&statement.kind)) {
    current_ = define->value;
    for (ValueId& arg : program_.nodes[current_].args) arg = replacements_[arg];
    const Node asked = node(current_);
    where_ = asked.where;
    const std::optional<ValueId> replacement = rule_(asked, *this);
    if (replacement) replacements_[current_] = *replacement;
    return replacement.has_value();
  }
  auto* const store = std::get_if<Store>(&statement.kind);
  if (store == nullptr) return false;
  store->value = replacements_[store->value];
  where_ = store->where;
  return store_rule_ && store_rule_(*store, *this);
}

void Rewriter::rewrite(Block& block) {
  for (Statement& statement : std::exchange(block, {})) {
    output_ = &block;
    if (is_replaced(statement)) continue;
    const auto* const loop = std::get_if<Loop>(&statement.kind);
    if (loop != nullptr) loops_.push_back({loop->counter, loop->trips});
    for (Block* inner : blocks_of(statement)) rewrite(*inner);
    if (loop != nullptr) loops_.pop_back();
    block.push_back(std::move(statement));
  }
}

}  // namespace tilewright::passes
