// What the cores of one launch share.
#pragma once

#include <atomic>
#include <mutex>

#include "chip/checks/garbage.h"
#include "chip/launch.h"
#include "chip/machine/deliveries.h"
#include "chip/machine/topology.h"

namespace tilewright::npu {

/// A kernel's type, which says what kinds of core it runs on. A type for the launch's tiling key
/// (`is_for_key`) overrides the kernel's default one.
struct StatedType {
  KernelType type;
  bool is_for_key;
  Site site;
  /// Whether the kernel states no type, and the model deduced this one from its calls, as the
  /// device's build does.
  bool is_deduced = false;
};

/// The bytes between the end of an allocation and the allocator's rounding of it.
struct Rounding {
  char* data = nullptr;
  std::atomic<std::int64_t> written = 0;  ///< How many of them the launch has reached by writing.
};

struct Device {
  Device(const Launch& launched, const Options& chosen, std::optional<StatedType> type);

  [[nodiscard]] Topology topology_for(KernelType type) const;
  /// The allocation that holds a pointer, or else the nearest one, if any is near.
  [[nodiscard]] std::optional<int> allocation_for(const char* pointer) const;
  /// "bytes 0 to 31 of argument 2".
  [[nodiscard]] std::string describe(Range range) const;
  void add_allocation_note(Finding& finding, int allocation) const;

  const Launch& launch;
  const Options& options;
  /// A kernel states its type only as it runs. If that calls for other cores than were started, it
  /// sets `restart_with`, and the launch begins again with that as `stated_type`.
  const std::optional<StatedType> stated_type;
  std::optional<StatedType> restart_with;
  const Topology topology;
  std::vector<Rounding> roundings;  ///< For each allocation.
  /// Stands in for the rounding of each allocation that has none which a kernel may write.
  std::vector<char> spare_bytes;
  std::mutex atomics;
  /// Whether any core has run SIMT threads. Their atomics do not take the lock above, so from then
  /// on atomic copies use the host's atomic instructions too.
  bool has_threads = false;
  Mailboxes mailboxes;
  GlobalGarbage garbage;
  /// The workspace pointer, once the kernel has passed it to the API.
  std::atomic<void*> workspace = nullptr;
  /// Timer ticks on all threads since a block last ended.
  std::atomic<std::int64_t> idle_ticks = 0;
  std::atomic<bool> is_overdue = false;
};

}  // namespace tilewright::npu
