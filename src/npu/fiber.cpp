#include "npu/fiber.h"

#include <array>
#include <csignal>
#include <mutex>

namespace tilewright::npu {
namespace {

thread_local Fiber* running = nullptr;
std::array<struct sigaction, NSIG> earlier_actions;

}  // namespace

void Fiber::start(std::function<void()> body) {
  static std::once_flag installed;
  std::call_once(installed, [] {
    struct sigaction action{};
    action.sa_handler = on_crash;
    for (const int signal : {SIGSEGV, SIGBUS, SIGFPE}) {
      sigaction(signal, &action, &earlier_actions[signal]);
    }
  });
  body_ = std::move(body);
  signal_ = 0;
  getcontext(&own_);
  own_.uc_stack = {.ss_sp = stack_.data(), .ss_flags = 0, .ss_size = stack_.bytes()};
  own_.uc_link = &resumer_;
  makecontext(&own_, enter, 0);
}

int Fiber::resume() {
  running = this;
  swapcontext(&resumer_, &own_);
  running = nullptr;
  return signal_;
}

void Fiber::pause() { swapcontext(&own_, &resumer_); }

void Fiber::enter() { running->body_(); }

void Fiber::on_crash(int signal) {
  if (running != nullptr) {
    running->signal_ = signal;
    setcontext(&running->resumer_);
  }
  // Not a kernel's doing, so it goes to whoever had it before.
  sigaction(signal, &earlier_actions[signal], nullptr);
  static_cast<void>(raise(signal));
}

}  // namespace tilewright::npu
