// The 950's mutexes, by which one pipe waits for another's use of a buffer.
#include "chip/machine/core.h"
#include "tilewright/npu/only_950.h"

namespace tilewright::npu {
namespace {

/// Reports an id that is out of range, and returns null.
PipeMutex* find_mutex(Core& core, std::int64_t id) {
  if (id >= 0 && id < count(core.events.mutexes)) return &core.events.mutexes[id];
  core.error(Rule::Mutex, "{}'s id is {}, outside 0 to {}", core.call.name, id,
             core.events.mutexes.size() - 1);
  if (core.checker) core.clocks.drain();
  return nullptr;
}

}  // namespace

void lock_mutex(const Call& call, Pipe pipe, std::int64_t id) {
  Core& core = Core::begin_call(call);
  if (pipe == Pipe::All) refuse("mutexes for PIPE_ALL", call.site);
  PipeMutex* const mutex = find_mutex(core, id);
  if (mutex == nullptr) return;
  if (mutex->is_locked) {
    core.error(Rule::Mutex, "Lock takes mutex {}, which is still locked", id)
        .at(mutex->site, "it was locked here");
    core.clocks.order({mutex->pipe, pipe});
  }
  if (mutex->pipe != pipe) core.clocks.wait(pipe, mutex->released);
  mutex->is_locked = true;
  mutex->pipe = pipe;
  mutex->site = call.site;
}

void unlock_mutex(const Call& call, Pipe pipe, std::int64_t id) {
  Core& core = Core::begin_call(call);
  PipeMutex* const mutex = find_mutex(core, id);
  if (mutex == nullptr) return;
  if (!mutex->is_locked) {
    core.error(Rule::Mutex, "Unlock releases mutex {}, which is not locked", id);
  } else if (mutex->pipe != pipe) {
    core.error(Rule::Mutex, "Unlock is on {}, and mutex {} was locked on {}", name_of(pipe), id,
               name_of(mutex->pipe))
        .at(mutex->site, "it was locked here");
  }
  mutex->released = core.clocks.completion(mutex->pipe);
  mutex->is_locked = false;
}

int allocate_mutex(const Call& call) {
  Core& core = Core::begin_call(call);
  auto& mutexes = core.events.mutexes;
  auto* const idle = std::ranges::find(mutexes, false, &PipeMutex::is_allocated);
  if (idle == mutexes.end()) {
    core.error(Rule::Mutex, "{} finds all {} ids taken", call.name, mutexes.size());
    return 0;
  }
  idle->is_allocated = true;
  return static_cast<int>(idle - mutexes.begin());
}

void release_mutex(int id) {
  if (PipeMutex* const mutex = find_mutex(Core::current(), id)) mutex->is_allocated = false;
}

}  // namespace tilewright::npu
