// Explicit flags and barriers, between pipes and between cores.
#include "chip/instructions/instruction.h"

namespace tilewright::npu {
namespace {

/// The device's compiler reserves the ids from here up, for the synchronisation that it inserts.
constexpr int kFirstReservedId = 6;

std::string to_text(Route route) { return text("{}_{}", name_of(route.from), name_of(route.to)); }

auto find_raised(Core& core, Route route, std::int64_t id) {
  return std::ranges::find_if(core.events.raised, [&](const Event& event) {
    return event.route.from == route.from && event.route.to == route.to && event.id == id;
  });
}

void check_id(Core& core, Route route, std::int64_t id) {
  const EventIds& ids = core.events.of(route);
  if (id < 0 || id >= kEventIds) {
    core.error(Rule::EventId, "SetFlag's id is {}, outside 0 to {}", id, kEventIds - 1);
  } else if ((ids.held_by_queues >> id & 1) != 0) {
    core.warn(Rule::EventId, "SetFlag uses id {} of {}, which a queue holds", id, to_text(route));
  } else if (id >= kFirstReservedId && (ids.handed_out >> id & 1) == 0) {
    core.warn(Rule::EventId, "SetFlag uses id {}, which is reserved", id);
  }
}

void wait_at_barrier(Core& core, int cores) {
  const tiling::Chip& chip = core.device.options.chip;
  const std::int64_t launched = core.device.launch.blocks * core.device.launch.ratio;
  if (cores == 0) cores = static_cast<int>(launched);
  if (cores > chip.vector_cores) {
    core.error(Rule::Barrier, "{} waits for {} blocks, and the {} runs only {} at once",
               core.call.name, cores, chip.name, chip.vector_cores);
  }
  core.clocks.drain();
  core.wait({Pause::Reason::Barrier, cores});
}

Pause::SignalName signal_name(const GlobalView& flags, int block, int event) {
  return {flags.base + flags.offset, block, event};
}

}  // namespace

int fetch_event(Route route, bool reserve, Site site) {
  Core& core = Core::begin_call({reserve ? "AllocEventID" : "FetchEventID", site});
  EventIds& ids = core.events.of(route);
  const int id = ids.first_free();
  if (id == kEventIds) {
    core.error(Rule::EventsLeft, "{} finds all {} {} events taken", core.call.name, kEventIds,
               to_text(route));
    return kEventIds - 1;
  }
  ids.handed_out |= 1U << id;
  if (reserve) ids.reserved |= 1U << id;
  return id;
}

void release_event(Route route, int id) {
  if (id >= 0 && id < kEventIds) Core::current().events.of(route).reserved &= ~(1U << id);
}

void set_flag(Route route, std::int64_t id, Site site) {
  Core& core = Core::begin_call({"SetFlag", site});
  if (route.from == Pipe::All || route.to == Pipe::All) refuse("flags for PIPE_ALL", site);
  check_id(core, route, id);
  const Event event{route, static_cast<int>(id), core.clocks.completion(route.from), site};
  const auto raised = find_raised(core, route, id);
  if (raised != core.events.raised.end()) {
    core.error(Rule::SetTwice, "SetFlag raises {} with id {}, which is already up", to_text(route),
               id)
        .at(raised->site, "it was raised here");
    *raised = event;
  } else {
    core.events.raised.push_back(event);
  }
}

void wait_flag(Route route, std::int64_t id, Site site) {
  Core& core = Core::begin_call({"WaitFlag", site});
  if (route.from == Pipe::All || route.to == Pipe::All) refuse("flags for PIPE_ALL", site);
  const auto raised = find_raised(core, route, id);
  if (raised == core.events.raised.end()) {
    core.error(Rule::WaitHasSet, "WaitFlag waits for {} with id {}, which is not up",
               to_text(route), id);
    return core.clocks.order(route);
  }
  core.clocks.wait(route.to, raised->clock);
  core.events.raised.erase(raised);
}

void pipe_barrier(Pipe pipe, Site site) {
  Core& core = Core::begin_call({"PipeBarrier", site});
  if (pipe == Pipe::S) core.error(Rule::EventId, "the scalar pipe takes no PipeBarrier");
  if (pipe != Pipe::All) return core.clocks.order({pipe, pipe});
  core.clocks.drain();
  ++core.usage.full_barriers;
}

void sync_all(Site site) { wait_at_barrier(Core::begin_call({"SyncAll", site}), 0); }

void sync_through_memory(const GlobalView& flags, const LocalView& scratch, int cores, Site site) {
  Instruction instruction({"SyncAll", site}, Pipe::S);
  Core& core = instruction.core;
  const std::int64_t bytes = kBlockBytes * (cores > 0 ? cores : block_count() * task_ratio());
  if (instruction.check_operand(scratch, "local tensor"))
    instruction.require_scratch(&scratch, bytes);
  const GlobalPiece slot =
      instruction.access_global(flags, std::int64_t{kBlockBytes} * core.index, kBlockBytes, true);
  wait_at_barrier(core, std::max(cores, 0));
  // The model never writes the flags, so on the first call they show whether the kernel zeroed
  // them, as the device requires.
  if (std::exchange(core.met_through_memory, true)) return;
  if (std::any_of(slot.data, slot.data + slot.bytes(), [](char byte) { return byte != 0; })) {
    core.error(Rule::Barrier, "SyncAll's flags do not start as zeros, in {}",
               core.device.describe(slot.range));
  }
}

void signal_core(const GlobalView& flags, int block, int event, Site site) {
  Core& core = Core::begin_call({"IBSet", site});
  core.clocks.drain();
  core.signals.emplace_back(signal_name(flags, block, event), core.epoch_clock());
  core.epochs.push_back(core.epochs.back());
}

void await_core(const GlobalView& flags, int block, int event, Site site) {
  Core& core = Core::begin_call({"IBWait", site});
  core.clocks.drain();
  core.wait({Pause::Reason::Signal, 0, signal_name(flags, block, event)});
}

}  // namespace tilewright::npu
