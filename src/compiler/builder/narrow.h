// The narrow dtypes. Their conversions are made of ordinary operations on bytes, so every target
// has them, and they fuse with their neighbours.
#pragma once

#include "compiler/builder/draft.h"

namespace tilewright {

/// The numbers that a value of a narrow dtype stands for: INT8 for Int4, and otherwise FP32.
Value decode(const Value& x);
/// Rounds numbers to a narrow dtype. The bits that stand for a number are called its *code*.
Value encode(const Value& x, DType dtype, CastMode mode, Overflow overflow);
/// `encode` for a value of rank 0. A pair gets the number twice.
Value narrow_scalar(const Value& number, DType dtype);

/// Whether one dtype is a 4-bit float, and the other packs two of those floats into each element.
bool differ_in_packing(DType a, DType b);
/// The UINT8 bytes of a narrow value. Two 4-bit elements make one byte, the first in its low bits,
/// which halves the last axis.
Value to_bytes(const Value& x);
/// The inverse of `to_bytes`.
Value from_bytes(const Value& bytes, DType dtype);

/// A power of two, and its exponent.
struct Binade {
  Value exponent;  ///< INT32.
  Value power;
};
/// For each element, the greatest power of two that is at most `magnitude`. Its exponent is clamped
/// to the range from `least` to `most`.
Binade binade_of(const Value& magnitude, int least, int most);

}  // namespace tilewright
