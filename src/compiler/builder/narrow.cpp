#include "compiler/builder/narrow.h"

#include <cmath>
#include <limits>

#include "compiler/builder/layout.h"
#include "tilewright/ops.h"

namespace tilewright {
namespace {

constexpr double kNotANumber = std::numeric_limits<double>::quiet_NaN();
constexpr double kInfinite = std::numeric_limits<double>::infinity();

/// A float with the usual fields: a sign, an exponent with subnormals, and a fraction.
struct Format {
  int sign;  ///< The mask of the sign bit.
  int fraction_bits;
  int least_exponent;
  int greatest;  ///< The code of the greatest finite number.
  /// Whether the code after `greatest` stands for an overflow, and 0x7f for NaN.
  bool has_specials;
};

Format format_of(DType dtype) {
  switch (dtype) {
    case DType::Float8E4M3: return {0x80, 3, -6, 0x7e, true};
    case DType::Float8E5M2: return {0x80, 2, -14, 0x7b, true};
    case DType::Float4E2M1: return {8, 1, 0, 7, false};
    default: return {8, 2, 0, 7, false};
  }
}

bool is_pair(DType dtype) {
  return dtype == DType::Float4E2M1Pair || dtype == DType::Float4E1M2Pair;
}
bool has_four_bits(DType dtype) {
  return dtype == DType::Int4 || dtype == DType::Float4E2M1 || dtype == DType::Float4E1M2;
}
DType half_of(DType pair) {
  return pair == DType::Float4E2M1Pair ? DType::Float4E2M1 : DType::Float4E1M2;
}

Value operator&(const Value& a, const Operand& b) { return elementwise("bitwise_and", {a, b}); }
Value operator<<(const Operand& a, const Operand& b) {
  return elementwise("bitwise_left_shift", {a, b});
}
Value operator>>(const Value& a, const Operand& b) {
  return elementwise("bitwise_right_shift", {a, b});
}
Value to_int(const Value& x) { return cast(x, DType::Int32); }
Value to_float(const Value& x) { return cast(x, DType::Float32); }

/// The same bytes under another dtype of one byte. The program sees no change.
Value labelled(const Value& x, DType dtype) {
  Draft& draft = Draft::of(x);
  return draft.add(ir::Op::View, {dtype, draft.type_of(x).dims}, x, ir::View{Shape(x.rank())});
}

/// 2^exponent, for an INT32 exponent from `least` to `most`. Unlike exp2, it is exact everywhere.
Value power_of_two(const Value& exponent, int least, int most) {
  constexpr int kLongestShift = 30;
  Operand power = std::ldexp(1.0, least);
  for (int from = least; from < most; from += kLongestShift)
    power = power * to_float(1 << minimum(maximum(exponent - from, 0), kLongestShift));
  return *power.value();
}

/// Rounds `x / unit` to a whole number, and drops the sign.
Value units_in(const Value& x, const Value& unit, CastMode mode) {
  return abs(cast(x / unit, x.dtype(), mode));
}

/// `decode_usual` and `encode_usual` convert the dtypes that a Format describes.
Value decode_usual(const Value& code, DType dtype) {
  const auto [sign, bits, least, greatest, has_specials] = format_of(dtype);
  const Value rest = code & (sign - 1);
  const Value binade = maximum((rest >> bits) - 1, 0);
  Value magnitude = to_float(rest - (binade << bits)) *
                    power_of_two(binade + (least - bits), least - bits, least - bits + 30);
  if (has_specials) magnitude = where(rest > greatest, kNotANumber, magnitude);
  if (dtype == DType::Float8E5M2) magnitude = where(rest == greatest + 1, kInfinite, magnitude);
  return where((code & sign) != 0, -magnitude, magnitude);
}

Value encode_usual(const Value& x, DType dtype, CastMode mode, Overflow overflow) {
  const auto [sign, bits, least, greatest, has_specials] = format_of(dtype);
  const auto [exponent, power] = binade_of(abs(x), least, least + (greatest >> bits));
  // The digits include the leading 1, so if they round up to 2, the sum carries into the exponent.
  const Value digits = units_in(x, power * std::ldexp(1.0, -bits), mode);
  const Value code = ((exponent - least) << bits) + to_int(minimum(digits, sign));
  const Value limited = minimum(code, greatest + int{has_specials && overflow == Overflow::Wrap});
  const Value sign_bit = to_int(elementwise("signbit", {x})) * sign;
  return where(x != x, has_specials ? Operand(sign_bit + 0x7f) : 0, sign_bit + limited);
}

// HiFloat8 spends more bits on its exponent the further that is from 0. After the sign, a prefix
// says how many: 0001 none, 001 one, 01 two, 10 three and 11 four. The first of those bits is the
// exponent's sign, and the others follow an implied 1. The prefix 0000 has the least powers of two.
constexpr int kHiFloat8Infinity = 0x6f;
constexpr int kHiFloat8Nan = 0x80;

/// `decode_tapered` and `encode_tapered` convert HiFloat8, whose precision tapers off away from 1.
Value decode_tapered(const Value& code) {
  const Value rest = code & 0x7f;
  const Value exponent_bits = where(rest >= 32, (rest >> 5) + 1, rest >> 4);
  const Value bits = minimum(5 - exponent_bits, 3);
  const Value top = (1 << exponent_bits) >> 1;
  const Value field = rest >> bits;
  const Value size = top + (field & maximum(top - 1, 0));
  const Value unit = where((field & top) != 0, -size, size) - bits;
  const Value digits = where(rest < 8, minimum(rest, 1), (1 << bits) + (rest & ((1 << bits) - 1)));
  const Value finite = to_float(digits) * power_of_two(where(rest < 8, rest - 23, unit), -23, 14);
  const Value magnitude = where(rest == kHiFloat8Infinity, kInfinite, finite);
  return where(code == kHiFloat8Nan, kNotANumber, where(code >= 0x80, -magnitude, magnitude));
}

Value tapered_fraction_bits(const Value& exponent) {
  const Value size = abs(exponent);
  return to_int(size < 4) + to_int(size < 8) + to_int(exponent > -16);
}

Value encode_tapered(const Value& x, CastMode mode, Overflow overflow) {
  const auto unit_in = [&](const Binade& binade) {
    return binade.power / cast(1 << tapered_fraction_bits(binade.exponent), x.dtype());
  };
  const Value bounded = elementwise("clip", {x, -0x1p16, 0x1p16});
  const Value step = unit_in(binade_of(abs(bounded), -22, 16));
  const Value rounded = units_in(bounded, step, mode) * step;
  const Binade binade = binade_of(rounded, -22, 16);
  const Value bits = tapered_fraction_bits(binade.exponent);
  const Value fraction = to_int(rounded / unit_in(binade)) - (1 << bits);
  const Value size = abs(binade.exponent);
  const Value is_below_one = to_int(binade.exponent < 0);
  const Value near = 8 + size * 8 + is_below_one * 8;
  const Value far = (4 - bits) * 32 + is_below_one * 16 +
                    ((size - elementwise("bitwise_right_shift", {16, bits})) << bits);
  const Value normal = where(size < 2, near, far) + fraction;
  const int too_large = kHiFloat8Infinity - int{overflow == Overflow::Saturate};
  const Value code =
      where(rounded > 0x1p15, too_large, where(bits == 0, binade.exponent + 23, normal));
  return where(x != x, kHiFloat8Nan, where(rounded == 0, 0, code + to_int(x < 0) * 0x80));
}

/// Converts to FP8E8M0, the dtype of microscaling's scales. It has only an exponent, biased by 127.
Value encode_scale(const Value& x, CastMode mode, Overflow overflow) {
  const auto [exponent, power] = binade_of(minimum(abs(x), 0x1p127), -127, 127);
  // A tie lies between the digits 1 and 2, and so goes up.
  const Value code = exponent + 126 + to_int(elementwise("clip", {units_in(x, power, mode), 1, 2}));
  return where(x != x, 0xff, minimum(code, overflow == Overflow::Saturate ? 0xfe : 0xff));
}

/// The code of each number, as INT32.
Value codes_of(const Value& x, DType dtype, CastMode mode, Overflow overflow) {
  if (dtype == DType::Int4) {
    const Value whole = cast(x, DType::Int32, mode, overflow);
    return (overflow == Overflow::Saturate ? elementwise("clip", {whole, -8, 7}) : whole) & 15;
  }
  const Value real = cast(x, x.dtype() == DType::Float64 ? DType::Float64 : DType::Float32);
  if (mode == CastMode::None || mode == CastMode::Odd)
    mode = dtype == DType::HiFloat8 ? CastMode::Round : CastMode::Rint;
  if (dtype == DType::HiFloat8) return encode_tapered(real, mode, overflow);
  return dtype == DType::Float8E8M0 ? encode_scale(real, mode, overflow)
                                    : encode_usual(real, dtype, mode, overflow);
}

}  // namespace

Binade binade_of(const Value& magnitude, int least, int most) {
  constexpr int kLongestStep = 64;  // FP32 does not hold 2^128.
  Draft& draft = Draft::of(magnitude);
  Binade found{draft.scalar("cast", least, DType::Int32),
               draft.scalar("cast", std::ldexp(1.0, least), magnitude.dtype())};
  // A binary search, since a program cannot look at the bits of a float without storing it.
  for (int left = most - least; left > 0;) {
    const int step = std::min((left + 1) / 2, kLongestStep);
    const Value higher = found.power * std::ldexp(1.0, step);
    const Value fits = magnitude >= higher;
    found = {where(fits, found.exponent + step, found.exponent), where(fits, higher, found.power)};
    left -= step;
  }
  return found;
}

Value decode(const Value& x) {
  const DType dtype = x.dtype();
  if (is_pair(dtype)) return decode(from_bytes(to_bytes(x), half_of(dtype)));
  const Value code = to_int(labelled(x, DType::UInt8));
  switch (dtype) {
    case DType::Int4: return cast((code & 7) - (code & 8), DType::Int8);
    case DType::HiFloat8: return decode_tapered(code);
    case DType::Float8E8M0:
      return where(code == 0xff, kNotANumber, power_of_two(code - 127, -127, 127));
    default: return decode_usual(code, dtype);
  }
}

Value encode(const Value& x, DType dtype, CastMode mode, Overflow overflow) {
  if (is_pair(dtype)) return labelled(to_bytes(encode(x, half_of(dtype), mode, overflow)), dtype);
  return labelled(cast(codes_of(x, dtype, mode, overflow), DType::UInt8), dtype);
}

Value narrow_scalar(const Value& number, DType dtype) {
  const Value code =
      codes_of(number, is_pair(dtype) ? half_of(dtype) : dtype, CastMode::None, Overflow::Wrap);
  return labelled(cast(is_pair(dtype) ? code * 0x11 : code, DType::UInt8), dtype);
}

bool differ_in_packing(DType a, DType b) {
  return (is_pair(a) && half_of(a) == b) || (is_pair(b) && half_of(b) == a);
}

Value to_bytes(const Value& x) {
  Value codes = labelled(x, DType::UInt8);
  if (!has_four_bits(x.dtype())) return codes;
  Draft& draft = Draft::of(x);
  const int last = checked_axis("view", x, -1);
  const Index length = x.shape()[last];
  draft.require(equal(length % 2, 0),
                text("view: two elements of {} make a byte, so the last axis of {} must be even",
                     x.dtype(), draft.describe(x.shape())),
                {length});
  Shape valid = x.valid_shape();
  valid[last] = (valid[last] + 1) / 2;
  const Value low = checked_slice(codes, last, 0, length / 2, 2) & 15;
  const Value high = checked_slice(codes, last, 1, length / 2, 2) << 4;
  return Draft::as_copy(with_valid_shape(low + high, valid));
}

Value from_bytes(const Value& bytes, DType dtype) {
  if (!has_four_bits(dtype)) return labelled(bytes, dtype);
  const int last = checked_axis("view", bytes, -1);
  Shape shape = bytes.shape();
  Shape valid = bytes.valid_shape();
  shape[last] = shape[last] * 2;
  valid[last] = valid[last] * 2;
  const Value shifts = positions_in(Draft::of(bytes).full({2}, 0, DType::Bool), 0) * 4;
  const Value halves = (unsqueeze(bytes, -1) >> cast(shifts, DType::UInt8)) & 15;
  return labelled(with_valid_shape(reshape(halves, shape), valid), dtype);
}

}  // namespace tilewright
