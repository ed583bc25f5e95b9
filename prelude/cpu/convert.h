// Conversions between lane types, which move lanes from one register to another.
#pragma once

#include "registers.h"

namespace tilewright::prelude {
namespace detail {

template <int Step, int First = 0, class R, int... L>
TW_INLINE auto join(R low, R high, Sequence<L...>) {
  return __builtin_shufflevector(low, high, (First + Step * L)...);
}

/// The lanes of `x` that end up in register `Part` of a vector with `Width` lanes to a register.
template <int Width, int Part, class V>
TW_INLINE auto part(const V& x) {
  const auto whole = x.r[Part * Width / V::kWidth];
  Native<typename V::Lane, Width> piece;
  __builtin_memcpy(&piece,
                   reinterpret_cast<const typename V::Lane*>(&whole) + Part * Width % V::kWidth,
                   sizeof piece);
  return piece;
}

template <class To, class V, int... I>
TW_INLINE To widen(const V& x, Sequence<I...>) {
  return {{}, isa::widen<typename To::Lane>(part<To::kWidth, I>(x))...};
}

template <class To, class V, int... I>
TW_INLINE To narrow(const V& x, Sequence<I...>) {
  using Part = Native<typename To::Lane, V::kWidth>;
  using Whole = typename To::Register;
  constexpr UpTo<To::kWidth> kEach;
  if constexpr (To::kWidth == V::kWidth) {
    return {{}, __builtin_convertvector(x.r[I], Part)...};
  } else if constexpr (!Float<typename V::Lane> && !Float<typename To::Lane> && To::kWidth < 64) {
    return {{}, join<2>(Whole(x.r[2 * I]), Whole(x.r[2 * I + 1]), kEach)...};  // Little-endian.
  } else {
    return {{},
            join<1>(__builtin_convertvector(x.r[2 * I], Part),
                    __builtin_convertvector(x.r[2 * I + 1], Part), kEach)...};
  }
}

template <class To, class V, int... I>
TW_INLINE To from_f16_in_hardware(const V& bits, Sequence<I...>) {
  return {{}, isa::from_f16(part<To::kWidth, I>(bits))...};
}

template <class To, class V, int... I>
TW_INLINE To to_f16_in_hardware(const V& x, Sequence<I...>) {
  if constexpr (To::kWidth == V::kWidth) {
    return {{}, isa::to_f16(x.r[I])...};
  } else {
    return {{},
            join<1>(isa::to_f16(x.r[2 * I]), isa::to_f16(x.r[2 * I + 1]), UpTo<To::kWidth>{})...};
  }
}

template <class To, class V, int... I>
TW_INLINE To odd_halves(const V& x, Sequence<I...>) {
  using Whole = typename To::Register;
  return {{}, join<2, 1>(Whole(x.r[2 * I]), Whole(x.r[2 * I + 1]), UpTo<To::kWidth>{})...};
}

}  // namespace detail

/// Integers wrap, and floats round to nearest. A float must fit the integer it becomes.
template <class T, class V>
TW_INLINE Vec<T, V::kLanes> convert(const V& x) {
  using From = typename V::Lane;
  using To = Vec<T, V::kLanes>;
  if constexpr (kSame<T, From>) {
    return x;
  } else if constexpr (kBytes<T> > kBytes<From> &&
                       (kBytes<T> > 2 * kBytes<From> || (Float<T> && kBytes<From> < 4))) {
    using Twice = Choose<kSigned<From>, Signed<2 * kBytes<From>>, Unsigned<2 * kBytes<From>>>;
    using Step = Choose<Float<T> && kBytes<Twice> == 4, i32, Twice>;  // Signed converts faster.
    return convert<T>(convert<Step>(x));
  } else if constexpr (Float<From> && !Float<T> && kBytes<T> > kBytes<From>) {
    return convert<T>(convert<f64>(x));
  } else if constexpr (kSame<From, u32> && kSame<T, f64>) {
    return convert<f64>((x ^ 0x80000000U).template as<i32>()) + 0x1p31;
  } else if constexpr (kBytes<T> > kBytes<From>) {
    return detail::widen<To>(x, typename To::Indices{});
  } else if constexpr (2 * kBytes<T> < kBytes<From>) {
    return convert<T>(convert<Signed<kBytes<From> / 2>>(x));
  } else {
    return detail::narrow<To>(x, typename To::Indices{});
  }
}

template <class V>
TW_INLINE auto upper_halves(const V& x) {
  using To = Vec<u16, V::kLanes>;
  if constexpr (V::kLanes > kFewestLanes) {
    return detail::odd_halves<To>(x, typename To::Indices{});
  } else {
    return convert<u16>(x >> 16U);
  }
}

template <class V>
TW_INLINE auto decode_f16_in_hardware(const V& bits) {
  using To = Vec<f32, V::kLanes>;
  return detail::from_f16_in_hardware<To>(bits, typename To::Indices{});
}

template <class V>
TW_INLINE auto encode_f16_in_hardware(const V& x) {
  using To = Vec<u16, V::kLanes>;
  return detail::to_f16_in_hardware<To>(x, typename To::Indices{});
}

}  // namespace tilewright::prelude
