// Each thread is a fiber that runs as far as it can, and their order turns about. So a missing
// barrier gives a wrong value every time, and not by chance.
#undef _FORTIFY_SOURCE  // It forbids jumps between stacks.
#include "grid.h"

#include <ucontext.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csetjmp>
#include <memory>
#include <thread>
#include <vector>

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
namespace model {
namespace {

constexpr unsigned kWarp = 32;
constexpr size_t kStackBytes = 256 << 10;

struct Meeting {
  unsigned arrived = 0;
  unsigned round = 0;
};

struct Fiber {
  std::jmp_buf resume;
  std::unique_ptr<char[]> stack{new char[kStackBytes]};
  const Meeting* awaited = nullptr;
  unsigned round = 0;
  bool finished = false;
  std::array<unsigned long, 2>
      offered{};  ///< Two, as a thread may be one shuffle ahead of another.
};

struct Block {
  Entry entry;
  const void* parameter;
  unsigned blocks;
  std::vector<Fiber> fibers;
  std::vector<Meeting> warps;
  unsigned number = 0;
  unsigned current = 0;
  Meeting everyone{};
  std::jmp_buf scheduler{};
};

thread_local Block* running = nullptr;
std::atomic<bool> stuck = false;

void yield() {
  if (_setjmp(running->fibers[running->current].resume) == 0) _longjmp(running->scheduler, 1);
}

void meet(Meeting& meeting, size_t size) {
  Fiber& self = running->fibers[running->current];
  self.awaited = &meeting;
  self.round = meeting.round;
  if (++meeting.arrived == size) meeting = {0, meeting.round + 1};
  yield();
}

void fiber_main() {
  for (;;) {
    yield();
    running->entry(running->parameter);
    running->fibers[running->current].finished = true;
  }
}

void start(Fiber& fiber) {
  ucontext_t context;
  getcontext(&context);
  context.uc_stack = {fiber.stack.get(), 0, kStackBytes};
  makecontext(&context, fiber_main, 0);
  if (_setjmp(running->scheduler) == 0) setcontext(&context);
}

void resume(Fiber& fiber) {
  fiber.awaited = nullptr;
  if (_setjmp(running->scheduler) == 0) _longjmp(fiber.resume, 1);
}

/// Runs a warp until none of its threads can go on. False if none could at all.
bool run_warp(Block& block, unsigned warp, bool backwards) {
  bool moved = false;
  for (bool again = true; again && !stuck; moved |= again) {
    again = false;
    for (unsigned lane = 0; lane < kWarp; ++lane) {
      block.current = warp * kWarp + (backwards ? kWarp - 1 - lane : lane);
      Fiber& fiber = block.fibers[block.current];
      if (fiber.finished || (fiber.awaited != nullptr && fiber.awaited->round == fiber.round))
        continue;
      resume(fiber);
      again = true;
    }
  }
  return moved;
}

void run_block(Block& block) {
  for (Fiber& fiber : block.fibers) fiber.finished = false;
  const auto warps = static_cast<unsigned>(block.warps.size());
  for (unsigned turn = block.number; !stuck && !std::ranges::all_of(block.fibers, &Fiber::finished);
       ++turn) {
    bool moved = false;
    for (unsigned i = 0; i < warps; ++i)
      moved |= run_warp(block, turn % 2 == 0 ? i : warps - 1 - i, turn % 2 != 0);
    if (!moved) stuck = true;
  }
}

}  // namespace

struct Place {
  unsigned x;
};
Place thread() { return {running->current}; }
Place block() { return {running->number}; }
Place grid() { return {running->blocks}; }

unsigned long exchange(unsigned long given, int bits) {
  const unsigned self = running->current;
  Meeting& warp = running->warps[self / kWarp];
  const unsigned side = warp.round % 2;
  running->fibers[self].offered[side] = given;
  meet(warp, kWarp);
  return running->fibers[self ^ bits % kWarp].offered[side];
}

bool run_grid(Entry entry, const void* parameter, unsigned blocks, unsigned threads,
              bool together) {
  stuck = false;
  std::atomic<unsigned> next = 0;
  // Blocks that were not launched together get no chance to wait for each other.
  std::vector<std::jthread> hosts(together ? blocks : 1);
  for (std::jthread& host : hosts) {
    host = std::jthread([&] {
      Block block{entry, parameter, blocks, std::vector<Fiber>(threads),
                  std::vector<Meeting>(threads / kWarp)};
      running = &block;
      for (; block.current < threads; ++block.current) start(block.fibers[block.current]);
      while ((block.number = next++) < blocks) {
        run_block(block);
        if (together) break;
      }
      running = nullptr;
    });
  }
  hosts.clear();
  return !stuck;
}

}  // namespace model

void __syncthreads() { model::meet(model::running->everyone, model::running->fibers.size()); }

void __nanosleep(unsigned /*nanoseconds*/) {
  std::this_thread::yield();
  if (model::stuck) model::yield();
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
