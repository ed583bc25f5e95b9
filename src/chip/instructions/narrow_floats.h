// The 950's 8-bit and 4-bit floats. A *code* is the bits of one such number.
#pragma once

#include "tilewright/npu/operands.h"

namespace tilewright::npu {

float decode(Encoding encoding, std::uint8_t code);

struct Narrowing {
  CastMode mode;
  bool saturates;
  /// Whether a NaN stays a NaN in a cast that saturates. Otherwise such a cast makes it 0.
  bool keeps_nan;
  /// Whether the value came from FP16. The hybrid rounding depends on the source's lowest bits.
  bool is_from_half;
};
std::uint8_t encode(Encoding encoding, float value, const Narrowing& how);

}  // namespace tilewright::npu
