#include "compiler/plan/plan.h"

namespace tilewright::plan {

Index LibraryCall::cycles(Index Axis::* size) const {
  const bool copies_runs = positions && !mentions(positions->address, line.symbol);
  Index total = node.op == ir::Op::Sort   ? max(estimate(limit), 1) * 8 + line.*size * 40
                : node.op == ir::Op::Pack ? line.*size * (kPackedColumns / 2)
                : copies_runs             ? line.*size / 4 + 10
                                          : line.*size * 3;
  for (const Axis& axis : outer) total = total * axis.*size;
  return total;
}

void walk(const Steps& steps, const std::function<void(const Step&)>& visit) {
  for (const Step& step : steps) {
    visit(step);
    if (const auto* loop = std::get_if<Loop>(&step.kind)) walk(loop->body, visit);
    if (const auto* branch = std::get_if<Branch>(&step.kind)) {
      walk(branch->then, visit);
      walk(branch->otherwise, visit);
    }
  }
}

std::set<ir::BufferId> Plan::windows() const {
  std::set<ir::BufferId> found;
  walk(steps, [&](const Step& step) {
    if (const auto* window = std::get_if<Window>(&step.kind)) found.insert(window->buffer);
  });
  return found;
}

bool Plan::writes(ir::BufferId buffer) const {
  bool found = windows().contains(buffer);
  for (const LibraryCall& library_call : library_calls)
    found |= layout.may_alias(library_call.to.buffer, buffer);
  for (const Nest& nest : nests) {
    for (const Output& output : nest.outputs) found |= layout.may_alias(output.buffer, buffer);
  }
  return found;
}

}  // namespace tilewright::plan
