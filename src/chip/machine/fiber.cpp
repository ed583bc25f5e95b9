#include "chip/machine/fiber.h"

#include <unistd.h>

#include <array>
#include <ctime>
#include <mutex>

namespace tilewright::npu {
namespace {

constexpr int kTickSignal = SIGVTALRM;  // Debuggers let it pass.

thread_local Fiber* running = nullptr;
std::array<struct sigaction, NSIG> earlier_actions;

/// An alternate signal stack, so that a thread can handle a fiber's stack overflow.
class CrashStack {
 public:
  CrashStack() {
    sigaltstack(nullptr, &earlier_);
    const stack_t own{.ss_sp = memory_.data(), .ss_flags = 0, .ss_size = memory_.bytes()};
    if (earlier_.ss_flags == SS_DISABLE) sigaltstack(&own, nullptr);
  }
  CrashStack(const CrashStack&) = delete;
  CrashStack& operator=(const CrashStack&) = delete;
  ~CrashStack() {
    if (earlier_.ss_flags == SS_DISABLE) sigaltstack(&earlier_, nullptr);
  }

 private:
  Mapping memory_{1U << 18U};
  stack_t earlier_{};
};

/// Signals this thread after each tick of its processor time.
class Ticker {
 public:
  Ticker() {
    sigevent event{};
    event.sigev_notify = SIGEV_THREAD_ID;
    event.sigev_signo = kTickSignal;
    event._sigev_un._tid = gettid();
    const timespec tick{0, std::chrono::nanoseconds(Fiber::kTick).count()};
    const itimerspec period{tick, tick};
    exists_ = timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer_) == 0;
    if (exists_) timer_settime(timer_, 0, &period, nullptr);
  }
  Ticker(const Ticker&) = delete;
  Ticker& operator=(const Ticker&) = delete;
  ~Ticker() {
    if (exists_) timer_delete(timer_);
  }

 private:
  timer_t timer_{};
  bool exists_ = false;
};

const void* interrupted_instruction(const ucontext_t& context) {
#ifdef __x86_64__
  return __builtin_bit_cast(const void*, context.uc_mcontext.gregs[REG_RIP]);
#else
  return __builtin_bit_cast(const void*, context.uc_mcontext.pc);
#endif
}

/// Makes a division that has trapped give 0, as it does on Arm. False if it is no division.
bool step_over_division([[maybe_unused]] ucontext_t& context) {
#ifdef __x86_64__
  const auto* const first = static_cast<const std::uint8_t*>(interrupted_instruction(context));
  const std::uint8_t* next = first;
  while (*next == 0x66 || *next == 0x67 || *next == 0x64 || (*next & 0xf0) == 0x40) ++next;
  const std::uint8_t opcode = *next++;
  if (opcode != 0xf6 && opcode != 0xf7) return false;
  // The ModRM byte says how long the divisor's address is.
  const int form = *next >> 6;
  int base = *next++ & 7;
  if (form != 3 && base == 4) base = *next++ & 7;
  next += form == 1 ? 1 : form == 2 || (form == 0 && base == 5) ? 4 : 0;
  greg_t* const registers = context.uc_mcontext.gregs;
  registers[REG_RIP] += next - first;
  registers[REG_RAX] = 0;
  if (opcode == 0xf7) registers[REG_RDX] = 0;
  return true;
#else
  return false;
#endif
}

}  // namespace

void Fiber::start(std::function<void()> body, Watch watch) {
  static std::once_flag installed;
  std::call_once(installed, [] {
    struct sigaction action{};
    action.sa_sigaction = on_crash;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    for (const int signal : {SIGSEGV, SIGBUS, SIGFPE}) {
      sigaction(signal, &action, &earlier_actions[signal]);
    }
    action.sa_sigaction = on_tick;
    action.sa_flags = SA_SIGINFO | SA_RESTART;
    sigaction(kTickSignal, &action, nullptr);
  });
  body_ = std::move(body);
  watch_ = std::move(watch);
  signal_ = 0;
  getcontext(&own_);
  own_.uc_stack = {.ss_sp = stack_.data(), .ss_flags = 0, .ss_size = stack_.bytes()};
  own_.uc_link = &resumer_;
  makecontext(&own_, enter, 0);
}

int Fiber::resume() {
  thread_local const CrashStack crash_stack;
  const Ticker ticker;
  running = this;
  has_divided_by_zero_ = false;
  swapcontext(&resumer_, &own_);
  running = nullptr;
  return signal_;
}

void Fiber::pause() { swapcontext(&own_, &resumer_); }

void Fiber::enter() { running->body_(); }

void Fiber::on_crash(int signal, siginfo_t* about, void* context) {
  if (running != nullptr) {
    if (signal == SIGFPE && step_over_division(*static_cast<ucontext_t*>(context))) {
      running->has_divided_by_zero_ = true;
      return;
    }
    const auto depth = running->stack_.data() - static_cast<const char*>(about->si_addr);
    running->has_overflowed_ = depth > 0 && static_cast<size_t>(depth) < running->stack_.bytes();
    running->signal_ = signal;
    setcontext(&running->resumer_);
  }
  // The crash was not in a kernel, so pass it to the handler that was installed before ours.
  sigaction(signal, &earlier_actions[signal], nullptr);
  static_cast<void>(raise(signal));
}

void Fiber::on_tick(int /*signal*/, siginfo_t* /*about*/, void* context) {
  auto& interrupted = *static_cast<ucontext_t*>(context);
  if (running != nullptr) running->watch_(interrupted_instruction(interrupted));
  // If the callback paused the fiber, it may have resumed on another thread. Returning from the
  // handler restores `uc_stack`, so set that to the current thread's signal stack.
  sigaltstack(nullptr, &interrupted.uc_stack);
}

}  // namespace tilewright::npu
