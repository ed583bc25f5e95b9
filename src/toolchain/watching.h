// Prepares a source that has vector functions or threads, so that the core model can see what it
// does through plain pointers.
#pragma once

#include "base/visibility.h"
#include "toolchain/tokens.h"
#include "toolchain/toolchain.h"

namespace tilewright::toolchain {

/// Turns the markers that the 950's qualifiers leave into C++. Returns text to put after the
/// source, which is empty if it needs no watching.
std::string rewrite_for_watching(Tokens& tokens);

/// The further flags for compiling a rewritten source, beside the `given` ones. They must not reach
/// the linker.
TW_FOR_BINDINGS Words watching_flags(std::string_view rewritten, const Words& given);

}  // namespace tilewright::toolchain
