#include "compiler/passes/operands.h"

#include <algorithm>
#include <set>

#include "compiler/passes/boxes.h"

namespace tilewright::passes {

using namespace ir;

double memory_for(const Type& type) { return guess_elements(type) * bytes_of(type.dtype); }

Sources find_sources(const Program& program, ValueId value) {
  // Real operands are a few operations deep. The limit keeps a long program from taking quadratic
  // time.
  constexpr size_t kMostValues = 256;
  Sources sources;
  std::set<ValueId> seen{value};
  for (std::vector pending{value}; !pending.empty();) {
    const Node& node = program.nodes[pending.back()];
    pending.pop_back();
    const bool is_view_of_memory =
        node.op == Op::View && program.nodes[node.args[0]].op == Op::Load;
    const bool is_fused = is_elementwise(node.op) || node.op == Op::Concat ||
                          node.op == Op::Arrange || node.op == Op::Reshape ||
                          (node.op == Op::View && !is_view_of_memory);
    if (!is_fused || seen.size() > kMostValues) {
      sources.bytes += node.op == Op::Constant || node.op == Op::Iota ? 0 : memory_for(node.type);
      sources.has_product |= node.op == Op::Matmul;
      continue;
    }
    sources.operations += is_elementwise(node.op) ? 1 : 0;
    for (const ValueId arg : node.args) {
      if (seen.insert(arg).second) pending.push_back(arg);
    }
  }
  return sources;
}

ValueId below_arranges(const Program& program, ValueId value) {
  while (program.nodes[value].op == Op::Arrange) value = program.nodes[value].args[0];
  return value;
}

bool is_large_expansion(const Program& program, ValueId value) {
  value = below_arranges(program, value);
  const double bytes = memory_for(program.nodes[value].type);
  if (bytes <= kSmallBytes) return false;
  const Sources sources = find_sources(program, value);
  return sources.operations > 0 && bytes > 1.5 * sources.bytes;
}

std::vector<bool> find_constants(const Program& program, const Layout& layout) {
  const std::vector<bool> is_written = written_buffers(program);
  std::vector<bool> is_constant(program.nodes.size());
  walk(program.body, [&](const Statement& statement) {
    const auto* define = std::get_if<Define>(&statement.kind);
    if (define == nullptr) return;
    Node node = program.nodes[define->value];
    bool holds = node.op != Op::Scatter && node.op != Op::Exchange &&
                 std::ranges::all_of(node.args, [&](ValueId arg) { return is_constant[arg]; });
    for_each_index(node, [&](Index& index) { holds &= index.constant().has_value(); });
    if (node.op == Op::Load) {
      // In this call, a constant may share memory with an argument that is written.
      const BufferId root = program.root_of(node.get<Load>().buffer);
      holds &= program.buffers[root].is_constant &&
               std::ranges::none_of(layout.roots_changed_by(root),
                                    [&](BufferId other) { return is_written[other]; });
    }
    is_constant[define->value] = holds;
  });
  return is_constant;
}

bool suits_panels(const Box& box, const Type& packed, const Panels& panels) {
  const Index& first = box.offsets.end()[-2];
  const Index& depth = box.dims.end()[-2].extent;
  const Index& whole_depth = packed.dims.end()[-2].extent;
  // A product reads the depth in whole groups. So the box must end at the end of a group, or else
  // at the end of the Pack, whose last group is padded with zeros.
  return box.offsets.back() % panels.columns == 0 && first % panels.depth_group == 0 &&
         is_multiple_or(first + depth, panels.depth_group, whole_depth);
}

}  // namespace tilewright::passes
