#pragma once

#include "base/text.h"
#include "targets/cpu/schedule.h"
#include "toolchain/source.h"

namespace tilewright::cpu {

/// A whole C++ file, whose entry point takes a `const prelude::Launch&`. `schedules` has one entry
/// for each nest of the plan. `Launch::symbols` must hold `size_count` sizes, and then the strides.
toolchain::Source write_source(const Plan& plan, std::span<const Schedule> schedules,
                               int size_count);

/// Writes one nest, as a parallel loop over its tasks.
void write_nest_body(const Plan& plan, const Schedule& schedule, Writer& out);

/// Whether the call needs prelude/cpu/sort.h.
bool sorts_in_vectors(const Plan& plan, const LibraryCall& library_call);
/// Writes one library call. A fault in it is reported with `site`.
void write_library_call_body(const Plan& plan, const LibraryCall& library_call,
                             const std::string& site, Writer& out);
void write_window_body(const Plan& plan, const Window& window, Writer& out);

}  // namespace tilewright::cpu
