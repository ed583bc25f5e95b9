// Explicit flags and barriers, between pipes and between cores.
#include "chip/instructions/instruction.h"
#include "chip/machine/flag_counters.h"

namespace tilewright::npu {
namespace {

/// The device's compiler reserves the ids from here up, for the synchronisation that it inserts.
constexpr int kFirstReservedId = 6;
/// SyncAll and the Matmul API use the cross-core flags from this id up.
constexpr int kFirstTakenFlag = 11;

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

/// Flags for a pipe that the core lacks do nothing.
bool is_skipped(const Core& core, Route route) {
  return core.is_cube ? route.from == Pipe::V || route.to == Pipe::V
                      : is_cubes_own(route.from) || is_cubes_own(route.to);
}

/// Cores can wait for each other only if they all run at once.
void require_room_for(Core& core, int cores) {
  const tiling::Chip& chip = core.device.options.chip;
  const Topology& topology = core.device.topology;
  if (topology.has_cubes && topology.groups > chip.cube_cores) {
    core.error(Rule::GroupsFit, "{} waits for {} mixed blocks, and the {} runs only {} at once",
               core.call.name, topology.groups, chip.name, chip.cube_cores);
  } else if (!topology.has_cubes && cores > chip.vector_cores) {
    core.error(Rule::Barrier, "{} waits for {} blocks, and the {} runs only {} at once",
               core.call.name, cores, chip.name, chip.vector_cores);
  }
}

void wait_at_barrier(Core& core, int cores) {
  require_room_for(core, cores);
  core.publish(core.clocks.drain());
  core.wait({Pause::Reason::Barrier, cores});
}

/// Reports synchronisation among cores in a kernel whose stated type is AIV_ONLY or AIC_ONLY. A
/// kernel that states no type passes, because the device's build deduces one from its calls.
void require_meeting_type(Core& core) {
  if (!core.stated_type || core.stated_type->type > KernelType::CubeOnly) return;
  // The restriction is published for the 910B. Kernels for the 950 break it, so it may well not
  // hold there.
  const Level level = core.device.options.chip.is_register_based() ? Level::Warning : Level::Error;
  core.report(Rule::KernelType, level,
              [&] {
                return text("{} is called in a kernel of type {}_ONLY, whose cores {} meet",
                            core.call.name, core.is_cube ? "AIC" : "AIV",
                            level == Level::Error ? "cannot" : "may not be able to");
              })
      .at(core.stated_type->site, "the type is stated here");
}

/// Cuts an id to the bits that the device keeps.
int fit_flag_id(Core& core, int mode, std::int64_t id) {
  const int ids = mode == 4 && core.is_cube ? 32 : 16;
  if (id < 0 || id >= ids) {
    core.error(Rule::CrossCoreId, "{}'s id is {}, outside 0 to {}", core.call.name, id, ids - 1);
  }
  return static_cast<int>(id & (ids - 1));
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
  if (is_skipped(core, route)) return;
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
  if (is_skipped(core, route)) return;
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
  if (is_skipped(core, {pipe, pipe})) return;
  if (pipe != Pipe::All) return core.clocks.order({pipe, pipe});
  core.clocks.drain();
  ++core.usage.full_barriers;
}

void sync_all(bool with_cubes, Site site) {
  Core& core = Core::begin_call({"SyncAll", site});
  const Topology& topology = core.device.topology;
  if (core.is_cube && !with_cubes) return;
  require_meeting_type(core);
  if (with_cubes && core.stated_type && core.stated_type->type == KernelType::VectorsThatMeet) {
    core.error(Rule::AllCoresMeet, "SyncAll<false> waits for cube cores, and the kernel has none")
        .at(core.stated_type->site, "the type is stated here");
  }
  if (with_cubes && core.cube.service) {
    core.error(Rule::AllCoresMeet, "SyncAll<false> waits for cube cores, which are serving Matmul")
        .at(core.cube.service->site, "they serve from here on");
    with_cubes = false;
  }
  wait_at_barrier(core, with_cubes ? topology.cores() : topology.vectors());
}

void sync_through_memory(const GlobalView& flags, const LocalView& scratch, int cores, Site site) {
  Instruction instruction({"SyncAll", site}, Pipe::S);
  Core& core = instruction.core;
  if (core.is_cube) return;
  if (cores <= 0) cores = core.device.topology.vectors();
  const std::int64_t bytes = std::int64_t{kBlockBytes} * cores;
  if (instruction.check_operand(scratch, "local tensor"))
    instruction.require_scratch(&scratch, bytes);
  const GlobalPiece slot =
      instruction.access_global(flags, std::int64_t{kBlockBytes} * core.index, kBlockBytes, true);
  wait_at_barrier(core, cores);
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
  if (core.is_cube) return;
  core.publish(core.clocks.drain());
  core.signals.emplace_back(signal_name(flags, block, event), core.epoch_clock());
  core.epochs.push_back(core.epochs.back());
}

void await_core(const GlobalView& flags, int block, int event, Site site) {
  Core& core = Core::begin_call({"IBWait", site});
  if (core.is_cube) return;
  core.clocks.drain();
  core.wait({Pause::Reason::Signal, 0, signal_name(flags, block, event)});
}

void set_cross_core_flag(int mode, Pipe pipe, std::int64_t given_id, Site site) {
  Core& core = Core::begin_call({"CrossCoreSetFlag", site});
  const tiling::Chip& chip = core.device.options.chip;
  const int id = fit_flag_id(core, mode, given_id);
  if (mode > 2 && (mode != 4 || !chip.is_register_based())) {
    core.error(Rule::KernelType, "the {} has no cross-core flags of mode {}", chip.name, mode);
    return;
  }
  if (mode != 0 && !core.need_other_kind(true)) {
    core.error(Rule::KernelType, "a flag of mode {} needs a kernel of a mixed type", mode);
    return;
  }
  require_meeting_type(core);
  if (mode == 0) require_room_for(core, core.device.topology.vectors());
  if (pipe == Pipe::All || (pipe == Pipe::S && mode != 4)) {
    core.error(Rule::CrossCoreId, "a flag of mode {} cannot be set on PIPE_{}", mode,
               name_of(pipe));
  } else {
    core.publish(core.clocks.completion(is_skipped(core, {pipe, pipe}) ? Pipe::S : pipe));
  }
  if (id % 16 >= kFirstTakenFlag || (core.cube.service && id < 2 * count(core.cube.matmuls)))
    core.warn(Rule::CrossCoreId, "id {} is one that SyncAll or the Matmul API uses", id);
  core.flags.push_back({mode, id, site, core.epoch_clock()});
  core.epochs.push_back(core.epochs.back());
}

void wait_cross_core_flag(int mode, std::int64_t id, Site site) {
  Core& core = Core::begin_call({"CrossCoreWaitFlag", site});
  if (mode != 0) core.need_other_kind(true);
  if (!core.device.options.chip.is_register_based()) mode = 0;  // The 910B ignores it.
  core.wait(
      {.reason = Pause::Reason::Flag, .counter = counter_for(mode, fit_flag_id(core, mode, id))});
}

}  // namespace tilewright::npu
