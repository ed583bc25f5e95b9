// Saves the arguments of an operator's launch, so that `tilewright op replay` can run it alone.
// docs/repositories.md describes the files.
#pragma once

#include "aclnn/operator.h"

namespace tilewright::ops {

/// Writes a new folder in the one that TILEWRIGHT_RECORD names, and returns it. Does nothing if
/// that is not set. Equal launches share one recording. Throws Failure if it cannot be written.
std::optional<Path> record_if_asked(const Definition& definition, const Origin& origin,
                                    const tiling::Chip& chip, const Invocation& invocation);

}  // namespace tilewright::ops
