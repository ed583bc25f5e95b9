#include "targets/cpu/launch.h"

#include "runtime/ranks/session.h"
#include "runtime/threads.h"
#include "targets/common/source.h"
#include "targets/cpu/scheduled.h"

namespace tilewright::cpu {

Build::Build(const ir::Program& program, const Call& call) : Build(Scheduled(program, call), call) {
  exchanges_ = program.exchanges;
}

Build::Build(const Scheduled& cpu, const Call& call)
    : signature_(call.signature),
      module_(toolchain::Toolchain::for_emitted_code(cpu.host.compiler_flags), cpu.source(call),
              kEntryPoint),
      kernel_{module_.entry<void(const prelude::Launch&)>(), cpu.host.products, nullptr},
      shared_bytes_(cpu.plan.shared_bytes),
      private_bytes_(cpu.plan.private_bytes),
      cycles_(cpu.cycles()) {
  if (!cpu.kept.empty())
    kernel_.kept = std::make_shared<std::vector<runtime::KeptBuffer>>(cpu.kept);
  for (const LibraryCall& library_call : cpu.plan.library_calls)
    fault_sites_.push_back(library_call.node);
}

void Build::run(const Call& call, runtime::ConstantStore* constants) const {
  const auto session = runtime::session_for(exchanges_);
  const prelude::Fault fault =
      runtime::launch(kernel_,
                      {call.pointers.data(), call.symbols.data(), call.bytes_for(shared_bytes_),
                       call.bytes_for(private_bytes_, runtime::available_threads()),
                       call.warned.data(), session.get()},
                      constants);
  if (fault.site >= 0)
    throw targets::PositionError(error_for(fault_sites_[fault.site], fault).what());
}

bool Build::may_take_long(const Call& call) const {
  constexpr std::int64_t kLongCycles = 30'000;
  return !cycles_ || call.value_of(*cycles_) > kLongCycles;
}

std::string source(const ir::Program& program, const Call& call) {
  return Scheduled(program, call).source(call).whole();
}

std::string explain(const ir::Program& program, const Call& call) {
  const Scheduled cpu(program, call);
  return explain(cpu.plan, cpu.schedules, cpu.host.platform, call.sizes());
}

}  // namespace tilewright::cpu
