#include "chip/threads/stacks.h"

#include <algorithm>

#ifdef __x86_64__

// Saves the registers that a callee must keep on the current stack, and restores them from the
// other one.
extern "C" void tilewright_switch_stacks(void** paused, void* next);
asm(R"(
  .pushsection .text
  .type tilewright_switch_stacks, @function
tilewright_switch_stacks:
  .irp name, rbp, rbx, r12, r13, r14, r15
  push %\name
  .endr
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  .irp name, r15, r14, r13, r12, rbx, rbp
  pop %\name
  .endr
  ret
  .popsection
)");

namespace tilewright::npu {

void Context::start(char* stack, size_t bytes, void (*entry)()) {
  // From the top: a null return address that ends a backtrace, the entry, and the six registers.
  void** const top = reinterpret_cast<void**>(stack + bytes);
  std::fill(top - 8, top, nullptr);
  top[-2] = reinterpret_cast<void*>(entry);
  stack_pointer_ = static_cast<void*>(top - 8);
}

void Context::switch_to(Context& next) {
  tilewright_switch_stacks(&stack_pointer_, next.stack_pointer_);
}

}  // namespace tilewright::npu

#else

namespace tilewright::npu {

void Context::start(char* stack, size_t bytes, void (*entry)()) {
  getcontext(&registers_);
  registers_.uc_stack = {.ss_sp = stack, .ss_flags = 0, .ss_size = bytes};
  makecontext(&registers_, entry, 0);
}

void Context::switch_to(Context& next) { swapcontext(&registers_, &next.registers_); }

}  // namespace tilewright::npu

#endif
