#pragma once

#include "compiler/ir/program.h"

namespace tilewright::ir {

/// Throws InternalError if the program breaks a rule of program.h that can be checked without
/// running it. `stage` names what produced the program.
void verify(const Program& program, std::string_view stage);

}  // namespace tilewright::ir
