#include "targets/cpu/launch.h"

#include <algorithm>

#include "base/dump.h"
#include "compiler/passes/passes.h"
#include "runtime/host.h"
#include "runtime/threads.h"
#include "runtime/workspace.h"
#include "targets/common/source.h"
#include "targets/cpu/writer.h"

namespace tilewright::cpu {

/// A program, taken as far as it goes without the host compiler.
struct Scheduled {
  Scheduled(const ir::Program& program, const Call& call) : dump(program.name, "cpu") {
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
    for (const Nest& nest : plan.nests)
      schedules.push_back(schedule_nest(plan, nest, host.platform));
    Dump::write("plan.txt", [&] { return explain(plan, schedules, host.platform, call.sizes()); });
  }

  [[nodiscard]] std::optional<Index> cycles() const {
    const auto has_known_cost = [](const Step& step) {
      return std::holds_alternative<Run>(step.kind) || std::holds_alternative<ir::Warn>(step.kind);
    };
    if (!std::ranges::all_of(plan.steps, has_known_cost)) return std::nullopt;
    Index total;
    for (const Schedule& schedule : schedules) total = total + schedule.cycles;
    return total;
  }

  [[nodiscard]] std::string source(const Call& call) const {
    const std::string text = write_source(plan, schedules, call.size_count);
    Dump::write("source.cpp", [&] { return text; });
    return text;
  }

  Dump dump;
  runtime::Host host = runtime::detect_host();
  Plan plan;
  std::vector<Schedule> schedules;
  std::vector<runtime::KeptBuffer> kept;
};

Build::Build(const ir::Program& program, const Call& call)
    : Build(Scheduled(program, call), call) {}

Build::Build(const Scheduled& cpu, const Call& call)
    : signature_(call.signature),
      module_(toolchain::Toolchain::for_emitted_code(cpu.host.compiler_flags), cpu.source(call),
              kEntryPoint),
      products_(cpu.host.products),
      kept_(cpu.kept),
      shared_bytes_(cpu.plan.shared_bytes),
      private_bytes_(cpu.plan.private_bytes),
      cycles_(cpu.cycles()) {
  for (const LibraryCall& library_call : cpu.plan.library_calls)
    fault_sites_.push_back(library_call.node);
}

void Build::run(const Call& call, runtime::ConstantStore* constants) const {
  const std::int64_t shared = call.bytes_for(shared_bytes_);
  const std::int64_t each = call.bytes_for(private_bytes_, runtime::available_threads());
  const runtime::Workspace workspace(shared +
                                     (each == 0 ? 0 : each * runtime::available_threads()));
  std::optional<runtime::ConstantStore::Loan> kept;
  if (keeps_buffers()) kept.emplace(*constants, kept_);
  prelude::Fault fault;
  runtime::Interruptible interruptible;
  module_.entry<void(const prelude::Launch&)>()(
      {call.pointers.data(), call.symbols.data(), workspace.data(),
       kept ? kept->pointers() : nullptr, workspace.data() + shared, each, &fault,
       runtime::run_tasks, runtime::run_iterations, runtime::worker, &products_,
       runtime::should_stop, call.warned.data()});
  interruptible.rethrow();
  if (kept) kept->publish();
  if (fault.site >= 0) throw error_for(fault_sites_[fault.site], fault);
}

bool Build::may_take_long(const Call& call) const {
  constexpr std::int64_t kLongCycles = 30'000;
  return !cycles_ || call.value_of(*cycles_) > kLongCycles;
}

std::string source(const ir::Program& program, const Call& call) {
  return Scheduled(program, call).source(call);
}

std::string explain(const ir::Program& program, const Call& call) {
  const Scheduled cpu(program, call);
  return explain(cpu.plan, cpu.schedules, cpu.host.platform, call.sizes());
}

}  // namespace tilewright::cpu
