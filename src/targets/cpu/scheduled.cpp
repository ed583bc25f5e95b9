#include "targets/cpu/scheduled.h"

#include <algorithm>

#include "compiler/passes/passes.h"
#include "targets/cpu/writer.h"

namespace tilewright::cpu {

Scheduled::Scheduled(const ir::Program& program, const Call& call, runtime::Host machine)
    : dump(program.name, "cpu"), host(std::move(machine)) {
  const ir::Layout layout = call.signature.layout(program);
  const auto panels_for = [&](DType dtype) {
    const prelude::Multiplier& multiplier = host.multiplier_for(dtype);
    return ir::Panels{multiplier.panel_columns, multiplier.depth_group};
  };
  const ir::Program optimised = passes::optimise_for_cpu(program, layout, panels_for);
  plan = fuse(optimised, layout, Addressing::Free);
  for (const std::string& recipe : optimised.recipes) kept.push_back({recipe});
  for (const auto& [_, storage] : plan.buffers) {
    if (storage.kept)
      kept[*storage.kept].bytes = *product(storage.shape).constant() * bytes_of(storage.dtype);
  }
  for (const Nest& nest : plan.nests) schedules.push_back(schedule_nest(plan, nest, host.platform));
  Dump::write("plan.txt", [&] { return explain(plan, schedules, host.platform, call.sizes()); });
}

std::optional<Index> Scheduled::cycles() const {
  const auto has_known_cost = [](const Step& step) {
    return std::holds_alternative<Run>(step.kind) || std::holds_alternative<ir::Warn>(step.kind);
  };
  if (!std::ranges::all_of(plan.steps, has_known_cost)) return std::nullopt;
  Index total;
  for (const Schedule& schedule : schedules) total = total + schedule.cycles;
  return total;
}

toolchain::Source Scheduled::source(const Call& call) const {
  toolchain::Source text = write_source(plan, schedules, call.size_count);
  Dump::write("source.cpp", [&] { return text.whole(); });
  return text;
}

}  // namespace tilewright::cpu
