// The 950's 8-bit and 4-bit floats. A *code* is the bits of one such number.
#pragma once

#include "tilewright/npu/operands.h"

namespace tilewright::npu {

float decode(Encoding encoding, std::uint8_t code);

struct Narrowing {
  CastMode mode;
  bool saturates;
  bool keeps_nan;     ///< Even if it saturates.
  bool is_from_half;  ///< The hybrid rounding looks at the source's own lowest bits.
};
std::uint8_t encode(Encoding encoding, float value, const Narrowing& how);

}  // namespace tilewright::npu
