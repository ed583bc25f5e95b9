#pragma once

#include <cstdint>
#include <string_view>

#pragma GCC visibility push(default)

namespace tilewright {

enum class DType : std::uint8_t {
  Bool,
  Int8,
  Int16,
  Int32,
  Int64,
  UInt8,
  UInt16,
  UInt32,
  UInt64,
  Float16,
  BFloat16,
  Float32,
  Float64,
  // The narrow dtypes can be moved, chosen by `where` and cast, but not computed in. Each element
  // takes a byte, so a kernel also accepts a UInt8 tensor for one.
  Float8E4M3,
  Float8E5M2,
  Float8E8M0,
  HiFloat8,
  Int4,
  Float4E2M1,
  Float4E1M2,
  // Two numbers in each element, the first in its low bits. A cast doubles or halves the last axis.
  Float4E2M1Pair,
  Float4E1M2Pair,
};

/// The tile language's name for a dtype, such as "FP32".
std::string_view name_of(DType dtype);
int bytes_of(DType dtype);

/// How a cast rounds.
enum class CastMode : std::uint8_t {
  None,   ///< Toward zero from a float to an integer, otherwise as Rint.
  Rint,   ///< To nearest, ties to even.
  Round,  ///< To nearest, ties away from zero.
  Floor,
  Ceil,
  Trunc,
  Odd,  ///< To the odd neighbour, from FP32 to FP16. For other pairs, as None.
};

/// What a cast does with a number that its integer type cannot hold.
enum class Overflow : std::uint8_t { Wrap, Saturate };

}  // namespace tilewright

#pragma GCC visibility pop
