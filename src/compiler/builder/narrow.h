// The narrow dtypes. Their conversions are made of ordinary operations on bytes, so every target
// has them, and they fuse with their neighbours.
#pragma once

#include "compiler/builder/draft.h"

namespace tilewright {

/// The numbers that a value of a narrow dtype stands for: INT8 for Int4, and otherwise FP32.
Value decode(const Value& x);
Value encode(const Value& x, DType dtype, CastMode mode, Overflow overflow);
/// `encode` for a value of rank 0. A pair gets the number twice.
Value narrow_scalar(const Value& number, DType dtype);

/// Whether one is a 4-bit float and the other is a pair of those.
bool differ_in_packing(DType a, DType b);
/// The UINT8 bytes of a narrow value, in which 4-bit elements lie in pairs. And the reverse.
Value to_bytes(const Value& x);
Value from_bytes(const Value& bytes, DType dtype);

/// The greatest power of two that is at most `magnitude`, but from 2^`least` to 2^`most`.
struct Binade {
  Value exponent;  ///< INT32.
  Value power;
};
Binade binade_of(const Value& magnitude, int least, int most);

}  // namespace tilewright
