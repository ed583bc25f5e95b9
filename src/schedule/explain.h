#pragma once

#include "schedule/cpu_schedule.h"
#include "schedule/cuda_schedule.h"

namespace tilewright::schedule {

/// Describes a plan for people. `schedules` has one entry for each nest, and `sizes` the value of
/// each Size symbol.
std::string explain(const Plan& plan, std::span<const CpuSchedule> schedules,
                    const tiling::Platform& platform, std::span<const std::int64_t> sizes);
std::string explain(const Plan& plan, std::span<const CudaSchedule> schedules,
                    std::span<const std::int64_t> sizes);

}  // namespace tilewright::schedule
