#include "compiler/ir/program.h"

#include <algorithm>

#include "base/check.h"

namespace tilewright::ir {
namespace {

template <class B, class S>
std::vector<B*> inner_blocks(S& statement) {
  if (auto* loop = std::get_if<Loop>(&statement.kind)) return {&loop->body};
  if (auto* branch = std::get_if<Branch>(&statement.kind))
    return {&branch->then, &branch->otherwise};
  return {};
}

template <class B, class Visit>
void walk_block(B& block, const Visit& visit) {
  for (auto& statement : block) {
    visit(statement);
    for (B* inner : blocks_of(statement)) walk_block(*inner, visit);
  }
}

std::vector<Index> each_dim(const Type& type, Index Dim::* part) {
  std::vector<Index> result(type.dims.size());
  std::ranges::transform(type.dims, result.begin(), part);
  return result;
}

}  // namespace

Type Type::full(DType dtype, const std::vector<Index>& shape) {
  Type type{dtype, {}};
  for (const Index& size : shape) type.dims.push_back(Dim::full(size));
  return type;
}

std::vector<Index> Type::capacities() const { return each_dim(*this, &Dim::capacity); }
std::vector<Index> Type::extents() const { return each_dim(*this, &Dim::extent); }

std::string Program::describe(const Index& index) const {
  return to_text(index, [&](Symbol symbol) {
    for (int argument = 0; argument < argument_count(); ++argument) {
      const auto& shape = declared_shapes[argument];
      const auto axis = std::ranges::find(shape, index_of(symbol));
      if (axis != shape.end())
        return text("{}.shape[{}]", buffers[argument].name, axis - shape.begin());
    }
    return to_text(symbol);
  });
}

std::vector<const Block*> blocks_of(const Statement& statement) {
  return inner_blocks<const Block>(statement);
}
std::vector<Block*> blocks_of(Statement& statement) { return inner_blocks<Block>(statement); }

void walk(const Block& block, const std::function<void(const Statement&)>& visit) {
  walk_block(block, visit);
}
void walk(Block& block, const std::function<void(Statement&)>& visit) { walk_block(block, visit); }

void for_each_index(Node& node, const std::function<void(Index&)>& visit) {
  for (Dim& dim : node.type.dims) {
    visit(dim.capacity);
    visit(dim.extent);
  }
  std::visit(Overloaded{
                 [&](Iota& iota) { visit(iota.start); },
                 [&](View& view) { std::ranges::for_each(view.offsets, visit); },
                 [&](Strided& strided) {
                   std::ranges::for_each(strided.steps, visit);
                   std::ranges::for_each(strided.offsets, visit);
                 },
                 [&](Reduce& reduce) { visit(reduce.chunk); },
                 [&](Exchange& exchange) { std::ranges::for_each(exchange.words, visit); },
                 [](const auto&) {},
             },
             node.attributes);
}

void for_each_index(Statement& statement, const std::function<void(Index&)>& visit) {
  std::visit(Overloaded{
                 [](Define&) {},
                 [&](Store& store) { std::ranges::for_each(store.offsets, visit); },
                 [&](Read& read) { std::ranges::for_each(read.position, visit); },
                 [&](Warn& warn) { visit(warn.condition); },
                 [&](Loop& loop) { visit(loop.trips); },
                 [&](Branch& branch) { visit(branch.condition); },
             },
             statement.kind);
}

void for_each_index(Program& program, const std::function<void(Index&)>& visit) {
  for (Buffer& buffer : program.buffers) std::ranges::for_each(buffer.shape, visit);
  for (Node& node : program.nodes) for_each_index(node, visit);
  walk(program.body, [&](Statement& statement) { for_each_index(statement, visit); });
}

void reorder_buffers(Program& program, const std::vector<BufferId>& order) {
  std::vector<BufferId> places(order.size());
  for (int place = 0; place < count(order); ++place) places[order[place]] = place;
  std::vector<Buffer> buffers;
  for (const BufferId id : order) {
    Buffer& buffer = buffers.emplace_back(std::move(program.buffers[id]));
    if (buffer.base) buffer.base = places[*buffer.base];
  }
  program.buffers = std::move(buffers);
  for (Node& node : program.nodes) {
    if (auto* load = std::get_if<Load>(&node.attributes)) load->buffer = places[load->buffer];
  }
  walk(program.body, [&](Statement& statement) {
    if (auto* store = std::get_if<Store>(&statement.kind)) store->buffer = places[store->buffer];
    if (auto* read = std::get_if<Read>(&statement.kind)) read->buffer = places[read->buffer];
  });
}

void refuse_exchanges(const Program& program, std::string_view what) {
  if (program.exchanges.empty()) return;
  const ExchangeSite& first = program.exchanges.front();
  throw UserError(first.where, text("{}: {} cannot reach other ranks; only a call on the CPU can",
                                    first.operation, what));
}

UserError index_error(const Node& node, Wide position, std::int64_t limit) {
  const auto& indexed = node.get<Indexed>();
  const Scalar shown = Scalar::from_integer(position < 0 ? DType::Int64 : DType::UInt64, position);
  return {node.where, text("{}: the index {} is out of range for an axis of size {}",
                           indexed.operation, shown, limit)};
}

std::vector<int> count_uses(const Program& program) {
  std::vector<int> uses(program.nodes.size());
  walk(program.body, [&](const Statement& statement) {
    if (const auto* store = std::get_if<Store>(&statement.kind)) ++uses[store->value];
    if (const auto* define = std::get_if<Define>(&statement.kind)) {
      for (const ValueId arg : program.nodes[define->value].args) ++uses[arg];
    }
  });
  return uses;
}

std::vector<bool> written_buffers(const Program& program) {
  std::vector<bool> written(program.buffers.size());
  walk(program.body, [&](const Statement& statement) {
    if (const auto* store = std::get_if<Store>(&statement.kind))
      written[program.root_of(store->buffer)] = true;
  });
  return written;
}

}  // namespace tilewright::ir
