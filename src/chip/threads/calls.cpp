// The functions of tilewright/npu/threads.h.
#include <cstring>

#include "chip/machine/core.h"
#include "chip/threads/thread_block.h"

namespace tilewright::npu {
namespace {

/// The local memory that a kernel with threads may use. The device takes the rest as their cache.
constexpr std::int64_t kMostLocalBytesWithThreads = 216 << 10;
constexpr const char* kThreadFunction = "a SIMT function";

std::int64_t along(const Extent& extent, int axis) {
  return axis == 0 ? extent.x : axis == 1 ? extent.y : extent.z;
}

std::int64_t coordinate(std::int64_t index, const Extent& extent, int axis) {
  return (axis == 0   ? index
          : axis == 1 ? index / extent.x
                      : index / extent.x / extent.y) %
         along(extent, axis);
}

bool is_in_a_thread() { return Core::running() != nullptr && Core::running()->threads != nullptr; }

}  // namespace

void run_threads(const Call& call, Extent threads, const std::function<void()>& body,
                 std::span<const char> arguments) {
  Core& core = Core::begin_call(call);
  if (core.vector_function.is_running()) core.stop();
  if (core.is_cube) return core.skip_foreign_call();
  if (!core.device.options.chip.is_register_based()) {
    core.error(Rule::RegisterCall, "the {} has no SIMT threads", core.device.options.chip.name);
    core.stop();
  }
  const auto fits = [](std::int64_t count) { return count >= 1 && count <= kMostThreads; };
  if (!fits(threads.x) || !fits(threads.y) || !fits(threads.z) ||
      !fits(threads.x * threads.y * threads.z)) {
    core.error(Rule::ThreadCount, "{} asks for {} by {} by {} threads, and a block has 1 to {}",
               call.name, threads.x, threads.y, threads.z, kMostThreads);
    core.forgive_garbage();
    return;
  }
  {
    const std::scoped_lock lock(core.device.atomics);
    core.device.has_threads = true;
  }
  core.first_threads = core.first_threads.value_or(call);
  auto& block = core.resources->thread_block;
  if (!block) block = std::make_shared<ThreadBlock>();
  block->run(core, call, threads, body, arguments);
  if (!core.is_watched) {
    core.warn(Rule::Unmodelled,
              "these threads' loads and stores are not checked, as their source was built without "
              "`tilewright cc`, or with a sanitiser");
  }
}

void run_threads(const Call& call, Extent threads, void (*body)(void*), void* arguments,
                 std::size_t bytes) {
  run_threads(call, threads, [=] { body(arguments); },
              {static_cast<const char*>(arguments), bytes});
}

void check_room_for_threads(Core& core) {
  const Layout& layout = core.layout;
  std::int64_t used = 0;
  for (int i = kInternalBuffer + 1; i < count(layout.buffers); ++i) {
    const Buffer& buffer = layout.buffers[i];
    if (buffer.memory == Memory::Unified && !buffer.is_spare)
      used = std::max(used, buffer.range.last);
  }
  const std::int64_t declared = core.device.options.thread_setup.local_bytes;
  core.call = *core.first_threads;
  if (const std::int64_t all = std::max(used, declared) + layout.array_bytes;
      all > kMostLocalBytesWithThreads) {
    core.error(Rule::ThreadsLocalMemory,
               "the kernel {} {} bytes of local memory, and one with threads can have {}",
               declared > used ? "asks for" : "takes", all, kMostLocalBytesWithThreads);
  } else if (declared > 0 && used > declared) {
    core.error(Rule::ThreadsLocalMemory,
               "the kernel takes {} bytes of local memory, and its launch asks for {}", used,
               declared);
  }
}

std::uint32_t read_built_in(BuiltIn which, int axis, Site site) {
  if (which == BuiltIn::BlockIndex || which == BuiltIn::BlockCount) {
    const ThreadSetup& setup = Core::current().device.options.thread_setup;
    const Extent grid = setup.entry_has_threads ? setup.grid : Extent{block_count()};
    if (which == BuiltIn::BlockCount) return along(grid, axis);
    return setup.entry_has_threads ? coordinate(block_index(), grid, axis)
           : axis == 0             ? block_index()
                                   : 0;
  }
  if (site.line == 0) site = Core::current().call.site;
  const ThreadBlock& block = ThreadBlock::for_call(
      {which == BuiltIn::ThreadCount ? "the thread count" : "the thread index", site});
  if (which == BuiltIn::Lane) return block.running_index() % kWarpSize;
  return which == BuiltIn::ThreadCount ? along(block.extent, axis)
                                       : coordinate(block.running_index(), block.extent, axis);
}

void enter_scope(Progress& scope, Site site, std::int64_t most_threads) {
  scope = {};
  if (most_threads < 0 && !is_in_a_thread()) return;
  ThreadBlock& block = ThreadBlock::for_call({kThreadFunction, site});
  scope = {block.running().progress, site, 0, 0};
  block.running().progress = &scope;
  if (most_threads <= 0 || block.running_index() != 0) return;
  Core& core = Core::begin_scalar_call(block.launch);
  if (block.size() > most_threads || most_threads > kMostThreads) {
    core.error(Rule::ThreadCount, "{} asks for {} threads, of a function whose bound is {}",
               block.launch.name, block.size(), most_threads)
        .at(site, "the function is here");
  }
}

void leave_scope(const Progress& scope) {
  if (is_in_a_thread()) Core::current().threads->running().progress = scope.outer;
}

void reach_statement(Progress& scope, int statement, int line) {
  scope.statement = statement;
  scope.site.line = line;
}

void start_lap(Progress& scope) { ++scope.lap; }

void wait_for_threads(const Call& call) {
  ThreadBlock::for_call(call).wait(Thread::State::AtBarrier, call);
}

std::uint64_t call_with_warp(const Call& call, WarpOp op, Type type, std::uint64_t value,
                             std::int64_t lane, std::int64_t width) {
  ThreadBlock& block = ThreadBlock::for_call(call);
  Thread::WarpCall& own = block.running().warp_call = {op, type, value, lane, width};
  block.wait(Thread::State::AtWarpCall, call);
  return own.value;
}

void require_aligned(const Call& call, const void* address, int alignment) {
  const auto excess = reinterpret_cast<std::uintptr_t>(address) & (alignment - 1U);
  if (excess == 0) return;
  Core& core = Core::begin_scalar_call(call);
  core.error(Rule::ThreadAccess, "{} is {} bytes past the {}-byte boundary that its type needs",
             call.name, excess, alignment);
  core.stop();  // The host's own instruction might fault too.
}

void load_uncached(const Call& call, void* to, const void* from, int bytes) {
  ThreadBlock& block = ThreadBlock::for_call(call);
  require_aligned(call, from, bytes & -bytes);
  block.note_access({static_cast<const char*>(from), bytes, ThreadAccess::UncachedLoad}, &call);
  std::memcpy(to, from, bytes);
}

void drop_thread_cache(const void* address) {
  constexpr std::int64_t kLineBytes = 128;
  Core& core = Core::current();
  if (!core.checker) return;
  if (address == nullptr) return core.checker->access_log.drop(Cache::OfThreads, {0, INT64_MAX});
  if (const auto allocation = core.device.allocation_for(static_cast<const char*>(address))) {
    const std::int64_t offset =
        static_cast<const char*>(address) - core.device.launch.allocations[*allocation].data;
    const std::int64_t line = address_in(*allocation, offset & -kLineBytes);
    core.checker->access_log.drop(Cache::OfThreads, {line, line + kLineBytes});
  }
}

void use_unreliable_result(const Call& call) {
  Core::begin_scalar_call(call).warn(
      Rule::ThreadAtomic, "the value that {} returns for a 16-bit float is used", call.name);
}

Space space_of(const volatile void* address) {
  return ThreadBlock::for_call({"a test of an address's space", Core::current().call.site})
      .space_of(const_cast<const char*>(static_cast<const volatile char*>(address)));
}

std::uint32_t granted_local_bytes() {
  const std::int64_t declared = Core::current().device.options.thread_setup.local_bytes;
  return declared > 0 ? declared : kMostLocalBytesWithThreads;
}

void* local_array(std::size_t bytes, const char* name, const void* key, Site site) {
  Core& core = Core::begin_scalar_call({"a __ubuf__ array", site});
  Layout& layout = core.layout;
  const auto [known, is_new] = layout.arrays.try_emplace(bytes == 0 ? nullptr : key, 0);
  if (!is_new) return core.memory + known->second;
  // The device puts fixed arrays first. The model meets them only as the kernel runs, so it puts
  // them at the top, where they are clear of any buffers that fit. The room that the device keeps
  // there for the threads' cache goes to a gap after each, so that an overrun hits no other.
  constexpr std::int64_t kGapBytes = 512;
  constexpr std::int64_t kMostGaps = 60;
  Range range{0, granted_local_bytes()};
  if (bytes > 0) {
    layout.array_bytes += round_up(static_cast<std::int64_t>(bytes), kBlockBytes);
    const std::int64_t gaps = kGapBytes * std::min<std::int64_t>(count(layout.arrays), kMostGaps);
    range = {core.device.options.chip.local_bytes - layout.array_bytes - gaps, 0};
    range.last = range.first + static_cast<std::int64_t>(bytes);
  }
  if (range.first < 0 || range.last > core.device.options.chip.local_bytes) {
    core.error(Rule::BuffersFit, "the array {} does not fit in local memory", name);
    core.stop();
  }
  core.initialise_memory(range.last);
  core.usage.local_bytes =
      std::max(core.usage.local_bytes, bytes > 0 ? layout.array_bytes : range.last);
  Buffer& buffer = layout.buffers.emplace_back(Buffer{range, Position::VecCalc, site});
  buffer.is_spare = true;
  buffer.exposed = !core.is_watched;
  layout.pointed_to.push_back(count(layout.buffers) - 1);
  return core.memory + (known->second = range.first);
}

}  // namespace tilewright::npu
