// While a graph is being captured, a launch does not run. It is handed over, to be run at each
// replay of the graph. That holds for every thread, since backward passes run on one of their own.
#pragma once

#include <functional>

#include "base/visibility.h"

namespace tilewright::npu {

using CapturedWork = std::function<void()>;

/// Starts a capture, in which each launch is handed to `keep`. An empty function ends the capture.
TW_FOR_BINDINGS void capture_with(std::function<void(CapturedWork)> keep);
TW_FOR_BINDINGS bool is_capturing();
TW_FOR_BINDINGS void run_or_capture(CapturedWork work);

}  // namespace tilewright::npu
