#include "chip/machine/core.h"

#include <dlfcn.h>

#include <csignal>
#include <cstring>

#include "chip/threads/thread_block.h"
#include "runtime/host.h"

namespace tilewright::npu {
namespace {

thread_local Core* running_core = nullptr;

/// Keeps the resources of finished cores for reuse, because fresh memory costs a page fault for
/// each page that a core touches.
class ResourcePool {
 public:
  std::unique_ptr<CoreResources> take() {
    const std::scoped_lock lock(mutex_);
    if (spare_.empty()) return std::make_unique<CoreResources>();
    auto resources = std::move(spare_.back());
    spare_.pop_back();
    return resources;
  }
  void give_back(std::unique_ptr<CoreResources> resources) {
    const std::scoped_lock lock(mutex_);
    if (spare_.size() < kMostSpare) spare_.push_back(std::move(resources));
  }

 private:
  static constexpr size_t kMostSpare = 64;
  std::mutex mutex_;
  std::vector<std::unique_ptr<CoreResources>> spare_;
};

ResourcePool& resource_pool() {
  static ResourcePool only;
  return only;
}

const void* library_of(const void* code) {
  Dl_info found{};
  dladdr(code, &found);
  return found.dli_fbase;
}

}  // namespace

const Loops& loops() {
#ifdef __x86_64__
  static const bool has_avx2 = runtime::detect_host().platform.vector_bytes >= 32;
  if (has_avx2) return kAvx2Loops;
#endif
  return kBaselineLoops;
}

Notes& Notes::at(Site site, const char* message) {
  if (finding_ != nullptr) finding_->notes.push_back({location_of(site), message});
  return *this;
}

Notes& Notes::about(int buffer) {
  if (finding_ != nullptr && buffer != kUnbound)
    finding_->notes.push_back(core_.buffer_note(buffer));
  return *this;
}

Notes& Notes::about_allocation(int allocation) {
  if (finding_ != nullptr) core_.device.add_allocation_note(*finding_, allocation);
  return *this;
}

Core::Core(Device& shared, int block)
    : device(shared),
      index(block),
      is_cube(shared.topology.is_cube(block)),
      resources(resource_pool().take()),
      memory(resources->memory.data()),
      call{"", {shared.launch.where.file.c_str(), shared.launch.where.line}},
      epochs{std::make_shared<EpochClock>()} {
  usage.is_cube = is_cube;
  if (device.options.checking != Checking::Off) {
    checker.emplace(*this, reinterpret_cast<Mark*>(resources->marks.data()), call);
  }
  resources->fiber.start([this] { run_block(); }, [this](const void* at) { watch(at); });
}

Core::~Core() { resource_pool().give_back(std::move(resources)); }

Core* Core::running() { return running_core; }

Core& Core::current() {
  if (running_core == nullptr) {
    throw UserError(
        "the kernel API was used outside a launch; start a kernel with <<<>>> or ICPU_RUN_KF");
  }
  return *running_core;
}

Core& Core::begin_call(const Call& call) {
  Core& core = begin_scalar_call(call);
  if (core.vector_function.is_running()) core.vector_function.interrupt();
  if (core.threads != nullptr) {
    core.error(Rule::RightFunction, "{} is called by a thread", call.name);
    core.stop();
  }
  return core;
}

Core& Core::begin_scalar_call(const Call& call) { return current().begin(call); }

void Core::run() {
  running_core = this;
  const int signal = resources->fiber.resume();
  running_core = nullptr;
  // A kernel that was built with our flags has already reported the very line.
  if (resources->fiber.has_divided_by_zero() && !has_reported_division) {
    error(Rule::Domain, "the kernel divided an integer by zero, somewhere after this line");
  }
  if (signal == 0) return;
  pause = {Pause::Reason::Stopped};
  if (resources->fiber.has_overflowed()) {
    error(Rule::Unmodelled, "the kernel overflowed its stack, somewhere after this line");
  } else {
    error(Rule::WriteInsideAllocation,
          "the kernel used a pointer that leads out of its memory, somewhere after this line");
  }
}

void Core::watch(const void* instruction) {
  if (++device.idle_ticks * Fiber::kTick >= device.options.patience) device.is_overdue = true;
  // Pause or stop only a core that made no API call during the last tick, and only inside the
  // kernel's own library. Other code may hold a lock or a thread-local address.
  if (has_called_.exchange(false) || library_of(instruction) != library_of(device.launch.code))
    return;
  if (device.is_overdue) stop_overdue();
  // The kernel may be spinning on a raw pointer, waiting for another core to write.
  wait({Pause::Reason::Polling});
}

void Core::stop_overdue() {
  error(Rule::Barrier,
        "no block has ended for {} s (TILEWRIGHT_HANG_TIMEOUT), and this one is at or after this "
        "line",
        device.options.patience.count());
  stop();
}

void Core::run_guarded(const std::function<void()>& code) {
  try {
    return code();
  } catch (const std::exception& failure) {
    error(Rule::Unmodelled, "the kernel ended with an exception: {}", failure.what());
  }
  stop();
}

void Core::run_block() {
  run_guarded([this] {
    if (const ThreadSetup& setup = device.options.thread_setup; setup.entry_has_threads) {
      run_threads({"the launch", call.site}, setup.threads, device.launch.body, {});
    } else {
      device.launch.body();
    }
    device.idle_ticks = 0;
    check_exit();
  });
  pause = {Pause::Reason::Ended};
}

void Core::check_exit() {
  begin_call(call);
  if (checker) checker->garbage.end_instruction();
  retire_buffers(*this);
  retire_cube_work(*this);
  deliveries.finish();
  if (first_threads) check_room_for_threads(*this);
  for (const PipeMutex& mutex : events.mutexes) {
    if (!mutex.is_locked) continue;
    call.site = mutex.site;
    error(Rule::Mutex, "this mutex is still locked when the kernel ends");
  }
  for (const auto& mode : settings.copy_loops) {
    if (!mode) continue;
    call.site = mode->second;
    warn(Rule::LoopModeEnds, "loop mode is still in force when the kernel ends");
  }
  for (const Event& event : events.raised) {
    call.site = event.site;
    error(Rule::SetHasWait, "the flag {}_{} with id {} is still up when the kernel ends",
          name_of(event.route.from), name_of(event.route.to), event.id);
  }
  if (settings.atomic) {
    call = settings.atomic->call;
    warn(Rule::AtomicMode, "{} is still in force when the kernel ends", call.name);
  }
  if (const auto site = settings.counter_mode ? settings.counter_mode : settings.custom_mask) {
    call.site = *site;
    warn(Rule::MaskMode, "{} is still in force when the kernel ends",
         settings.counter_mode ? "counter mode" : "this mask");
  }
  if (key_test && !key_matched && !is_cube) {
    call.site = *key_test;
    // A kernel that stored results without matching the key has probably used a bare `else` on
    // purpose, so that is only a warning.
    report(Rule::Launch, usage.operations(Pipe::Mte3) == 0 ? Level::Error : Level::Warning, [&] {
      return text("no TILING_KEY_IS matches the launch's key, {}", device.launch.tiling_key);
    });
  }
}

void Core::wait(const Pause& why) {
  pause = why;
  resources->fiber.pause();
  if (why.reason != Pause::Reason::Polling) deliveries.receive();
}

void Core::stop() {
  wait({Pause::Reason::Stopped});
  internal_error("a core that had stopped was resumed");
}

Outcome Core::take_outcome() {
  Outcome outcome{std::move(findings),    std::move(usage), {}, {}, {}, {}, {}, {},
                  std::move(cube.service)};
  if (checker) {
    checker->access_log.finish();
    outcome.accesses = std::move(checker->access_log.accesses);
    outcome.scatters = std::move(checker->access_log.scatters);
    outcome.journal = std::move(checker->garbage.journal);
    outcome.trace = std::move(checker->trace);
    outcome.trace.epochs = epochs;
    outcome.calls = checker->calls.all();
    outcome.epochs = std::move(epochs);
  }
  return outcome;
}

EpochClock Core::epoch_clock() const {
  EpochClock known = *epochs.back();
  known.resize(std::max(count(known), index + 1));
  known[index] = count(epochs);
  return known;
}

void Core::publish(const Clock& finished) {
  deliveries.publish(finished);
  if (!checker) return;
  checker->access_log.delay_unfinished(finished);
  checker->trace.publish(epoch(), finished, clocks.latest(Pipe::S));
}

void Core::restart_as(const StatedType& type) {
  if (device.topology_for(type.type) == device.topology) return;
  if (std::ranges::any_of(usage.global, [](const auto& one) { return one.second.written; })) {
    error(Rule::Unmodelled,
          "the model needs a kernel's type before its first store; state it on the first line");
    return;
  }
  {
    const std::scoped_lock lock(device.atomics);
    // Cores can differ in what they deduce, and a mixed type serves them all.
    if (!device.restart_with || !type.is_deduced || type.type == KernelType::MixedWithTwoVectors)
      device.restart_with = type;
  }
  stop();
}

bool Core::need_other_kind(bool needs_own_kind_too) {
  if (device.topology.has_cubes && device.topology.vectors_in_group > 0) return true;
  if (device.options.chip.architecture < 2201) refuse("the 310P's cube unit", call.site);
  if (stated_type || (device.stated_type && !device.stated_type->is_deduced)) return false;
  const bool is_mixed = is_cube || needs_own_kind_too || usage.local_bytes > 0;
  restart_as(
      {is_mixed ? KernelType::MixedWithTwoVectors : KernelType::CubeOnly, false, call.site, true});
  return false;
}

void Core::skip_foreign_call() {
  const char* const own = is_cube ? "cube" : "vector";
  if (need_other_kind(false)) {
    warn(Rule::RightKindOfCore, "{} is skipped on a {} core", call.name, own);
  } else if (stated_type) {
    error(Rule::KernelType, "{} is skipped, since the kernel's type has only {} cores", call.name,
          own)
        .at(stated_type->site, "the type is stated here");
  }
}

void Core::initialise_memory(std::int64_t end) {
  if (end <= initialised_bytes) return;
  // Zero the memory, which is reused, so that a run does not depend on earlier runs.
  std::memset(memory + initialised_bytes, 0, end - initialised_bytes);
  if (checker) checker->garbage.mark_unwritten({initialised_bytes, end});
  initialised_bytes = end;
}

int Core::buffer_for(Range range) {
  // The best is one that holds all the bytes, and else the nearest that starts before them.
  int best = kUnbound;
  for (size_t place = layout.pointed_to.size(); place-- > 0;) {
    const int buffer = layout.pointed_to[place];
    const Range own = layout.buffers[buffer].range;
    if (own.first > range.first) continue;
    if (range.last <= own.last) return buffer;
    if (best == kUnbound || own.last > layout.buffers[best].range.last) best = buffer;
  }
  if (best != kUnbound) return best;
  if (!layout.pointed_to.empty()) {
    return std::ranges::min(layout.pointed_to, {},
                            [this](int buffer) { return layout.buffers[buffer].range.first; });
  }
  // The kernel works with plain addresses, so all of local memory is one buffer.
  layout.buffers.push_back(
      {range_of(Memory::Unified, device.options.chip), Position::VecCalc, call.site});
  layout.buffers.back().is_spare = true;
  initialise_memory(layout.buffers.back().range.last);
  return layout.pointed_to.emplace_back(count(layout.buffers) - 1);
}

Finding Core::make_finding(Rule rule, Level level, std::string message) const {
  return {rule, level, location_of(call.site), std::move(message), {}, {index}};
}

Note Core::buffer_note(int buffer) const {
  return {location_of(layout.buffers[buffer].declared),
          text("this is {}, declared here", describe(layout, buffer))};
}

Finding Core::overrun_finding(const Piece& piece, const char* verb, Level level) const {
  const Range own = layout.buffers[piece.buffer].range;
  Finding finding = make_finding(overrun_rule(), level,
                                 text("{} {} {} of a buffer of {} bytes", call.name, verb,
                                      describe(piece.range(), own.first), own.last - own.first));
  finding.notes.push_back(buffer_note(piece.buffer));
  return finding;
}

}  // namespace tilewright::npu
