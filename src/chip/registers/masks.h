// Conversions between masks and vectors. A mask has a bit for each byte of a register.
#pragma once

#include "chip/registers/register_call.h"

namespace tilewright::npu {

/// A mask with a byte for each of its bits, so that it can be rearranged as any vector is.
Vector as_vector(const RegisterCall& call, const MaskRegister& mask);
MaskRegister as_mask(const Vector& bits, int made_for);

/// Turns each of `count` bits, from bit `first` on, into a byte. `packed_bits` does the reverse.
Vector unpacked_bits(const Vector& packed, int first, int count);
Vector packed_bits(const Vector& bits);

}  // namespace tilewright::npu
