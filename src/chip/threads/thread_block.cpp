#include "chip/threads/thread_block.h"

#include "chip/instructions/instruction.h"

namespace tilewright::npu {
namespace {

using ThreadState = Thread::State;

constexpr int kPollsBeforeYielding = 256;

int depth_of(const Progress* scope) { return scope == nullptr ? 0 : 1 + depth_of(scope->outer); }

/// Both scopes are equally deep. The outermost difference decides.
int compare_scopes(const Progress* a, const Progress* b, bool counts_laps) {
  if (a == nullptr) return 0;
  if (const int outer = compare_scopes(a->outer, b->outer, counts_laps); outer != 0) return outer;
  if (counts_laps && a->lap != b->lap) return a->lap < b->lap ? -1 : 1;
  return a->statement - b->statement;
}

}  // namespace

int compare_places(const Thread& a, const Thread& b, bool counts_laps) {
  const Progress* first = a.progress;
  const Progress* second = b.progress;
  const int deeper = depth_of(first) - depth_of(second);
  for (int i = deeper; i > 0; --i) first = first->outer;
  for (int i = deeper; i < 0; ++i) second = second->outer;
  if (const int order = compare_scopes(first, second, counts_laps); order != 0) return order;
  // A call inside a statement comes before the rest of that statement.
  if (deeper != 0) return -deeper;
  if (a.call.site.line != b.call.site.line) return a.call.site.line - b.call.site.line;
  return a.state == ThreadState::AtWarpCall
             ? static_cast<int>(a.warp_call.op) - static_cast<int>(b.warp_call.op)
             : 0;
}

ThreadBlock& ThreadBlock::for_call(const Call& call) {
  Core& core = Core::current();
  if (core.threads != nullptr) return *core.threads;
  core.call = call;
  core.error(Rule::RightFunction, "{} is used outside the threads of a SIMT function", call.name);
  core.stop();
}

void ThreadBlock::run(Core& core, const Call& call, Extent threads,
                      const std::function<void()>& body, std::span<const char> arguments) {
  core_ = &core;
  launch = call;
  extent = threads;
  body_ = &body;
  arguments_ = arguments;
  threads_.assign(threads.x * threads.y * threads.z, {});
  stacks_.give_all_back();
  accesses.begin(core);
  core.threads = this;
  const auto is_polling = [](const Thread& thread) { return thread.state == ThreadState::Polling; };
  do {
    for (int first = 0; first < size(); first += kWarpSize) run_warp(first);
  } while (std::ranges::any_of(threads_, is_polling) || release_barrier());
  core.threads = nullptr;

  // The device's compiler orders it with the other vector work.
  core.clocks.order({Pipe::V, Pipe::V});
  {
    Instruction instruction(call, Pipe::V);
    accesses.finish(instruction);
    instruction.work.bytes += size() * std::int64_t{sizeof(float)};
    core.call = call;
  }
  core.clocks.order({Pipe::V, Pipe::V});
}

void ThreadBlock::run_warp(int first) {
  const std::span warp = std::span(threads_).subspan(first, std::min(kWarpSize, size() - first));
  for (Thread& thread : warp) {
    if (thread.state == ThreadState::Polling) thread.state = ThreadState::Ready;
  }
  while (true) {
    for (int lane = 0; lane < count(warp); ++lane) {
      if (warp[lane].state <= ThreadState::Ready) resume(first + lane);
    }
    // Lanes that took different branches meet again if those that are behind go first.
    std::uint32_t lanes = 0;
    for (int lane = 0; lane < count(warp); ++lane) {
      if (warp[lane].state != ThreadState::AtWarpCall) continue;
      const int order =
          lanes == 0 ? -1 : compare_places(warp[lane], warp[std::countr_zero(lanes)], true);
      if (order <= 0) lanes = (order == 0 ? lanes : 0) | 1U << lane;
    }
    if (lanes == 0) return;
    // A lane that seems to poll may only be in a long loop, and reach the call later.
    const auto may_yet_arrive = [&](const Thread& other) {
      return other.state == ThreadState::Polling &&
             compare_places(other, warp[std::countr_zero(lanes)], true) <= 0;
    };
    if (std::ranges::any_of(warp, may_yet_arrive)) return;
    complete_warp_call(*core_, warp, lanes);
  }
}

void ThreadBlock::resume(int index) {
  running_ = index;
  Thread& thread = running();
  if (std::exchange(thread.state, ThreadState::Ready) == ThreadState::New) {
    thread.stack = stacks_.take();
    thread.context.start(thread.stack, Stacks::kBytes, enter);
  }
  scheduler_.switch_to(thread.context);
  accesses.settle();
  if (thread.state == ThreadState::Ended) stacks_.give_back(thread.stack);
}

void ThreadBlock::enter() {
  ThreadBlock& block = *Core::current().threads;
  block.core_->run_guarded(*block.body_);
  block.wait(ThreadState::Ended, block.launch);
}

void ThreadBlock::wait(Thread::State state, const Call& call) {
  Thread& thread = running();
  thread.state = state;
  thread.call = call;
  thread.context.switch_to(scheduler_);
}

bool ThreadBlock::release_barrier() {
  const auto first = std::ranges::find(threads_, ThreadState::AtBarrier, &Thread::state);
  if (first == threads_.end()) return false;
  core_->call = first->call;
  for (int i = 0; i < size(); ++i) {
    const Thread& other = threads_[i];
    if (other.state == ThreadState::Ended) {
      core_->warn(Rule::ThreadBarrier, "{} is never reached by thread {}, which has ended",
                  first->call.name, i);
    } else if (compare_places(*first, other, false) != 0) {
      core_
          ->error(Rule::ThreadBarrier,
                  "{} is reached by thread {}, while thread {} waits at another barrier",
                  first->call.name, first - threads_.begin(), i)
          .at(other.call.site, "that barrier is here");
    }
  }
  for (Thread& thread : threads_) {
    if (thread.state == ThreadState::AtBarrier) thread.state = ThreadState::Ready;
  }
  accesses.pass_barrier();
  return true;
}

const Site& ThreadBlock::site_of_running() const {
  const Progress* const progress = threads_[running_].progress;
  return progress != nullptr ? progress->site : launch.site;
}

Space ThreadBlock::space_of(const char* address) const {
  if (stacks_.holds(address)) return Space::Stack;
  if (static_cast<std::uint64_t>(address - core_->memory) < kLocalCapacity) return Space::Local;
  const auto allocation = core_->device.allocation_for(address);
  if (!allocation) return Space::Other;
  const Allocation& memory = core_->device.launch.allocations[*allocation];
  return static_cast<std::uint64_t>(address - memory.data) <
                 static_cast<std::uint64_t>(memory.bytes)
             ? Space::Global
             : Space::Other;
}

void ThreadBlock::require_stack() {
  if (static_cast<const char*>(__builtin_frame_address(0)) >=
      running().stack + Stacks::kReservedBytes)
    return;
  core_->error(Rule::Unmodelled, "a thread needs more than the model's {} KiB of stack",
               (Stacks::kBytes - Stacks::kReservedBytes) >> 10U);
  core_->stop();
}

void ThreadBlock::note_access(const RawAccess& access, const Call* call) {
  const char* const address = access.pointer;
  const ThreadAccess kind = access.kind;
  Thread& thread = running();
  if (static_cast<size_t>(address - thread.stack) < Stacks::kBytes) return;
  if (static_cast<size_t>(address - arguments_.data()) < arguments_.size()) return;
  if (kind != ThreadAccess::Store) {
    thread.polls = std::exchange(thread.polled, address) == address ? thread.polls + 1 : 0;
    if (thread.polls % kPollsBeforeYielding == kPollsBeforeYielding - 1)
      wait(ThreadState::Polling, {launch.name, site_of_running()});
  }
  const char* const plain = kind == ThreadAccess::Store ? "a thread's store" : "a thread's load";
  Core& core = call != nullptr ? core_->begin(*call) : core_->begin({plain, site_of_running()});
  if (core.resources->fiber.holds(address) || stacks_.holds(address)) {
    // In a kernel whose entry is the threads' function, the launch's own arguments lie there.
    if (thread.progress != nullptr) {
      core.error(Rule::ThreadAccess, "{} uses the stack of {}", core.call.name,
                 stacks_.holds(address) ? "another thread" : "the threads' caller");
    }
    return;
  }
  accesses.add(running_, access, thread.progress != nullptr || call != nullptr);
}

}  // namespace tilewright::npu
