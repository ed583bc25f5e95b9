// Makes a thread's code tell the model of each statement that it reaches.
#pragma once

#include <set>

#include "toolchain/tokens.h"

namespace tilewright::toolchain {

/// For code that is marked on a guess, and so may also run outside threads.
inline constexpr const char* kNeedsNoThreads = "-1";

/// Marks the function whose body opens at `open`. `bound` is the text of `enter_scope`'s argument.
/// `meeting_calls` names the functions in which the lanes of a warp may wait for each other.
void mark_statements(Tokens& tokens, size_t open, const std::string& bound,
                     const std::set<Token>& meeting_calls);

}  // namespace tilewright::toolchain
