#include "runtime/launch.h"

#include <optional>

#include "runtime/threads.h"
#include "runtime/workspace.h"

namespace tilewright::runtime {
namespace {

void exchange(void* exchanger, int site, const std::int64_t* words, const void* data,
              std::int64_t step, void* answer) {
  static_cast<Exchanger*>(exchanger)->exchange(site, words, data, step, answer);
}

}  // namespace

prelude::Fault launch(const CompiledKernel& kernel, const CheckedCall& call,
                      ConstantStore* constants) {
  const std::int64_t each = call.private_bytes;
  const Workspace workspace(call.shared_bytes + (each == 0 ? 0 : each * available_threads()));
  std::optional<ConstantStore::Loan> kept;
  if (kernel.kept) kept.emplace(*constants, kernel.kept);
  prelude::Fault fault;
  Interruptible interruptible;
  kernel.entry({call.arguments, call.symbols, workspace.data(), kept ? kept->pointers() : nullptr,
                workspace.data() + call.shared_bytes, each, &fault, run_tasks, run_iterations,
                run_with_team, worker, &kernel.products, should_stop, call.warned, exchange,
                call.exchanger});
  interruptible.rethrow();
  if (call.exchanger != nullptr) call.exchanger->rethrow();
  // After a fault, the new kept buffers are dropped. It may have come while one was being filled,
  // and then the next call must fill that again, and report the fault too.
  if (kept && fault.site < 0) kept->publish();
  return fault;
}

}  // namespace tilewright::runtime
