#include "chip/instructions/buffers.h"

namespace tilewright::npu {
namespace {

constexpr int kMostBuffers = 64;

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

}  // namespace

void await_event(Core& core, const Event& event) {
  core.clocks.wait(event.route.to, event.clock);
  core.events.of(event.route).held_by_queues &= ~(1U << event.id);
}

void await_free(Core& core, Buffer& buffer) {
  if (buffer.freed) await_event(core, *buffer.freed);
  buffer.freed.reset();
}

LocalView view_of(const Core& core, int buffer) {
  const Range range = core.layout.buffers[buffer].range;
  return {range.first, range.last - range.first, buffer};
}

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

int append_buffer(Core& core, int pool_id, Position position, std::int64_t bytes) {
  Pool* const pool = find_pool(core, pool_id);
  const int most = pool != nullptr ? pool->most_buffers : kMostBuffers;
  if ((pool != nullptr ? count(pool->buffers) + 1 : ++core.layout.initialised) > most)
    core.error(pool != nullptr ? Rule::PoolFits : Rule::BuffersFit,
               "InitBuffer makes more than {} buffers", most);
  const int buffer =
      add_buffer(core, position, take_memory(core, pool, memory_at(position), bytes));
  if (pool != nullptr) {
    pool->buffers.push_back(buffer);
    core.layout.buffers[buffer].pool = pool_id;
  }
  forbid_mixed_styles(core, buffer);
  return buffer;
}

void retire_buffers(Core& core) {
  Layout& layout = core.layout;
  for (int i = layout.first_live_buffer; i < count(layout.buffers); ++i) {
    Buffer& buffer = layout.buffers[i];
    if (buffer.queue == kUnbound) continue;
    if (buffer.state != Buffer::State::Free && !layout.queues[buffer.queue].reclaimed) {
      core.call.site = buffer.changed;
      core.warn(Rule::Leak, "this tensor is never {}",
                buffer.state == Buffer::State::Enqueued ? "dequeued" : "freed")
          .about(i);
    }
    buffer.state = Buffer::State::Allocated;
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
  return append_buffer(core, pool, position, bytes);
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
    if (buffer.queue != kUnbound && buffer.state != Buffer::State::Free) {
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

}  // namespace tilewright::npu
