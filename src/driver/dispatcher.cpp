#include "driver/dispatcher.h"

#include <atomic>
#include <chrono>
#include <utility>

#include "base/check.h"
#include "base/interrupt.h"
#include "compiler/reference/evaluate.h"
#include "runtime/ranks/session.h"

namespace tilewright {
namespace {

std::atomic<double> build_seconds = 0;

}  // namespace

Dispatcher::Dispatcher(std::shared_ptr<const ir::Program> program)
    : program_(std::move(program)), uses_(*program_) {}

const targets::Call& Dispatcher::bind_aligned(Kernel::Arguments arguments) const {
  const targets::Call& call = bind(arguments);
  for (int i = 0; i < count(arguments); ++i) targets::check_aligned(*program_, i, arguments[i]);
  return call;
}

const targets::Call& Dispatcher::bind(Kernel::Arguments arguments) const {
  // A kernel that an interrupt handler calls must not disturb the call that was interrupted.
  thread_local std::vector<std::unique_ptr<targets::Call>> calls;
  const auto depth = static_cast<size_t>(interrupt_depth());
  while (calls.size() <= depth) calls.push_back(std::make_unique<targets::Call>());
  targets::Call& call = *calls[depth];
  call.bind(*program_, uses_, arguments);
  return call;
}

const Dispatcher::Build* Dispatcher::find(const targets::Call& call) const {
  return builds_.find([&](const Build& build) { return build.signature() == call.signature; });
}

const Dispatcher::Build& Dispatcher::find_or_build(const targets::Call& call) {
  if (const Build* build = find(call)) return *build;
  const auto start = std::chrono::steady_clock::now();
  Build build(*program_, call);
  build_seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  return builds_.add(std::move(build));
}

std::shared_ptr<runtime::ConstantStore> Dispatcher::store_for(Kernel::Arguments arguments) {
  std::vector<std::int64_t> layouts;
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (is_constant(i)) append_layout(arguments[i], layouts);
  }
  std::shared_ptr<Constants> constants = latest_constants_;
  if (!constants || constants->layouts != layouts) {
    constants = std::make_shared<Constants>();
    constants->layouts = std::move(layouts);
    latest_constants_ = constants;
  }
  return {constants, &constants->store};
}

void Dispatcher::evaluate(Kernel::Arguments arguments, const targets::Call& call) const {
  const auto session = runtime::session_for(program_->exchanges);
  for (const int warning : reference::evaluate(*program_, arguments, call.sizes(), session.get()))
    call.warned[warning] = 1;
}

double Dispatcher::latest_build_seconds() { return build_seconds; }

Kernel::Kernel(const Program& program) : dispatcher_(std::make_shared<Dispatcher>(program.body_)) {}

void Kernel::operator()(Arguments arguments) const {
  const targets::Call& call = dispatcher_->bind(arguments);
  const Dispatcher::Build& build = dispatcher_->find_or_build(call);
  build.run(call, build.keeps_buffers() ? dispatcher_->store_for(arguments).get() : nullptr);
}

TensorRef Dispatcher::describe_result(Kernel::Arguments inputs, int result) const {
  return targets::describe_result(program(), inputs, result);
}

std::vector<TensorRef> Kernel::describe_results(Arguments inputs) const {
  std::vector<TensorRef> results(dispatcher_->program().results.size());
  for (int i = 0; i < count(results); ++i) results[i] = dispatcher_->describe_result(inputs, i);
  return results;
}

void Kernel::refresh_constants() const { dispatcher_->forget_constants(); }

void Kernel::reference(Arguments arguments) const {
  dispatcher_->evaluate(arguments, dispatcher_->bind_aligned(arguments));
}

std::string Kernel::source(Arguments arguments) const {
  return cpu::source(dispatcher_->program(), dispatcher_->bind(arguments));
}

std::string Kernel::explain(Arguments arguments) const {
  return cpu::explain(dispatcher_->program(), dispatcher_->bind(arguments));
}

}  // namespace tilewright
