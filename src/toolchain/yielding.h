// Lets a source declare a name that our headers declare too.
//
// Kernels say `using namespace AscendC`, so a name such as PI or RmsNorm in our headers would be
// ambiguous with the kernel's own. C++ has no way to give one of the two a lower rank. So our
// headers put such names in namespaces called `tilewright_yielding`, and we rename them there if
// the source needs the name.
#pragma once

#include "toolchain/tokens.h"

namespace tilewright::toolchain {

/// Adds `_` to each of our yielding names that the source declares too. A use that is spelled
/// `AscendC::NAME` is renamed with it, and so still means ours, unless the source's own is in that
/// namespace.
void yield_names(Tokens& tokens);

}  // namespace tilewright::toolchain
