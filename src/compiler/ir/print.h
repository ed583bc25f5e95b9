#pragma once

#include "compiler/ir/program.h"

namespace tilewright::ir {

/// Such as "FP32[n0, min(n1, 64) of 64]".
std::string to_text(const Type& type);
std::string to_text(const Program& program);
/// What follows a node's operands in that text, such as " at [0, 8]".
std::string describe_attributes(const Program& program, const Node& node);

}  // namespace tilewright::ir
