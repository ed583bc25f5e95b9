// Instruments the 950's SIMT code, so that each thread tells the core model which statement it has
// reached. The model runs the threads of a warp one at a time, and needs this to find where they
// come together again after a branch. For example, `f();` becomes `tw_scope.reach(n, line); f();`.
#pragma once

#include <set>

#include "toolchain/tokens.h"

namespace tilewright::toolchain {

/// The `bound` for code that may also run outside a thread, such as a helper that is only guessed
/// to be a thread's.
inline constexpr const char* kNeedsNoThreads = "-1";

/// Marks the function whose body opens at `open`. `bound` is the text of its launch bound, which
/// `npu::enter_scope` takes as `most_threads`.
/// `meeting_calls` names the functions in which the lanes of a warp may wait for each other.
void mark_statements(Tokens& tokens, size_t open, const std::string& bound,
                     const std::set<Token>& meeting_calls);

}  // namespace tilewright::toolchain
