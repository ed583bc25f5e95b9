// The same kernels on NVIDIA GPUs. The driver and NVRTC are loaded by the first launch.
#pragma once

#include <functional>
#include <memory>

#include "tilewright/kernel.h"

#pragma GCC visibility push(default)

namespace tilewright::cuda {

/// Where a launch is queued, in the device's primary context.
struct Stream {
  int device = 0;
  void* handle = nullptr;  ///< A cudaStream_t.
  /// Gives scratch, aligned to 16 bytes. It is let go as soon as the kernel is queued, so it must
  /// be ordered by the stream. With none, it comes from cuMemAllocAsync.
  std::function<std::shared_ptr<void>(std::int64_t bytes)> allocate{};
};

/// One file that nvcc builds, for arguments laid out as these are. Their memory is not read.
std::string source(const Kernel& kernel, Kernel::Arguments arguments);
/// What a launch fuses, how it is tiled and how many bytes it moves.
std::string explain(const Kernel& kernel, Kernel::Arguments arguments);

/// Queues the kernel, whose arguments must be in the device's memory, and does not wait. If an
/// earlier launch has met an index out of range, it throws that UserError instead.
void launch(const Kernel& kernel, Kernel::Arguments arguments, const Stream& stream = {});

/// Waits for each GPU that has run a kernel, and throws UserError if one met an index out of range.
void check();

}  // namespace tilewright::cuda

#pragma GCC visibility pop
