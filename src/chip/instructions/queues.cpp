// The queues, which pass buffers from one pipe to another.
#include "chip/instructions/buffers.h"

namespace tilewright::npu {
namespace {

using State = Buffer::State;

/// The pipes that fill a buffer and empty it, on its way from one position to another.
Route route_of(const QueueShape& shape) {
  // A vector core's copy to L1 travels with its requests, which follow MTE3.
  if (shape.to == Position::Tscm && !Core::current().is_cube) return {Pipe::Mte2, Pipe::Mte3};
  switch (memory_at(shape.to == Position::Global || shape.to == Position::CO2 ? shape.from
                                                                              : shape.to)) {
    case Memory::Unified: break;
    case Memory::L1: return {Pipe::Mte2, shape.to == Position::Global ? Pipe::Mte3 : Pipe::Mte1};
    case Memory::L0C: return {Pipe::M, Pipe::Fix};
    case Memory::Scales: return {Pipe::Mte1, Pipe::Fix};
    default: return {Pipe::Mte1, Pipe::M};
  }
  if (shape.from == Position::Global) return {Pipe::Mte2, Pipe::V};
  if (shape.to == Position::Global) return {Pipe::V, Pipe::Mte3};
  return {Pipe::Mte2, Pipe::Mte3};
}

Event raise_event(Core& core, Route route) {
  EventIds& ids = core.events.of(route);
  const int id = ids.first_free();
  ids.held_by_queues |= 1U << id;
  // A vector core lacks these pipes, so such an event orders nothing.
  if (!core.is_cube && (is_cubes_own(route.from) || is_cubes_own(route.to)))
    return {route, id, {}, core.call.site};
  return {route, id, core.clocks.completion(route.from), core.call.site};
}

/// An event that found no id matters only once something depends on it. So a kernel may free any
/// number of buffers that it does not allocate again.
void require_id(Core& core, const Event& event, const char* call) {
  if (event.id != kEventIds) return;
  const Site latest = std::exchange(core.call.site, event.site);
  core.error(Rule::EventsLeft, "{} needs a {}_{} event, and all {} are outstanding", call,
             name_of(event.route.from), name_of(event.route.to), kEventIds);
  core.call.site = latest;
}

void change(Core& core, Buffer& buffer, State state) {
  buffer.state = state;
  buffer.changed = core.call.site;
}

/// Reports a finding and returns null if the queue has no buffers.
Queue* find_queue(Core& core, int queue) {
  Layout& layout = core.layout;
  if (queue >= layout.first_live_queue && queue < count(layout.queues))
    return &layout.queues[queue];
  core.error(
      Rule::Bound, "{} is called on a queue that {}", core.call.name,
      queue == kUnbound ? "has had no InitBuffer" : "lost its buffers when its TPipe was reset");
  core.forgive_garbage();
  return nullptr;
}

bool is_bound(Core& core, const LocalView& tensor) {
  if (tensor.buffer >= 0 && tensor.buffer < count(core.layout.buffers)) return true;
  if (tensor.buffer != kReported) {
    core.error(Rule::Bound, "{} is given a tensor that refers to no buffer", core.call.name);
  }
  return false;
}

/// Called when AllocTensor finds no free buffer, where the device would hang. Takes back a buffer
/// that the kernel still holds, so that the run can go on, and returns its place in the queue.
std::optional<int> reclaim(Core& core, Queue& queue) {
  for (size_t i = 0; i < queue.buffers.size(); ++i) {
    const size_t turn = (queue.next + i) % queue.buffers.size();
    const Buffer& buffer = core.layout.buffers[queue.buffers[turn]];
    if (buffer.state != State::Allocated) continue;
    // If the kernel passed on a foreign buffer in place of this one, then this one is unused and
    // safe to take. That needs no finding when checking is off.
    if (core.checker || !queue.carried_foreign) {
      core.error(Rule::FreeBuffer, "AllocTensor finds none of the queue's {} free",
                 count_of(count(queue.buffers), "buffer"))
          .at(buffer.changed, "this one has not been freed")
          .about(queue.buffers[turn]);
    }
    if (!queue.carried_foreign) {
      queue.reclaimed = true;
      core.clocks.drain();
    }
    return static_cast<int>(turn);
  }
  core.error(Rule::FreeBuffer, "AllocTensor finds all of the queue's buffers enqueued")
      .at(queue.declared, "the queue's buffers are declared here");
  return std::nullopt;
}

void report_foreign(Core& core, Queue& queue, const LocalView& tensor, Level level) {
  core.report(
          Rule::OwnBuffer, level,
          [&] { return text("{} is given a buffer that is not the queue's own", core.call.name); })
      .about(tensor.buffer)
      .at(queue.declared, "the queue's buffers are declared here");
}

}  // namespace

int make_queue(int pool, QueueShape shape, std::int64_t buffers, std::int64_t bytes, Site site) {
  Core& core = Core::begin_call({"InitBuffer", site});
  const bool lies_at_target =
      shape.from == Position::Global || memory_at(shape.to) != Memory::Unified;
  const int id = count(core.layout.queues);
  Queue& queue = core.layout.queues.emplace_back(Queue{shape, site});
  for (std::int64_t i = 0; i < buffers; ++i) {
    queue.buffers.push_back(
        append_buffer(core, pool, lies_at_target ? shape.to : shape.from, bytes));
    core.layout.buffers.back().queue = id;
    core.layout.buffers.back().state = State::Free;
  }
  return id;
}

LocalView alloc_tensor(int id, Site site) {
  Core& core = Core::begin_call({"AllocTensor", site});
  Queue* const queue = find_queue(core, id);
  if (queue == nullptr) return {0, 0, kReported};
  const int size = count(queue->buffers);
  std::optional<int> turn;
  for (int i = 0; i < size && !turn; ++i) {
    const int candidate = (static_cast<int>(queue->next) + i) % size;
    if (core.layout.buffers[queue->buffers[candidate]].state == State::Free) turn = candidate;
  }
  if (!turn) turn = reclaim(core, *queue);
  if (!turn) core.stop();
  queue->next = *turn + 1;
  Buffer& buffer = core.layout.buffers[queue->buffers[*turn]];
  if (buffer.freed) require_id(core, *buffer.freed, "FreeTensor");
  await_free(core, buffer);
  change(core, buffer, State::Allocated);
  use_pool_of(core, queue->buffers[*turn]);
  return view_of(core, queue->buffers[*turn]);
}

bool enqueue(int id, const LocalView& tensor, const QueueShape* hop, Site site) {
  Core& core = Core::begin_call({"EnQue", site});
  Queue* const queue = find_queue(core, id);
  if (queue == nullptr || !is_bound(core, tensor)) return false;
  Buffer& buffer = core.layout.buffers[tensor.buffer];
  if (buffer.queue != id) {
    report_foreign(core, *queue, tensor, Level::Error);
    queue->carried_foreign = true;
  } else if (buffer.state == State::Free && !queue->reclaimed) {
    core.error(Rule::UseAfterFree, "EnQue is given a tensor that has been freed")
        .at(buffer.changed, "it was freed here")
        .about(tensor.buffer);
  }
  const int depth = queue->shape.depth;
  const bool is_full = depth > 0 && count(queue->waiting) >= depth;
  if (is_full) {
    core.error(Rule::QueueDepth, "EnQue finds {} waiting, in a queue of depth {}",
               count_of(count(queue->waiting), "tensor"), depth)
        .at(queue->waiting.front().event.site, "the oldest was enqueued here");
  }
  if (buffer.queue != kUnbound) change(core, buffer, State::Enqueued);
  // Enqueue even if the queue is full, so that the run can go on. A foreign tensor keeps its own
  // view, which may start anywhere in its buffer.
  queue->waiting.push_back({buffer.queue == id ? view_of(core, tensor.buffer) : tensor,
                            raise_event(core, route_of(hop != nullptr ? *hop : queue->shape))});
  require_id(core, queue->waiting.back().event, "EnQue");
  return !is_full;
}

LocalView dequeue(int id, Site site) {
  Core& core = Core::begin_call({"DeQue", site});
  Queue* const queue = find_queue(core, id);
  if (queue == nullptr) return {0, 0, kReported};
  if (queue->waiting.empty()) {
    core.error(Rule::QueueHasEntry, "DeQue finds the queue empty")
        .at(queue->declared, "the queue's buffers are declared here");
    core.stop();
  }
  const Queue::Entry entry = queue->waiting.front();
  queue->waiting.pop_front();
  await_event(core, entry.event);
  Buffer& buffer = core.layout.buffers[entry.tensor.buffer];
  if (buffer.state == State::Enqueued) change(core, buffer, State::Allocated);
  return entry.tensor;
}

void free_tensor(int id, const LocalView& tensor, Site site) {
  Core& core = Core::begin_call({"FreeTensor", site});
  Queue* const queue = find_queue(core, id);
  if (queue == nullptr || !is_bound(core, tensor)) return;
  Buffer& buffer = core.layout.buffers[tensor.buffer];
  if (buffer.queue != id) {
    // A buffer of another queue is returned to that queue, as on the device, so it is only a
    // warning.
    report_foreign(core, *queue, tensor, buffer.queue == kUnbound ? Level::Error : Level::Warning);
    queue->carried_foreign = true;
    if (buffer.queue == kUnbound) return;
  }
  const Queue& owner = core.layout.queues[buffer.queue];
  if (buffer.state == State::Free) {
    if (owner.reclaimed) return;
    core.error(Rule::DoubleFree, "FreeTensor is given a tensor that is already free")
        .at(buffer.changed, "it was freed here")
        .about(tensor.buffer);
    return;
  }
  if (buffer.state == State::Enqueued) {
    core.warn(Rule::UseWhileEnqueued, "FreeTensor is given a tensor that is waiting in a queue")
        .at(buffer.changed, "it was enqueued here")
        .about(tensor.buffer);
  }
  const Route forward = route_of(owner.shape);
  await_free(core, buffer);
  buffer.freed = raise_event(core, {forward.to, forward.from});
  change(core, buffer, State::Free);
}

void free_queue_events(int id) {
  Core& core = Core::current();
  if (id < core.layout.first_live_queue) return;
  for (const int buffer : core.layout.queues.at(id).buffers)
    await_free(core, core.layout.buffers[buffer]);
}

int waiting_tensors(int id) {
  return id < 0 ? 0 : count(Core::current().layout.queues.at(id).waiting);
}

bool has_idle_buffer(int id) {
  const Layout& layout = Core::current().layout;
  return id >= 0 && std::ranges::any_of(layout.queues.at(id).buffers, [&](int buffer) {
           return layout.buffers[buffer].state == State::Free;
         });
}

}  // namespace tilewright::npu
