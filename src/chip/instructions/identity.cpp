// What a block knows about its launch.
#include <cstdio>
#include <cstring>

#include "chip/machine/core.h"
#include "tilewright/npu/harness.h"

namespace tilewright::npu {

void declare_kernel_type(KernelType type, bool for_key, Site site) {
  Core& core = Core::begin_call({"KERNEL_TASK_TYPE", site});
  const auto prevails = [&](const std::optional<StatedType>& earlier) {
    return !earlier || earlier->is_deduced || (for_key && !earlier->is_for_key);
  };
  if (prevails(core.stated_type)) core.stated_type = {type, for_key, site};
  if (prevails(core.device.stated_type)) core.restart_as(*core.stated_type);
}

bool is_cube_core() { return Core::running() != nullptr && Core::running()->is_cube; }

std::int64_t group_index() {
  const Core& core = Core::current();
  return core.device.topology.group_of(core.index);
}

std::int64_t block_index() { return is_cube_core() ? group_index() : Core::current().index; }
std::int64_t block_count() { return Core::current().device.launch.blocks; }

std::int64_t task_ratio() {
  return is_cube_core() ? 1 : Core::current().device.topology.vectors_in_group;
}

std::int64_t cycle_count() {
  std::int64_t instructions = 0;
  for (const Usage::Calls& some : Core::current().usage.calls) instructions += some.count;
  return instructions;
}

std::uint64_t tiling_key() { return Core::current().device.launch.tiling_key; }

bool tiling_key_is(std::uint64_t key, Site site) {
  Core& core = Core::current();
  const bool matches = key == core.device.launch.tiling_key;
  core.key_test = site;
  core.key_matched |= matches;
  return matches;
}

void read_tiling(void* to, const void* from, std::int64_t bytes, Site site) {
  Core& core = Core::begin_call({"GET_TILING_DATA", site});
  const auto* const data = static_cast<const char*>(from);
  if (data == nullptr) {
    core.error(Rule::ReadInsideAllocation,
               "the kernel reads its tiling data through a null pointer");
    core.stop();
  }
  // Tests often keep the tiling data in host memory, so a pointer outside every allocation is
  // accepted.
  std::int64_t room = bytes;
  if (const auto found = core.device.allocation_for(data)) {
    const Allocation& memory = core.device.launch.allocations[*found];
    const std::int64_t offset = data - memory.data;
    if (offset >= 0 && offset <= memory.bytes) room = std::min(bytes, memory.bytes - offset);
  }
  if (room < bytes) {
    // If fewer than 8 bytes are missing, they may be only the struct's trailing padding.
    core.report(Rule::ReadInsideAllocation,
                bytes - room < 8 && room > 0 ? Level::Warning : Level::Error, [&] {
                  return text("the tiling struct has {} bytes, and the launch gave {}", bytes,
                              room);
                });
  }
  std::memset(to, 0, bytes);
  std::memcpy(to, from, room);
}

void* user_workspace(void* workspace) {
  Device& device = Core::current().device;
  if (workspace == nullptr) return nullptr;
  device.workspace = workspace;
  if (workspace == device.launch.user_workspace) return workspace;
  return static_cast<char*>(workspace) + device.options.chip.system_workspace;
}

void set_system_workspace(void* workspace) { Core::current().device.workspace = workspace; }

void* system_workspace() {
  const Device& device = Core::current().device;
  void* const named = device.workspace;
  return named != nullptr ? named : device.launch.user_workspace;
}

void fail_assertion(const Call& call, const char* condition, bool stops) {
  const std::string message = *condition == 0 ? text("{} is reached", call.name)
                                              : text("{}({}) fails", call.name, condition);
  if (Core::running() == nullptr) {
    static_cast<void>(
        std::fprintf(stderr, "%s:%d: %s\n", call.site.file, call.site.line, message.c_str()));
    std::abort();
  }
  Core& core = Core::begin_scalar_call(call);
  core.error(Rule::Assertion, "{}", message);
  if (stops) core.stop();
}

void divided_by_zero(Site site) {
  Core* const core = Core::running();
  if (core == nullptr) return;
  const Call latest = std::exchange(core->call, {"", site});
  core->error(Rule::Domain, "the kernel divided an integer by zero");
  core->has_reported_division = true;
  core->call = latest;
}

void refuse(const char* feature, Site site) {
  Core& core = Core::begin_scalar_call({"", site});
  core.error(Rule::Unmodelled, "Tilewright does not model {}", feature);
  core.stop();
}

}  // namespace tilewright::npu
