#include "schedule/plan.h"

#include <algorithm>

#include "base/check.h"

namespace tilewright::schedule {
namespace {

constexpr int kAlignment = 64;

/// The first and last of the plan's top-level steps that touch a buffer.
struct Lifetime {
  int first = 0;
  int last = 0;
};

std::map<ir::BufferId, Lifetime> find_lifetimes(const Plan& plan) {
  std::map<ir::BufferId, Lifetime> lifetimes;
  for (int time = 0; time < count(plan.steps); ++time) {
    const auto touch = [&](ir::BufferId buffer) {
      lifetimes.try_emplace(buffer, Lifetime{time, time}).first->second.last = time;
    };
    walk({plan.steps[time]}, [&](const Step& step) {
      if (const auto* read = std::get_if<ir::Read>(&step.kind)) touch(read->buffer);
      const auto* run = std::get_if<Run>(&step.kind);
      if (run == nullptr) return;
      for (const Output& output : plan.nests[run->nest].outputs) touch(output.buffer);
      for (const Term& term : plan.nests[run->nest].terms) {
        if (term.op == ir::Op::Load) touch(term.buffer());
      }
    });
  }
  return lifetimes;
}

}  // namespace

Index Storage::address_of(const std::vector<Index>& position) const {
  Index address;
  for (size_t axis = 0; axis < position.size(); ++axis)
    address = address + position[axis] * strides[axis];
  return address;
}

void walk(const Steps& steps, const std::function<void(const Step&)>& visit) {
  for (const Step& step : steps) {
    visit(step);
    if (const auto* loop = std::get_if<Loop>(&step.kind)) walk(loop->body, visit);
    if (const auto* branch = std::get_if<Branch>(&step.kind)) {
      walk(branch->then, visit);
      walk(branch->otherwise, visit);
    }
  }
}

void assign_workspace(Plan& plan) {
  const auto lifetimes = find_lifetimes(plan);
  std::erase_if(plan.buffers, [&](const auto& entry) { return !lifetimes.contains(entry.first); });

  struct Slot {
    Index offset;
    Index bytes;
    int busy_until = 0;
  };
  std::vector<Slot> slots;
  std::multimap<int, ir::BufferId> by_birth;
  for (const auto& [buffer, lifetime] : lifetimes) {
    if (buffer >= count(plan.layout.strides)) by_birth.emplace(lifetime.first, buffer);
  }
  for (const auto& entry : by_birth) {
    Storage& storage = plan.buffers.at(entry.second);
    const Index bytes =
        ceil_div(product(storage.shape) * bytes_of(storage.dtype), kAlignment) * kAlignment;
    auto slot = std::ranges::find_if(slots, [&](const Slot& free) {
      return free.busy_until < entry.first && provably_at_most(bytes, free.bytes);
    });
    if (slot == slots.end()) {
      slot = slots.insert(slot, {plan.workspace_bytes, bytes});
      plan.workspace_bytes = plan.workspace_bytes + bytes;
    }
    slot->busy_until = lifetimes.at(entry.second).last;
    storage.workspace_offset = slot->offset;
  }
}

}  // namespace tilewright::schedule
