#include "chip/machine/deliveries.h"

#include "chip/machine/core.h"

namespace tilewright::npu {
namespace {

int epochs_known(const Core& core, int other) {
  const EpochClock& known = *core.epochs.back();
  return other < count(known) ? known[other] : 0;
}

bool has_direct_paths(const Device& device) {
  return device.options.chip.is_register_based() && device.topology.has_cubes;
}

}  // namespace

void Deliveries::send(Delivery delivery) {
  delivery.sender = core_.index;
  delivery.call = core_.call;
  delivery.pipe = core_.pipe;
  delivery.number = core_.clocks.latest(core_.pipe);
  delivery.receiver_epochs = epochs_known(core_, delivery.receiver);
  unfinished_.push_back(std::move(delivery));
}

void Deliveries::publish(const Clock& finished) {
  Clock all = published_.empty() ? Clock{} : published_.rbegin()->second;
  for (int pipe = 0; pipe < kPipes; ++pipe) all[pipe] = std::max(all[pipe], finished[pipe]);
  published_[core_.epoch()] = all;
  if (!has_direct_paths(core_.device)) return;

  Mailboxes& mailboxes = core_.device.mailboxes;
  for (Delivery& delivery : std::exchange(unfinished_, {})) {
    if (finished[index_of(delivery.pipe)] < delivery.number) {
      unfinished_.emplace_back(std::move(delivery)).is_passed_over = true;
      continue;
    }
    delivery.finished_in = core_.epoch();
    const std::scoped_lock lock(mailboxes.mutex);
    mailboxes.waiting[delivery.receiver].push_back(std::move(delivery));
  }
}

Clock Deliveries::published_in(int epochs) const {
  const auto later = published_.lower_bound(epochs);
  return later == published_.begin() ? Clock{} : std::prev(later)->second;
}

void Deliveries::receive() {
  if (!has_direct_paths(core_.device)) return;
  Mailboxes& mailboxes = core_.device.mailboxes;
  const std::scoped_lock lock(mailboxes.mutex);
  std::erase_if(mailboxes.waiting[core_.index], [this](const Delivery& delivery) {
    const bool has_arrived = epochs_known(core_, delivery.sender) > delivery.finished_in;
    if (has_arrived) write(delivery);
    return has_arrived;
  });
}

void Deliveries::write(const Delivery& delivery) {
  const Call latest = std::exchange(core_.call, delivery.call);
  const Clock finished = published_in(delivery.receiver_epochs);
  for (const auto& [address, bytes] : delivery.rows) {
    const Range range{address, address + std::ssize(bytes)};
    core_.initialise_memory(range.last);
    std::ranges::copy(bytes, core_.memory + address);
    if (!core_.checker) continue;
    core_.checker->hazards.write_from_neighbour(range, delivery.memory, finished);
    core_.checker->garbage.mark_valid(range);
  }
  for (const auto& [range, cause] : delivery.garbage) {
    Garbage& garbage = core_.checker->garbage;
    garbage.mark_garbage(range, garbage.origin_like(*cause));
  }
  core_.call = latest;
}

void Deliveries::finish() {
  for (const Delivery& delivery : unfinished_) {
    core_.call = delivery.call;
    core_.report(Rule::CrossCorePipe, delivery.is_passed_over ? Level::Error : Level::Warning, [&] {
      return text("{} writes into core {}'s memory, and no CrossCoreSetFlag on PIPE_{} follows it",
                  delivery.call.name, delivery.receiver, name_of(delivery.pipe));
    });
  }
}

}  // namespace tilewright::npu
