// TPipe, which divides local memory, and the queues that pass its buffers between pipes.
#include "chip/machine/core.h"

namespace tilewright::npu {
namespace {

using State = Buffer::State;

constexpr int kMostBuffers = 64;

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

void await_event(Core& core, const Event& event) {
  core.clocks.wait(event.route.to, event.clock);
  core.events.of(event.route).held_by_queues &= ~(1U << event.id);
}

void await_free(Core& core, Buffer& buffer) {
  if (buffer.freed) await_event(core, *buffer.freed);
  buffer.freed.reset();
}

void change(Core& core, Buffer& buffer, State state) {
  buffer.state = state;
  buffer.changed = core.call.site;
}

LocalView view_of(const Core& core, int buffer) {
  const Range range = core.layout.buffers[buffer].range;
  return {range.first, range.last - range.first, buffer};
}

void claim_memory(Core& core, Memory memory, Range range) {
  const tiling::Chip& chip = core.device.options.chip;
  const Range whole = range_of(memory, chip);
  const bool is_unified = memory == Memory::Unified;
  if (range.last > whole.last) {
    core.error(Rule::BuffersFit, "{} takes {} up to byte {}, and the {} has {}", core.call.name,
               name_of(memory), range.last - whole.first, chip.name, whole.last - whole.first);
    if (!is_unified || range.last > kLocalCapacity - kInternalBufferBytes) core.stop();
  }
  core.initialise_memory(range.last);
  if (is_unified) core.usage.local_bytes = std::max(core.usage.local_bytes, range.last);
}

/// Kernels declare all their buffers on both kinds of core, and each uses only its own.
int add_buffer(Core& core, Position position, Range range) {
  const Buffer buffer{range, position, core.call.site};
  if (core.has(buffer)) {
    claim_memory(core, buffer.memory, range);
  } else {
    core.need_other_kind(false);
  }
  core.layout.buffers.push_back(buffer);
  return count(core.layout.buffers) - 1;
}

/// Null for the TPipe's own memory, and for a pool that was never set up, which is reported.
Pool* find_pool(Core& core, int pool) {
  if (pool >= 0 && pool < count(core.layout.pools)) return &core.layout.pools[pool];
  if (pool != kWholeMemory)
    core.error(Rule::Bound, "{} is given a TBufPool that has had no InitBufPool", core.call.name);
  return nullptr;
}

Range take_memory(Core& core, Pool* pool, Memory memory, std::int64_t bytes) {
  bytes = round_up(bytes, kBlockBytes);
  std::int64_t& used = pool != nullptr ? pool->used : core.layout.used_of(memory);
  const std::int64_t first = (pool != nullptr ? pool->range.first : start_of(memory)) + used;
  used += bytes;
  if (pool != nullptr && first + bytes > pool->range.last) {
    core.error(Rule::PoolFits, "{} takes {} bytes of a pool that has {}", core.call.name, used,
               pool->range.last - pool->range.first)
        .at(pool->declared, "the pool is declared here");
  }
  return {first, first + bytes};
}

/// Warns if a tensor at a fixed address and a live buffer of the TPipe overlap. `buffer` is the new
/// one, and may be of either style.
void forbid_mixed_styles(Core& core, int buffer) {
  const Layout& layout = core.layout;
  const Buffer& own = layout.buffers[buffer];
  for (int i = layout.first_live_buffer; i < buffer; ++i) {
    const Buffer& other = layout.buffers[i];
    if (other.is_static == own.is_static || other.is_spare || other.memory != own.memory ||
        is_empty(common(own.range, other.range)))
      continue;
    core.warn(Rule::StaticTensors,
              "a tensor at a fixed address and a TPipe's buffer share {} of {}",
              describe(common(own.range, other.range), start_of(own.memory)), name_of(own.memory))
        .about(i);
  }
}

/// The id of the buffer with exactly these bytes of a memory, which is made if there is none yet.
int buffer_at(Core& core, Position position, std::int64_t address, std::int64_t bytes,
              bool is_spare) {
  address += start_of(memory_at(position));
  std::vector<Buffer>& buffers = core.layout.buffers;
  const auto same = std::ranges::find_if(buffers, [&](const Buffer& buffer) {
    return buffer.queue == kUnbound && buffer.memory == memory_at(position) &&
           buffer.range.first == address && buffer.range.last == address + bytes;
  });
  if (same != buffers.end()) return static_cast<int>(same - buffers.begin());
  const int buffer = add_buffer(core, position, {address, address + bytes});
  buffers[buffer].is_static = !is_spare;
  buffers[buffer].is_spare = is_spare;
  if (!is_spare && core.layout.initialised > 0) forbid_mixed_styles(core, buffer);
  return buffer;
}

/// Notes that the kernel takes a tensor from `buffer`. Pools may overlap, so this reports the use
/// if another pool has used the same bytes and has not been reset since.
void use_pool_of(Core& core, int buffer) {
  Layout& layout = core.layout;
  const Buffer& own = layout.buffers[buffer];
  if (own.pool == kUnbound) return;
  for (const Pool& other : layout.pools) {
    const auto overlaps = [&](int used) {
      return !is_empty(common(layout.buffers[used].range, own.range));
    };
    if (&other == &layout.pools[own.pool] || std::ranges::none_of(other.used_buffers, overlaps))
      continue;
    core.error(Rule::PoolReset, "{} uses memory of another pool, which has not been Reset",
               core.call.name)
        .at(other.declared, "that pool is declared here");
  }
  layout.pools[own.pool].used_buffers.insert(buffer);
}

int append_buffer(Core& core, Pool* pool, Position position, std::int64_t bytes) {
  const int most = pool != nullptr ? pool->most_buffers : kMostBuffers;
  if ((pool != nullptr ? count(pool->buffers) + 1 : ++core.layout.initialised) > most)
    core.error(pool != nullptr ? Rule::PoolFits : Rule::BuffersFit,
               "InitBuffer makes more than {} buffers", most);
  const int buffer =
      add_buffer(core, position, take_memory(core, pool, memory_at(position), bytes));
  if (pool != nullptr) {
    pool->buffers.push_back(buffer);
    core.layout.buffers[buffer].pool = static_cast<int>(pool - core.layout.pools.data());
  }
  forbid_mixed_styles(core, buffer);
  return buffer;
}

/// Reports a finding and returns null if the queue has no buffers.
Queue* find_queue(Core& core, int queue) {
  Layout& layout = core.layout;
  if (queue >= layout.first_live_queue && queue < count(layout.queues))
    return &layout.queues[queue];
  core.error(
      Rule::Bound, "{} is called on a queue that {}", core.call.name,
      queue == kUnbound ? "has had no InitBuffer" : "lost its buffers when its TPipe was reset");
  if (core.checker) core.checker->garbage.give_up();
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

void retire_buffers(Core& core) {
  Layout& layout = core.layout;
  for (int i = layout.first_live_buffer; i < count(layout.buffers); ++i) {
    Buffer& buffer = layout.buffers[i];
    if (buffer.queue == kUnbound) continue;
    if (buffer.state != State::Free && !layout.queues[buffer.queue].reclaimed) {
      core.call.site = buffer.changed;
      core.warn(Rule::Leak, "this tensor is never {}",
                buffer.state == State::Enqueued ? "dequeued" : "freed")
          .about(i);
    }
    buffer.state = State::Allocated;
  }
  layout.first_live_buffer = count(layout.buffers);
  layout.first_live_queue = count(layout.queues);
  for (Pool& pool : layout.pools) pool.used_buffers.clear();
  std::erase_if(layout.pointed_to, [&](int buffer) {
    return !layout.buffers[buffer].is_static && !layout.buffers[buffer].is_spare;
  });
  layout.used = {};
  layout.initialised = 0;
  core.events.ids = {};
  core.clocks.drain();
}

void open_pipe(void* owner, Site site) {
  // A global TPipe, constructed before the launch. Each core holds its own state anyway.
  if (Core::running() == nullptr) return;
  Core& core = Core::begin_call({"TPipe", site});
  Layout& layout = core.layout;
  if (layout.pipe != nullptr && layout.pipe != owner) {
    core.error(Rule::OnePipe, "a second TPipe is made while the first is live")
        .at(layout.pipe_declared, "the first is here");
    return;  // Both allocate from the same layout, so their buffers do not overlap.
  }
  layout.pipe = owner;
  layout.pipe_declared = site;
}

void reset_pipe(const void* owner) {
  Core& core = Core::begin_call(Core::current().call);
  if (core.layout.pipe == owner) retire_buffers(core);
}

void close_pipe(const void* owner) {
  if (Core::running() == nullptr) return;
  reset_pipe(owner);
  Layout& layout = Core::current().layout;
  if (layout.pipe == owner) layout.pipe = nullptr;
}

void* live_pipe() { return Core::current().layout.pipe; }

int make_buffer(int pool, Position position, std::int64_t bytes, Site site) {
  Core& core = Core::begin_call({"InitBuffer", site});
  return append_buffer(core, find_pool(core, pool), position, bytes);
}

int make_queue(int pool, QueueShape shape, std::int64_t buffers, std::int64_t bytes, Site site) {
  Core& core = Core::begin_call({"InitBuffer", site});
  const bool lies_at_target =
      shape.from == Position::Global || memory_at(shape.to) != Memory::Unified;
  const int id = count(core.layout.queues);
  Queue& queue = core.layout.queues.emplace_back(Queue{shape, site});
  for (std::int64_t i = 0; i < buffers; ++i) {
    queue.buffers.push_back(
        append_buffer(core, find_pool(core, pool), lies_at_target ? shape.to : shape.from, bytes));
    core.layout.buffers.back().queue = id;
    core.layout.buffers.back().state = State::Free;
  }
  return id;
}

int make_pool(int pool, std::int64_t bytes, int most_buffers, const int* over, Site site) {
  Core& core = Core::begin_call({"InitBufPool", site});
  Range range;
  if (const Pool* const under = over != nullptr ? find_pool(core, *over) : nullptr) {
    range = {under->range.first, under->range.first + round_up(bytes, kBlockBytes)};
    if (range.last > under->range.last) {
      core.error(Rule::PoolFits, "a pool of {} bytes is laid over one of {}", bytes,
                 under->range.last - under->range.first)
          .at(under->declared, "that pool is declared here");
    }
  } else {
    range = take_memory(core, find_pool(core, pool), Memory::Unified, bytes);
  }
  if (!core.is_cube) claim_memory(core, Memory::Unified, range);
  core.layout.pools.push_back({range, most_buffers, site});
  return count(core.layout.pools) - 1;
}

void reset_pool(int id, Site site) {
  Core& core = Core::begin_call({"Reset", site});
  Pool* const pool = find_pool(core, id);
  if (pool == nullptr) return;
  for (const int index : std::exchange(pool->used_buffers, {})) {
    const Buffer& buffer = core.layout.buffers[index];
    if (buffer.queue != kUnbound && buffer.state != State::Free) {
      core.error(Rule::PoolReset, "Reset finds a tensor of the pool that has not been freed")
          .at(buffer.changed, "it was last used here");
    }
  }
  for (const int buffer : std::exchange(pool->buffers, {}))
    await_free(core, core.layout.buffers[buffer]);
  pool->used = 0;
  core.clocks.drain();
}

LocalView spare_memory(Position position, Site site) {
  Core& core = Core::current();
  const Range whole = range_of(memory_at(position), core.device.options.chip);
  const std::int64_t size = whole.last - whole.first;
  const std::int64_t first = std::min(core.layout.used_of(memory_at(position)), size);
  return borrow_memory(position, first, size - first, site);
}

LocalView borrow_memory(Position position, std::int64_t address, std::int64_t bytes, Site site) {
  Core& core = Core::begin_scalar_call({"PopStackBuffer", site});
  return view_of(core, buffer_at(core, position, address, bytes, true));
}

LocalView place_buffer(Position position, std::int64_t address, std::int64_t bytes, Site site) {
  Core& core = Core::begin_scalar_call({"LocalTensor", site});
  return view_of(core, buffer_at(core, position, address, bytes, false));
}

LocalView whole_buffer(int buffer, const Call& call) {
  Core& core = Core::begin_scalar_call(call);
  if (buffer >= core.layout.first_live_buffer && buffer < count(core.layout.buffers)) {
    use_pool_of(core, buffer);
    return view_of(core, buffer);
  }
  core.error(
      Rule::Bound, "{} is called on a TBuf that {}", call.name,
      buffer == kUnbound ? "has had no InitBuffer" : "lost its buffer when its TPipe was reset");
  return {0, 0, kReported};
}

Position position_of(const LocalView& tensor) {
  return tensor.buffer < 0 ? Position::VecCalc
                           : Core::current().layout.buffers.at(tensor.buffer).position;
}

std::int32_t& user_tag(const LocalView& tensor) {
  return Core::current().layout.buffers[std::max(tensor.buffer, 0)].tag;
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
