// What every target's source has in common: names, literals and control flow.
#pragma once

#include "base/text.h"
#include "schedule/plan.h"

namespace tilewright::codegen {

/// Keeps the ASCII letters and digits of a user's name, so that it can never become code.
std::string sanitise(std::string_view name);

/// The variable that points to a buffer.
std::string pointer_name(const schedule::Plan& plan, ir::BufferId buffer);

/// Spells a constant exactly. A 16-bit float is spelled as the f32 of the same value.
std::string literal(const Scalar& value);

/// Writes the plan's loops, branches and element reads, and calls `write_nest` for each nest.
void write_steps(const schedule::Plan& plan, const schedule::Steps& steps, Writer& out,
                 const std::function<void(int nest)>& write_nest);

}  // namespace tilewright::codegen
