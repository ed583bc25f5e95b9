// The table of innermost tiles. products.cpp is built once for each vector width, and gives the
// multipliers of that width. Some of them need more of the processor than the width does.
#pragma once

#include "prelude/cpu/product.h"

// In the prelude's namespace, which each width renames, since it holds the prelude's types.
namespace tilewright::prelude {

struct ProductTable {
  Products plain;
  // Each of these is null if the width has no such instruction.
  const Multiplier* byte_dot = nullptr;  ///< VNNI, or Arm's sdot.
  const Multiplier* bf16_dot = nullptr;
  const Multiplier* byte_amx = nullptr;
  const Multiplier* bf16_amx = nullptr;
};

}  // namespace tilewright::prelude
