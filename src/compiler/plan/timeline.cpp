#include "compiler/plan/timeline.h"

#include <algorithm>

#include "base/check.h"
#include "compiler/plan/junctions.h"

namespace tilewright::plan {
namespace {

using ir::Op;

/// About what it costs to write a value to memory and read it back.
constexpr int kHeavyCost = 64;
constexpr int kReductionCost = 16;
constexpr int kLongestChain = 512;
constexpr int kMostSweeps = 6;

}  // namespace

Timeline::Timeline(const ir::Program& program, const ir::Layout& layout)
    : layout_(layout), facts_(program.nodes.size()) {
  number(program, program.body, {}, {});
  for (auto& [_, copy] : copies_)
    copy.expires = std::min(copy.expires, next_write(copy.store->buffer, copy.stored));
  derive_facts(program);
  find_epilogues(program);
}

void Timeline::number(const ir::Program& program, const ir::Block& block,
                      const std::vector<Time>& starts, const std::vector<Symbol>& counters) {
  std::vector<Copy*> copies;
  for (const ir::Statement& statement : block) {
    const Time now = count(times_);
    times_.emplace(&statement, now);
    if (const auto* define = std::get_if<ir::Define>(&statement.kind)) {
      facts_[define->value].defined = now;
      facts_[define->value].loops = counters;
    }
    if (const auto* store = std::get_if<ir::Store>(&statement.kind)) {
      for (const ir::BufferId root : layout_.roots_changed_by(store->buffer))
        writes_[root].push_back({now, starts});
      copies.push_back(&copies_.emplace(store->value, Copy{store, now})->second);
      if (const auto operand = transposed_into_local(program, *store)) {
        const auto* transpose = &program.nodes[store->value].get<ir::Arrange>();
        copies.push_back(&copies_.emplace(*operand, Copy{store, now, kNever, transpose})->second);
      }
    }
    auto inner_starts = starts;
    auto inner_counters = counters;
    if (const auto* loop = std::get_if<ir::Loop>(&statement.kind)) {
      inner_starts.push_back(now);
      inner_counters.push_back(loop->counter);
      if (loop->parallel) parallel_loops_.insert(loop->counter);
    }
    for (const ir::Block* inner : blocks_of(statement))
      number(program, *inner, inner_starts, inner_counters);
  }
  // After its block, a store may not have run.
  for (Copy* copy : copies) copy->expires = count(times_) - 1;
}

Time Timeline::next_write(ir::BufferId buffer, Time after) const {
  const auto found = writes_.find(layout_.root_of(buffer));
  if (found == writes_.end()) return kNever;
  const auto write = std::ranges::upper_bound(found->second, after, {}, &Write::time);
  if (write == found->second.end()) return kNever;
  // Anywhere in a later loop, an earlier iteration may have done the write.
  const auto loop = std::ranges::upper_bound(write->loops, after);
  return loop == write->loops.end() ? write->time : *loop;
}

void Timeline::derive_facts(const ir::Program& program) {
  // These three measure the chain that leads to each value. They start again after a heavy or a
  // deep value, since that will be in memory.
  std::vector<int> light_cost(facts_.size());
  std::vector<int> depth(facts_.size());
  std::vector<int> sweeps(facts_.size());
  const std::vector<bool> is_junction = find_junctions(program);
  walk(program.body, [&](const ir::Statement& statement) {
    const auto* define = std::get_if<ir::Define>(&statement.kind);
    if (define == nullptr) return;
    const ir::ValueId value = define->value;
    const ir::Node& node = program.nodes[value];
    Facts& facts = facts_[value];
    facts.dense = is_elementwise(node.op) || node.op == Op::Constant || node.op == Op::Reshape;
    if (node.op == Op::Load) {
      const ir::BufferId buffer = node.get<ir::Load>().buffer;
      facts.expires = next_write(buffer, facts.defined);
      facts.dense = buffer >= program.argument_count() ||
                    layout_.strides[buffer] == ir::row_major_strides(program.buffers[buffer].shape);
    }
    for (const ir::ValueId arg : node.args) {
      facts.expires = std::min(facts.expires, is_junction[arg] ? kNever : facts_[arg].expires);
      facts.cost = std::max(facts.cost, is_junction[arg] ? 0 : facts_[arg].cost);
      facts.dense &= facts_[arg].dense;
      // A junction is in memory, and so are the operands of a product.
      if (is_junction[arg] || node.op == Op::Matmul) continue;
      light_cost[value] = std::max(light_cost[value], facts_[arg].heavy ? 0 : light_cost[arg]);
      depth[value] = std::max(depth[value], facts_[arg].deep ? 0 : depth[arg]);
      sweeps[value] = std::max(sweeps[value], facts_[arg].deep ? 0 : sweeps[arg]);
    }
    if (node.op == Op::Reshape) facts_[node.args[0]].reshaped = true;
    // Readers find these in memory, whatever has become of their operands.
    if (node.op == Op::Window || is_library_call(node.op)) {
      facts.expires = kNever;
      facts.cost = 0;
    }
    const bool spans_an_axis =
        node.op == Op::Reduce || node.op == Op::Matmul || is_library_call(node.op);
    facts.cost += spans_an_axis ? kReductionCost : info(node.op).cost;
    light_cost[value] += info(node.op).cost;
    facts.heavy = spans_an_axis || light_cost[value] >= kHeavyCost;
    sweeps[value] += node.op == Op::Reduce ? 1 : 0;
    // After too many reductions, materialise the first element-wise value that uses the last of
    // them. The reduction itself is the wrong place, since its readers would still need its
    // operand.
    const bool ends_sweeps =
        is_primitive(node.op) && std::ranges::any_of(node.args, [&](ir::ValueId arg) {
          return program.nodes[arg].op == Op::Arrange && sweeps[arg] >= kMostSweeps;
        });
    facts.deep = ++depth[value] == kLongestChain || ends_sweeps || is_junction[value];
  });
}

void Timeline::find_epilogues(const ir::Program& program) {
  const std::vector<int> uses = count_uses(program);
  // For each value in an epilogue, the last product or element-wise operation that led to it.
  std::map<ir::ValueId, ir::ValueId> last_steps;
  walk(program.body, [&](const ir::Statement& statement) {
    const auto* define = std::get_if<ir::Define>(&statement.kind);
    if (define == nullptr) return;
    const ir::ValueId value = define->value;
    const ir::Node& node = program.nodes[value];
    if (node.op == Op::Matmul) last_steps[value] = value;
    for (const ir::ValueId arg : node.args) {
      if (!last_steps.contains(arg) || uses[arg] != 1 || facts_[arg].loops != facts_[value].loops)
        continue;
      if (product(node.type.capacities()) != product(program.nodes[arg].type.capacities()))
        continue;
      if (is_elementwise(node.op)) {
        facts_[last_steps[arg]].ends_epilogue = false;
        facts_[value].ends_epilogue = true;
        last_steps[value] = value;
      } else if (node.op == Op::Arrange || node.op == Op::Reshape) {
        last_steps[value] = last_steps[arg];
      }
    }
  });
}

std::optional<Symbol> Timeline::innermost_parallel(const std::vector<Symbol>& loops) const {
  const auto found = std::find_if(loops.rbegin(), loops.rend(),
                                  [&](Symbol loop) { return parallel_loops_.contains(loop); });
  return found == loops.rend() ? std::nullopt : std::optional(*found);
}

const Timeline::Copy* Timeline::copy_of(ir::ValueId value, Time time) const {
  const auto [first, last] = copies_.equal_range(value);
  for (auto entry = first; entry != last; ++entry) {
    if (entry->second.stored < time && time <= entry->second.expires) return &entry->second;
  }
  return nullptr;
}

}  // namespace tilewright::plan
