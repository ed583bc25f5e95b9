#include "chip/capture.h"

#include <atomic>
#include <memory>
#include <mutex>

namespace tilewright::npu {
namespace {

using Keeper = std::shared_ptr<const std::function<void(CapturedWork)>>;

/// Returns the function that was keeping captured work, and installs `replacement` unless it is
/// null. The function is never called or destroyed under this lock, because it may wait for
/// Python's GIL.
Keeper exchange_keeper(const Keeper* replacement) {
  static std::mutex mutex;
  static Keeper& keeper = *new Keeper;
  const std::scoped_lock lock(mutex);
  Keeper before = keeper;
  if (replacement != nullptr) keeper = *replacement;
  return before;
}

/// Lets a launch skip the lock in the usual case, where nothing is being captured.
std::atomic<bool> has_keeper = false;

}  // namespace

void capture_with(std::function<void(CapturedWork)> keep) {
  const Keeper keeper =
      keep ? std::make_shared<std::function<void(CapturedWork)>>(std::move(keep)) : nullptr;
  exchange_keeper(&keeper);
  has_keeper = keeper != nullptr;
}

bool is_capturing() { return has_keeper; }

void run_or_capture(CapturedWork work) {
  const Keeper keeper = has_keeper ? exchange_keeper(nullptr) : nullptr;
  keeper ? (*keeper)(std::move(work)) : work();
}

}  // namespace tilewright::npu
