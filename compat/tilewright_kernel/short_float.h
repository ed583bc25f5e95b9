#pragma once

#include <cstdint>
#include <limits>
#include <type_traits>

namespace tilewright::compat {

/// An IEEE float of 16 bits, for scalar code and constants. Tensors use the prelude's conversions.
template <int Fraction>
class ShortFloat {
  template <class T>
  using IfNumber = std::enable_if_t<std::is_arithmetic_v<T> || std::is_enum_v<T>>;
  template <class T>
  using IfSame = std::enable_if_t<std::is_same_v<T, ShortFloat>, ShortFloat>;

 public:
  ShortFloat() = default;
  template <class T, class = IfNumber<T>>
  constexpr ShortFloat(T value) : bits_(nearest(static_cast<double>(value))) {}
  template <int Other>
  constexpr explicit ShortFloat(ShortFloat<Other> value) : ShortFloat(float{value}) {}

  // These volatile overloads are templates, so that the type stays trivially copyable.
  template <class = void>
  ShortFloat(const volatile ShortFloat& other) : bits_(other.bits_) {}
  template <class = void>
  void operator=(const ShortFloat& other) volatile {
    bits_ = other.bits_;
  }

  static constexpr ShortFloat from_bits(unsigned bits) {
    return __builtin_bit_cast(ShortFloat, static_cast<std::uint16_t>(bits));
  }

  constexpr operator float() const {
    const std::uint32_t magnitude = bits_ & 0x7fffU;
    const std::uint32_t shifted = magnitude << (23 - Fraction);
    // Scaling corrects the exponent's bias, and normalises subnormals.
    const float size = magnitude >= kInfinity
                           ? __builtin_bit_cast(float, shifted | 0x7f800000U)
                           : __builtin_bit_cast(float, shifted) * (kBias == 127 ? 1 : 0x1p112F);
    return bits_ == magnitude ? size : -size;
  }
  operator float() const volatile { return from_bits(bits_); }
  constexpr float ToFloat() const { return *this; }

  // These are templates, so that they match only two operands of the same type. Mixed operands
  // convert to float.
#define TW_OPERATOR(op)                                    \
  template <class T>                                       \
  friend constexpr IfSame<T> operator op(T a, T b) {       \
    return float{a} op float{b};                           \
  }                                                        \
  template <class T>                                       \
  constexpr ShortFloat& operator op## = (const T& other) { \
    return *this = float{*this} op other;                  \
  }
  TW_OPERATOR(+)
  TW_OPERATOR(-)
  TW_OPERATOR(*)
  TW_OPERATOR(/)
#undef TW_OPERATOR
  constexpr ShortFloat operator-() const { return from_bits(bits_ ^ 0x8000U); }
  constexpr ShortFloat operator+() const { return *this; }
  constexpr ShortFloat& operator++() { return *this += 1; }
  constexpr ShortFloat& operator--() { return *this -= 1; }
  constexpr ShortFloat operator++(int) {
    const ShortFloat before = *this;
    ++*this;
    return before;
  }
  constexpr ShortFloat operator--(int) {
    const ShortFloat before = *this;
    --*this;
    return before;
  }

  static constexpr int kBias = (1 << (14 - Fraction)) - 1;
  static constexpr unsigned kInfinity = 0x7fffU >> Fraction << Fraction;

  std::uint16_t bits_;  // Public, so that the type can be a template argument.

 private:
  static constexpr std::uint16_t nearest(double value) {
    const auto wide = __builtin_bit_cast(std::uint64_t, value);
    const auto sign = static_cast<unsigned>(wide >> 48U & 0x8000U);
    if (value != value) return sign | kInfinity | 1U << (Fraction - 1);
    const int exponent = static_cast<int>(wide >> 52U & 0x7ffU) - 1023 + kBias;
    const int dropped = 52 - Fraction + (exponent < 1 ? 1 - exponent : 0);
    if (dropped > 53) return sign;
    const std::uint64_t digits = (wide & ((1ULL << 52U) - 1)) | 1ULL << 52U;
    const std::uint64_t rounded =
        (digits + (1ULL << (dropped - 1)) - 1 + (digits >> dropped & 1U)) >> dropped;
    // The leading digit, and any carry, add to the exponent.
    const std::uint64_t size =
        (static_cast<std::uint64_t>(exponent < 1 ? 0 : exponent - 1) << Fraction) + rounded;
    return sign | (size < kInfinity ? size : kInfinity);
  }
};

}  // namespace tilewright::compat

template <int Fraction>
class std::numeric_limits<tilewright::compat::ShortFloat<Fraction>>
    : public std::numeric_limits<float> {
  using Float = tilewright::compat::ShortFloat<Fraction>;

 public:
  static constexpr int digits = Fraction + 1;
  static constexpr int max_exponent = Float::kBias + 1;
  static constexpr int min_exponent = 2 - Float::kBias;
  // 0.30103 is log10(2).
  static constexpr int digits10 = Fraction * 30103 / 100000;
  static constexpr int max_digits10 = digits * 30103 / 100000 + 2;
  static constexpr int max_exponent10 = max_exponent * 30103 / 100000;
  static constexpr int min_exponent10 = (min_exponent - 1) * 30103 / 100000;
  static constexpr Float min() { return Float::from_bits(1U << Fraction); }
  static constexpr Float max() { return Float::from_bits(Float::kInfinity - 1); }
  static constexpr Float lowest() { return -max(); }
  static constexpr Float epsilon() { return 1.0 / (1 << Fraction); }
  static constexpr Float denorm_min() { return Float::from_bits(1); }
  static constexpr Float infinity() { return Float::from_bits(Float::kInfinity); }
  static constexpr Float quiet_NaN() { return std::numeric_limits<double>::quiet_NaN(); }
};
