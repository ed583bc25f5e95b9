// The 950's vector functions and SIMT threads reach memory through plain pointers, and not through
// calls that the core model could check. To *watch* those accesses, such a source is compiled with
// -fsanitize=thread, which adds a call before each load and store, and those calls are redirected
// to src/chip/threads/hooks.cpp.
#pragma once

#include "base/visibility.h"
#include "toolchain/tokens.h"
#include "toolchain/toolchain.h"

namespace tilewright::toolchain {

/// Our headers define qualifiers such as `__simt_vf__` and `__ubuf__` as *markers*: attributes that
/// survive preprocessing. This replaces each with the C++ that it stands for. Returns text to put
/// after the source, which is empty if it needs no watching.
std::string rewrite_for_watching(Tokens& tokens);

/// The further flags for compiling a rewritten source, beside the `given` ones. They must not reach
/// the linker.
TW_FOR_BINDINGS Words watching_flags(std::string_view rewritten, const Words& given);

}  // namespace tilewright::toolchain
