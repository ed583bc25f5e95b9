// A format has so few values that all of them are listed, and rounding is a search of that list.
#include "chip/instructions/narrow_floats.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <vector>

namespace tilewright::npu {
namespace {

constexpr int kNoCode = -1;

/// The magnitude of a code that has the usual fields, with subnormals.
float usual_magnitude(int code, int fraction_bits, int bias) {
  const int exponent = code >> fraction_bits;
  const int digits = (code & ((1 << fraction_bits) - 1)) | int{exponent > 0} << fraction_bits;
  return std::ldexp(static_cast<float>(digits), std::max(exponent, 1) - bias - fraction_bits);
}

/// In hifloat8, a prefix says how many of the remaining bits are the exponent's.
float tapered_magnitude(int code) {
  if (code < 8) return code == 0 ? 0 : std::ldexp(1.0F, code - 23);
  const int exponent_bits = code >= 32 ? (code >> 5) + 1 : code >> 4;
  const int fraction_bits = std::min(5 - exponent_bits, 3);
  int exponent = 0;
  if (exponent_bits > 0) {
    const int top = 1 << (exponent_bits - 1);
    const int field = code >> fraction_bits;
    exponent = (top | (field & (top - 1))) * ((field & top) != 0 ? -1 : 1);
  }
  const int digits = (code & ((1 << fraction_bits) - 1)) | 1 << fraction_bits;
  return std::ldexp(static_cast<float>(digits), exponent - fraction_bits);
}

struct NarrowFormat {
  struct Step {
    float magnitude;
    int code;
  };

  /// `overflow` is the code that follows the largest finite one, if there is any.
  NarrowFormat(int sign_bit, int overflow_code, int nan_code, float (*magnitude_of)(int))
      : sign(sign_bit), overflow(overflow_code), nan(nan_code) {
    for (int code = 0; code < sign; ++code) {
      const float magnitude = magnitude_of(code);
      const bool is_finite = overflow == kNoCode || magnitude < magnitude_of(overflow);
      if (is_finite || code == overflow) steps.push_back({magnitude, code});
      values[code] = is_finite                         ? magnitude
                     : code == overflow && code != nan ? std::numeric_limits<float>::infinity()
                                                       : std::numeric_limits<float>::quiet_NaN();
      values[sign | code] = -values[code];
    }
    if (nan != kNoCode) values[nan] = std::numeric_limits<float>::quiet_NaN();
    std::ranges::sort(steps, {}, &Step::magnitude);
  }

  int sign;
  int overflow;
  int nan;
  std::vector<Step> steps;  ///< Ascending. The overflow's has the magnitude that its bits suggest.
  std::array<float, 256> values{};
};

const NarrowFormat& format_for(Encoding encoding) {
  static const std::array kFormats{
      NarrowFormat(0x80, 0x7f, 0x7f, [](int code) { return usual_magnitude(code, 3, 7); }),
      NarrowFormat(0x80, 0x7c, 0x7f, [](int code) { return usual_magnitude(code, 2, 15); }),
      NarrowFormat(0x80, 0x6f, 0x80, tapered_magnitude),
      NarrowFormat(8, kNoCode, kNoCode, [](int code) { return usual_magnitude(code, 1, 1); }),
      NarrowFormat(8, kNoCode, kNoCode, [](int code) { return usual_magnitude(code, 2, 1); })};
  return kFormats[static_cast<size_t>(encoding) - (encoding < Encoding::E8M0 ? 1 : 2)];
}

/// The stochastic part of the hybrid rounding. It rounds up if `beyond` reaches a threshold, and
/// the source's own lowest bits serve as the random number that sets the threshold.
bool rounds_up_at_random(float magnitude, double beyond, bool is_from_half) {
  if (!is_from_half) return beyond * 0x4000 >= (std::bit_cast<std::uint32_t>(magnitude) & 0x3fffU);
  const int unit = std::max(std::ilogb(magnitude), -14) - 10;
  return beyond * 4 >= 2 * (static_cast<int>(std::ldexp(magnitude, -unit)) % 2) + 1;
}

/// `beyond` says where the value lies between its two neighbours, from 0 to 1.
bool rounds_up(float value, double beyond, bool lower_is_odd, const Narrowing& how) {
  if (beyond == 0) return false;
  const float magnitude = std::abs(value);
  if (how.mode == kHybridRounding) {
    const bool is_near_one = magnitude >= 0x1p-3F && magnitude < 0x1p4F;
    return is_near_one ? beyond >= 0.5 : rounds_up_at_random(magnitude, beyond, how.is_from_half);
  }
  switch (how.mode) {
    case CastMode::Round: return beyond >= 0.5;
    case CastMode::Floor: return value < 0;
    case CastMode::Ceil: return value > 0;
    case CastMode::Trunc: return false;
    default: return beyond > 0.5 || (beyond == 0.5 && lower_is_odd);
  }
}

}  // namespace

float decode(Encoding encoding, std::uint8_t code) {
  if (encoding != Encoding::E8M0) return format_for(encoding).values[code];
  return code == 0xff ? std::numeric_limits<float>::quiet_NaN() : std::ldexp(1.0F, code - 127);
}

std::uint8_t encode(Encoding encoding, float value, const Narrowing& how) {
  if (encoding == Encoding::E8M0)
    return std::isinf(value) ? 0xfe : std::bit_cast<std::uint32_t>(value) >> 23U & 0xffU;
  const NarrowFormat& format = format_for(encoding);
  if (std::isnan(value)) {
    const bool stays = !how.saturates || (how.keeps_nan && encoding != Encoding::HiFloat8);
    return stays && format.nan != kNoCode ? format.nan : 0;
  }
  const float magnitude = std::abs(value);
  auto step =
      std::ranges::upper_bound(format.steps, magnitude, {}, &NarrowFormat::Step::magnitude) - 1;
  if (step + 1 != format.steps.end()) {
    const double beyond =
        (double{magnitude} - step->magnitude) / (step[1].magnitude - step->magnitude);
    if (rounds_up(value, beyond, step->code % 2 != 0, how)) ++step;
  }
  if (step->code == format.overflow && how.saturates) --step;
  // Where -0 would be, hifloat8 has its NaN.
  const bool has_sign = std::signbit(value) && (step->code != 0 || format.nan != format.sign);
  return step->code | (has_sign ? format.sign : 0);
}

}  // namespace tilewright::npu
