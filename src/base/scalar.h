#pragma once

#include <compare>
#include <cstdint>
#include <string>

#include "base/dtypes.h"
#include "base/visibility.h"

namespace tilewright {

/// Holds any integer of any dtype, and the sum of two.
using Wide = __int128;

Wide lowest_of(DType integer);
Wide highest_of(DType integer);

/// One element of a tensor. This is the plain definition of rounding and wrapping, and shares no
/// code with the prelude, which it judges.
class TW_FOR_BINDINGS Scalar {
 public:
  Scalar() = default;
  /// Rounds to a float dtype.
  static Scalar from_real(DType dtype, long double value, CastMode mode = CastMode::None);
  /// Wraps to an integer dtype, rounds to a float one, or compares with zero for BOOL.
  static Scalar from_integer(DType dtype, Wide value);
  static Scalar load(DType dtype, const void* address);

  [[nodiscard]] DType dtype() const { return dtype_; }
  [[nodiscard]] double real() const;
  [[nodiscard]] Wide integer() const;
  /// A float becomes an integer by truncation; `mode` applies where the result is a float.
  [[nodiscard]] Scalar cast(DType to, CastMode mode = CastMode::None,
                            Overflow overflow = Overflow::Wrap) const;
  void store(void* address) const;

  /// By bits, so that NaN equals itself and the two zeros differ.
  auto operator<=>(const Scalar&) const = default;

 private:
  Scalar(DType dtype, std::uint64_t bits) : dtype_(dtype), bits_(bits) {}

  DType dtype_ = DType::Bool;
  std::uint64_t bits_ = 0;  ///< Of a double, or of an integer extended to 64 bits.
};

std::string to_text(const Scalar& scalar);

}  // namespace tilewright
