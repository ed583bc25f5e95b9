#include "base/scalar.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "base/text.h"

namespace tilewright {
namespace {

static_assert(std::numeric_limits<long double>::digits >= 64,
              "64-bit integers must convert exactly");
static_assert(std::endian::native == std::endian::little);

constexpr double kInfinity = std::numeric_limits<double>::infinity();

long double round_whole(long double x, CastMode mode) {
  switch (mode) {
    case CastMode::None:
    case CastMode::Rint: return std::nearbyint(x);
    case CastMode::Round: return std::round(x);
    case CastMode::Floor: return std::floor(x);
    case CastMode::Ceil: return std::ceil(x);
    case CastMode::Trunc: return std::trunc(x);
    case CastMode::Odd: break;
  }
  return std::fmod(std::floor(x), 2) != 0 ? std::floor(x) : std::ceil(x);
}

/// log2 of the distance between the floats near `x`.
int spacing(const DTypeInfo& format, long double x) {
  return std::max(x == 0 ? -format.max_exponent : std::ilogb(x), 1 - format.max_exponent) -
         (format.digits - 1);
}

double round_to(const DTypeInfo& format, long double x, CastMode mode) {
  if (!std::isfinite(x)) return static_cast<double>(x);
  const int unit = spacing(format, x);
  const long double rounded = std::ldexp(round_whole(std::ldexp(x, -unit), mode), unit);
  const long double largest =
      std::ldexp(2 - std::ldexp(1.0L, 1 - format.digits), format.max_exponent);
  if (std::abs(rounded) <= largest) return static_cast<double>(rounded);
  const bool inward = mode == CastMode::Trunc || mode == CastMode::Odd ||
                      mode == (x > 0 ? CastMode::Floor : CastMode::Ceil);
  return static_cast<double>(
      std::copysign(inward ? largest : std::numeric_limits<long double>::infinity(), x));
}

double decode_half(const DTypeInfo& format, unsigned bits) {
  const unsigned one = 1U << (format.digits - 1);
  const int exponent = static_cast<int>((bits & 0x7fffU) / one);
  const unsigned fraction = bits % one;
  double size = std::ldexp(exponent == 0 ? fraction : one + fraction,
                           std::max(exponent, 1) - format.max_exponent - (format.digits - 1));
  if (exponent > 2 * format.max_exponent) size = fraction == 0 ? kInfinity : std::nan("");
  return (bits & 0x8000U) != 0 ? -size : size;
}

unsigned encode_half(const DTypeInfo& format, double x) {
  const unsigned one = 1U << (format.digits - 1);
  const unsigned sign = std::signbit(x) ? 0x8000U : 0;
  if (!std::isfinite(x)) return sign | (0x8000U - one) | (std::isnan(x) ? one / 2 : 0);
  const int unit = spacing(format, x);
  const auto binades = static_cast<unsigned>(unit - spacing(format, 0));
  return sign | (binades * one + static_cast<unsigned>(std::ldexp(std::abs(x), -unit)));
}

}  // namespace

Wide highest_of(DType integer) { return (Wide{1} << info(integer).digits) - 1; }
Wide lowest_of(DType integer) {
  return is(integer, kSignedIntegers) ? -highest_of(integer) - 1 : 0;
}

Scalar Scalar::from_real(DType dtype, long double value, CastMode mode) {
  return {dtype, std::bit_cast<std::uint64_t>(round_to(info(dtype), value, mode))};
}

Scalar Scalar::from_integer(DType dtype, Wide value) {
  if (is(dtype, kFloats)) return from_real(dtype, static_cast<long double>(value));
  if (dtype == DType::Bool) return {dtype, value != 0 ? 1U : 0U};
  Wide low = value & ((Wide{1} << (8 * bytes_of(dtype))) - 1);
  if (low > highest_of(dtype)) low += 2 * lowest_of(dtype);
  return {dtype, static_cast<std::uint64_t>(low)};
}

Scalar Scalar::load(DType dtype, const void* address) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, address, static_cast<size_t>(bytes_of(dtype)));
  if (!is(dtype, kFloats)) return from_integer(dtype, bits);
  if (dtype == DType::Float64) return {dtype, bits};
  const auto word = static_cast<std::uint32_t>(bits);
  const double value = is_half(dtype) ? decode_half(info(dtype), word) : std::bit_cast<float>(word);
  return {dtype, std::bit_cast<std::uint64_t>(value)};
}

void Scalar::store(void* address) const {
  std::uint64_t bits = bits_;
  if (is_half(dtype_)) bits = encode_half(info(dtype_), real());
  if (dtype_ == DType::Float32) bits = std::bit_cast<std::uint32_t>(static_cast<float>(real()));
  std::memcpy(address, &bits, static_cast<size_t>(bytes_of(dtype_)));
}

double Scalar::real() const {
  return is(dtype_, kFloats) ? std::bit_cast<double>(bits_) : static_cast<double>(integer());
}

Wide Scalar::integer() const {
  return is(dtype_, kSignedIntegers) ? Wide{static_cast<std::int64_t>(bits_)} : Wide{bits_};
}

Scalar Scalar::cast(DType to, CastMode mode, Overflow overflow) const {
  const long double exact = is(dtype_, kFloats) ? real() : static_cast<long double>(integer());
  if (is(to, kFloats)) return from_real(to, exact, mode);
  if (to == DType::Bool) return from_integer(to, exact != 0 ? 1 : 0);
  if (std::isnan(exact)) return from_integer(to, 0);
  const long double fitted = overflow == Overflow::Saturate
                                 ? std::clamp(exact, static_cast<long double>(lowest_of(to)),
                                              static_cast<long double>(highest_of(to)))
                                 : exact;
  return from_integer(to, std::isinf(fitted) ? 0 : static_cast<Wide>(std::fmod(fitted, 0x1p64L)));
}

std::string to_text(const Scalar& scalar) {
  if (scalar.dtype() == DType::Float64) return to_text(scalar.real());
  if (is(scalar.dtype(), kFloats)) return to_text(static_cast<float>(scalar.real()));
  const Wide value = scalar.integer();
  return value < 0 ? to_text(static_cast<std::int64_t>(value))
                   : to_text(static_cast<std::uint64_t>(value));
}

}  // namespace tilewright
