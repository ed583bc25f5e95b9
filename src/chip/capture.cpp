#include "chip/capture.h"

namespace tilewright::npu {
namespace {

thread_local std::function<void(Work)> keep_for_graph;

}  // namespace

void capture_with(std::function<void(Work)> keep) { keep_for_graph = std::move(keep); }

bool is_capturing() { return static_cast<bool>(keep_for_graph); }

void run_or_capture(Work work) { is_capturing() ? keep_for_graph(std::move(work)) : work(); }

}  // namespace tilewright::npu
