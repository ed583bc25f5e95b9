#include "compiler/plan/junctions.h"

#include <algorithm>

#include "base/check.h"

namespace tilewright::plan {
namespace {

using namespace ir;

/// What the readers of a value do with it.
///
/// A *cluster* is a set of element-wise operations whose results reach the rest of the program only
/// through one value, its *end*. A nest that computes the end computes each value of the cluster
/// exactly once, so only an end can be a junction.
struct Readers {
  std::optional<ValueId> end;  ///< Of the cluster that holds the first reader found.
  bool are_in_one_cluster = true;
  int count = 0;  ///< Of the readers, looking through transposes and reshapes.
  bool need_memory = false;
  bool include_store = false;
};

/// Whether each element of the operand is used for exactly one of the node's.
bool is_one_to_one(const Program& program, const Node& node, ValueId operand) {
  return (is_elementwise(node.op) || node.op == Op::Arrange || node.op == Op::Reshape) &&
         product(node.type.capacities()) == product(program.nodes[operand].type.capacities());
}

}  // namespace

std::optional<ValueId> transposed_into_local(const Program& program, const Store& store) {
  const Node& node = program.nodes[store.value];
  if (node.op != Op::Arrange || program.root_of(store.buffer) < program.argument_count())
    return std::nullopt;
  const std::vector<int>& sources = node.get<Arrange>().sources;
  const Type& operand = program.nodes[node.args[0]].type;
  for (int axis = 0; axis < count(sources); ++axis) {
    if (sources[axis] == kNoAxis || node.type.dims[axis] != operand.dims[sources[axis]])
      return std::nullopt;
  }
  return operand.rank() == node.type.rank() ? std::optional(node.args[0]) : std::nullopt;
}

std::vector<bool> find_junctions(const Program& program) {
  std::vector<bool> is_junction(program.nodes.size());
  if (std::ranges::count(program.nodes, Op::Matmul, &Node::op) == 0) return is_junction;

  // Only top-level values are candidates. Within a loop, values are tiles that stay in cache. First
  // note the readers that are stores, or that lie inside loops and branches.
  std::vector<Readers> readers(program.nodes.size());
  std::vector<ValueId> ends(program.nodes.size());
  std::vector<ValueId> values;
  for (const Statement& statement : program.body) {
    if (const auto* define = std::get_if<Define>(&statement.kind)) values.push_back(define->value);
    if (const auto* store = std::get_if<Store>(&statement.kind)) {
      readers[transposed_into_local(program, *store).value_or(store->value)].include_store = true;
      ++readers[store->value].count;
      readers[store->value].are_in_one_cluster = false;
    }
    for (const Block* inner : blocks_of(statement)) {
      walk(*inner, [&](const Statement& one) {
        const auto* define = std::get_if<Define>(&one.kind);
        if (define == nullptr) return;
        for (const ValueId arg : program.nodes[define->value].args) {
          readers[arg].are_in_one_cluster = false;
          readers[arg].need_memory = true;
          ++readers[arg].count;
        }
      });
    }
  }

  // Then go from the last value to the first, so that all the readers of a value are known when it
  // is assigned to a cluster.
  std::vector<bool> has_product(program.nodes.size());  // By the end of the cluster.
  std::ranges::reverse(values);
  for (const ValueId value : values) {
    const Node& node = program.nodes[value];
    const Readers& own = readers[value];
    ends[value] = own.are_in_one_cluster ? own.end.value_or(value) : value;
    if (node.op == Op::Matmul) has_product[ends[value]] = true;
    for (const ValueId arg : node.args) {
      Readers& theirs = readers[arg];
      theirs.are_in_one_cluster &=
          is_one_to_one(program, node, arg) && theirs.end.value_or(ends[value]) == ends[value];
      theirs.end = ends[value];
      theirs.count += is_layout(node.op) ? own.count : 1;
      theirs.need_memory |= is_layout(node.op) ? own.need_memory : node.op == Op::Matmul;
    }
  }

  // An end with several readers is a junction if its cluster takes in a product, or if a reader
  // needs it in memory anyway. The mark goes below any layout operations at that end.
  for (const ValueId end : values) {
    const Readers& own = readers[end];
    // A value that is stored needs no temporary: its readers can load it from that buffer.
    if (ends[end] != end || own.count < 2 || own.include_store) continue;
    ValueId value = end;
    while (is_layout(program.nodes[value].op) && ends[program.nodes[value].args[0]] == end)
      value = program.nodes[value].args[0];
    const Op op = program.nodes[value].op;
    is_junction[value] =
        (is_elementwise(op) || op == Op::Matmul) && (has_product[end] || own.need_memory);
  }
  return is_junction;
}

}  // namespace tilewright::plan
