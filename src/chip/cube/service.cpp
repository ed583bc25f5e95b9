// The start and the end of the served style, in which a cube core works for two vector cores.
//
// The model has no messages. A request is carried out at once, by the vector core that makes it,
// and its accesses are booked to three pipes that the core would otherwise lack. The core follows
// those pipes only when it waits for an answer, so the checker sees the races that the device would
// have.
#include "chip/cube/service.h"

namespace tilewright::npu {
namespace {

constexpr int kMostObjects = 4;

/// Warns if the launch's workspace has no room for the area that a served Matmul uses for its
/// messages. If that area lies in an allocation, records it so that writes to it are reported.
void check_system_workspace(Core& core, const void* workspace) {
  const Device& device = core.device;
  const std::int64_t needed = device.options.chip.system_workspace;
  std::int64_t room = device.options.lacks_system_workspace ? 0 : needed;
  if (workspace != device.launch.user_workspace) {
    const auto* const first = static_cast<const char*>(workspace);
    const auto allocation = device.allocation_for(first);
    if (!allocation) return;
    const Allocation& memory = device.launch.allocations[*allocation];
    const std::int64_t start = address_in(*allocation, first - memory.data);
    room = memory.data + memory.bytes - first;
    if (room >= needed) core.cube.reserved = {start, start + needed};
  }
  if (room >= needed) return;
  core.warn(Rule::SystemWorkspace, "the system's workspace needs {} bytes, and the launch has less",
            needed);
}

}  // namespace

bool register_matmuls(int objects, bool is_direct, void* system_workspace, Site site) {
  Core& core = Core::begin_call({"REGIST_MATMUL_OBJ", site});
  if (is_direct) {
    if (!core.is_cube) core.skip_foreign_call();
    return !core.is_cube;
  }
  if (!core.need_other_kind(true) && core.stated_type) {
    core.error(Rule::KernelType, "a served Matmul needs a kernel of a mixed type")
        .at(core.stated_type->site, "the type is stated here");
  }
  if (objects > kMostObjects)
    core.warn(Rule::Registered, "{} objects are registered, and a cube core serves {}", objects,
              kMostObjects);
  if (core.layout.initialised > 0)
    core.warn(Rule::Registered, "REGIST_MATMUL_OBJ comes after InitBuffer");
  check_system_workspace(core, system_workspace);
  core.cube.service = Service{site};
  core.clocks.is_served = !core.is_cube;
  return core.is_cube;
}

void retire_cube_work(Core& core) {
  for (const MatmulObject& object : core.cube.matmuls) {
    if (object.answers.empty()) continue;
    core.call.site = object.answers.front().site;
    core.warn(Rule::CrossCoreLeftOver, "nothing waits for the answer to this request");
  }
  if (core.cube.short_floats.are_on) {
    core.call.site = core.cube.short_floats_set;
    core.warn(Rule::ShortFloatsOff, "HF32 is still on when the kernel ends");
  }
  core.cube.unit_bits.visit({0, kLocalCapacity}, [&](Range, const UnitBit& bit) {
    core.call.site = bit.site;
    if (bit.is_full) core.error(Rule::UnitFlag, "no Fixpipe with unitFlag 3 empties these sums");
  });
}

void compare_served_cores(const Device& device, std::span<const Outcome> cores,
                          Findings& findings) {
  const Topology& topology = device.topology;
  const auto report = [&](Rule rule, Level level, Site site, int core, std::string message) {
    if (device.options.reports(rule, level))
      findings.add({rule, level, location_of(site), std::move(message), {}, {core}});
  };
  for (int core = 0; core < topology.vectors() && topology.has_cubes; ++core) {
    const int group = topology.group_of(core);
    const auto& own = cores[core].service;
    const auto& server = cores[topology.cube_of(group)].service;
    if (own.has_value() != server.has_value()) {
      report(Rule::Registered, Level::Warning, (own ? own : server)->site, core,
             text("{} core {} never reaches REGIST_MATMUL_OBJ, and its group waits for it",
                  own ? "cube" : "vector", own ? group : core));
    }
    const auto& first = cores[topology.vector_of(group, 0)].service;
    if (!own || !first) continue;
    const auto& [fewer, more] =
        std::minmax(own->shared_calls, first->shared_calls,
                    [](const auto& a, const auto& b) { return a.size() < b.size(); });
    if (fewer.size() < more.size()) {
      report(Rule::SharedOperand, Level::Error, more[fewer.size()].site, core,
             text("the cores of group {} make {} and {} requests with a shared operand", group,
                  fewer.size(), more.size()));
    }
    for (size_t i = 0; i < fewer.size(); ++i) {
      if (fewer[i].matrix == nullptr || more[i].matrix == nullptr ||
          fewer[i].matrix == more[i].matrix)
        continue;
      report(Rule::SharedOperand, Level::Error, fewer[i].site, core,
             text("the cores of group {} give different matrices as their shared operand", group));
    }
  }
}

}  // namespace tilewright::npu
