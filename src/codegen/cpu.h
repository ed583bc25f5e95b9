#pragma once

#include "base/text.h"
#include "schedule/cpu_schedule.h"

namespace tilewright::codegen {

/// A whole C++ file, whose entry point takes a `const prelude::Launch&`. `schedules` has one entry
/// for each nest of the plan. `Launch::symbols` must hold `size_count` sizes, and then the strides.
std::string cpu_source(const schedule::Plan& plan, std::span<const schedule::CpuSchedule> schedules,
                       int size_count);

/// Writes one nest, as a parallel loop over its tasks.
void write_cpu_nest(const schedule::Plan& plan, const schedule::CpuSchedule& schedule, Writer& out);

/// A fault in it is reported with `index` as its site.
void write_cpu_routine(const schedule::Plan& plan, int index, Writer& out);
void write_cpu_window(const schedule::Plan& plan, const schedule::Window& window, Writer& out);

}  // namespace tilewright::codegen
