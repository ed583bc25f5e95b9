// Lets the program that embeds the library handle a signal, such as Ctrl-C, during long work.
#pragma once

#include "base/visibility.h"

namespace tilewright {

/// Set by the embedding program. It may throw to end the work, and it may call kernels itself.
TW_FOR_BINDINGS extern void (*interrupt_handler)();

/// Runs the handler, unless this thread did so a moment ago. It is cheap enough to call often.
void check_for_interrupt();

/// How many handlers are running on this thread. Each has suspended some work of ours, whose
/// thread-local state a kernel that it calls must leave alone.
int interrupt_depth();

}  // namespace tilewright
