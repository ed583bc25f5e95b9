#include "driver/dispatcher.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "codegen/cpu.h"
#include "codegen/source.h"
#include "passes/passes.h"
#include "reference/evaluate.h"
#include "runtime/host.h"
#include "runtime/threads.h"
#include "runtime/workspace.h"
#include "schedule/explain.h"

namespace tilewright {
namespace {

constexpr std::int64_t kLongCycles = 30'000;
std::atomic<double> build_seconds = 0;

/// A program, taken as far as it goes without the host compiler.
struct CpuPlan {
  CpuPlan(const ir::Program& program, const driver::Call& call) {
    const ir::Layout layout = call.signature.layout(program);
    plan = schedule::fuse(
        passes::block_rows(passes::optimise(program, layout, passes::kCpuSplitting), layout),
        layout);
    for (const schedule::Nest& nest : plan.nests)
      schedules.push_back(schedule_for_cpu(plan, nest, host.platform));
  }

  [[nodiscard]] std::optional<Index> cycles() const {
    const auto is_nest = [](const schedule::Step& step) {
      return std::holds_alternative<schedule::Run>(step.kind);
    };
    if (!std::ranges::all_of(plan.steps, is_nest)) return std::nullopt;
    Index total;
    for (const schedule::CpuSchedule& schedule : schedules) total = total + schedule.cycles;
    return total;
  }

  runtime::Host host = runtime::detect_host();
  schedule::Plan plan;
  std::vector<schedule::CpuSchedule> schedules;
};

}  // namespace

void Dispatcher::Build::run(const driver::Call& call) const {
  const std::int64_t shared = call.value_of(shared_bytes_);
  const std::int64_t each = call.value_of(private_bytes_);
  const runtime::Workspace workspace(shared +
                                     (each == 0 ? 0 : each * runtime::available_threads()));
  prelude::Fault fault;
  module_.entry<void(const prelude::Launch&)>()(
      {call.pointers.data(), call.symbols.data(), workspace.data(), workspace.data() + shared, each,
       &fault, runtime::run_tasks, runtime::run_iterations, runtime::worker, products_});
  if (fault.site >= 0) throw driver::error_for(fault_sites_[fault.site], fault);
}

bool Dispatcher::Build::may_take_long(const driver::Call& call) const {
  return !cycles_ || call.value_of(*cycles_) > kLongCycles;
}

Dispatcher::Dispatcher(std::shared_ptr<const ir::Program> program)
    : program_(std::move(program)), uses_(*program_) {}

const driver::Call& Dispatcher::bind(Kernel::Arguments arguments) const {
  thread_local driver::Call call;
  call.bind(*program_, uses_, arguments);
  return call;
}

const Dispatcher::Build* Dispatcher::find(const driver::Call& call) const {
  return builds_.find([&](const Build& build) { return build.signature_ == call.signature; });
}

const Dispatcher::Build& Dispatcher::find_or_build(const driver::Call& call) {
  if (const Build* build = find(call)) return *build;
  const auto start = std::chrono::steady_clock::now();
  const CpuPlan cpu(*program_, call);
  const std::string source = codegen::cpu_source(cpu.plan, cpu.schedules, call.size_count);
  Build build(call.signature, {jit::Toolchain::for_emitted_code(cpu.host.compiler_flags), source,
                               codegen::kEntryPoint});
  build.products_ = cpu.host.products;
  build.shared_bytes_ = cpu.plan.shared_bytes;
  build.private_bytes_ = cpu.plan.private_bytes;
  for (const schedule::Routine& routine : cpu.plan.routines)
    build.fault_sites_.push_back(routine.node);
  build.cycles_ = cpu.cycles();
  build_seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  return builds_.add(std::move(build));
}

double Dispatcher::latest_build_seconds() { return build_seconds; }

Kernel::Kernel(const Program& program) : dispatcher_(std::make_shared<Dispatcher>(program.body_)) {}

void Kernel::operator()(Arguments arguments) const {
  const driver::Call& call = dispatcher_->bind(arguments);
  dispatcher_->find_or_build(call).run(call);
}

void Kernel::reference(Arguments arguments) const {
  reference::evaluate(dispatcher_->program(), arguments, dispatcher_->bind(arguments).sizes());
}

std::string Kernel::source(Arguments arguments) const {
  const driver::Call& call = dispatcher_->bind(arguments);
  const CpuPlan cpu(dispatcher_->program(), call);
  return codegen::cpu_source(cpu.plan, cpu.schedules, call.size_count);
}

std::string Kernel::explain(Arguments arguments) const {
  const driver::Call& call = dispatcher_->bind(arguments);
  const CpuPlan cpu(dispatcher_->program(), call);
  return schedule::explain(cpu.plan, cpu.schedules, cpu.host.platform, call.sizes());
}

}  // namespace tilewright
