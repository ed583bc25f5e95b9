#include "chip/machine/device.h"

#include <algorithm>

#include "base/check.h"

namespace tilewright::npu {

Device::Device(const Launch& launched, const Options& chosen, std::optional<StatedType> type)
    : launch(launched),
      options(chosen),
      stated_type(type),
      topology(type ? topology_for(type->type)
                    : Topology{static_cast<int>(launch.blocks), launch.ratio, launch.ratio == 0}),
      roundings(launch.allocations.size()),
      spare_bytes(kAllocatorRounding *
                  std::ranges::count(launch.allocations, nullptr, &Allocation::rounding)) {
  for (size_t i = 0, spare = 0; i < roundings.size(); ++i) {
    char* const own = launch.allocations[i].rounding;
    roundings[i].data = own != nullptr ? own : &spare_bytes[kAllocatorRounding * spare++];
  }
  for (int i = 0; i < count(launch.allocations) && options.checking != Checking::Off; ++i) {
    if (launch.allocations[i].written) continue;
    garbage.ranges.assign({address_in(i, 0), address_in(i, launch.allocations[i].bytes)}, {});
    garbage.exists = true;
  }
}

Topology Device::topology_for(KernelType type) const {
  const auto groups = static_cast<int>(launch.blocks);
  if (type == KernelType::MixedWithOneVector) return {groups, 1, true};
  if (type == KernelType::MixedWithTwoVectors) return {groups, 2, true};
  if (type == KernelType::CubeOnly || type == KernelType::CubesThatMeet) return {groups, 0, true};
  return {groups, std::max(launch.ratio, 1)};
}

std::optional<int> Device::allocation_for(const char* pointer) const {
  const auto& all = launch.allocations;
  const auto distance = [&](const Allocation& allocation) {
    const auto offset =
        static_cast<std::int64_t>(reinterpret_cast<std::uintptr_t>(pointer) -
                                  reinterpret_cast<std::uintptr_t>(allocation.data));
    return offset < 0 ? -offset : std::max<std::int64_t>(offset - allocation.bytes + 1, 0);
  };
  auto nearest = std::ranges::upper_bound(all, pointer, std::less<>(), &Allocation::data);
  if (nearest != all.begin() &&
      (nearest == all.end() || distance(nearest[-1]) <= distance(*nearest))) {
    --nearest;
  }
  if (nearest == all.end() || distance(*nearest) > std::int64_t{1} << 32U) return std::nullopt;
  return static_cast<int>(nearest - all.begin());
}

std::string Device::describe(Range range) const {
  const int allocation = allocation_at(range.first);
  return text("{} of {}", npu::describe(range, address_in(allocation, 0)),
              launch.allocations[allocation].name);
}

void Device::add_allocation_note(Finding& finding, int allocation) const {
  const Allocation& own = launch.allocations[allocation];
  if (own.made.file.empty()) return;
  finding.notes.push_back({own.made, text("its {} bytes were allocated here", own.bytes)});
}

}  // namespace tilewright::npu
