// Scalar types and the few traits the prelude needs. The prelude includes no system header,
// because parsing one would cost more than compiling a kernel.
#pragma once

#ifdef TW_CUDA
#define TW_INLINE __device__ __forceinline__
#define TW_OUTLINE __device__ __noinline__
#define TW_RARE TW_OUTLINE
#define TW_CONSTEXPR __host__ __device__ constexpr
#define TW_C(name) ::name
#define TW_C_SINGLE(name) [](double x) { return ::name(x); }  // CUDA's tanf is past our bound.
#define TW_UNROLL _Pragma("unroll")
#else
#define TW_INLINE [[gnu::always_inline]] inline
#define TW_OUTLINE [[gnu::noinline]]
#define TW_RARE [[gnu::noinline, gnu::cold]]
#define TW_CONSTEXPR TW_INLINE constexpr
#define TW_C(name) __builtin_##name
#define TW_C_SINGLE(name) [](float x) { return __builtin_##name##f(x); }
#endif
#define TW_UNLIKELY(condition) __builtin_expect(static_cast<bool>(condition), 0)

// A long kernel defines TW_OUTLINE_MATH, so that each function is compiled once, not at each use.
#ifdef TW_OUTLINE_MATH
#define TW_MATH TW_OUTLINE
#else
#define TW_MATH TW_INLINE
#endif

namespace tilewright::prelude {

using i8 = signed char;
using i16 = short;
using i32 = int;
using i64 = long;
using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long;
using f32 = float;
using f64 = double;
static_assert(sizeof(i64) == 8);

// These three exist in memory only. In registers the floats are f32, and a truth value is a mask.
enum class f16 : u16 {};
enum class bf16 : u16 {};
enum class b8 : u8 {};

template <class A, class B>
inline constexpr bool kSame = false;
template <class A>
inline constexpr bool kSame<A, A> = true;
template <class T>
concept Float = kSame<T, f32> || kSame<T, f64>;
template <class T>
concept Half = kSame<T, f16> || kSame<T, bf16>;
template <class T>
inline constexpr bool kSigned = T(-1) < T(0);
template <class T>
inline constexpr int kBytes = static_cast<int>(sizeof(T));

template <bool Condition, class Then, class Else>
struct Choice {
  using Type = Then;
};
template <class Then, class Else>
struct Choice<false, Then, Else> {
  using Type = Else;
};
template <bool Condition, class Then, class Else>
using Choose = typename Choice<Condition, Then, Else>::Type;

template <int Bytes>
using Signed = Choose<Bytes == 1, i8, Choose<Bytes == 2, i16, Choose<Bytes == 4, i32, i64>>>;
template <int Bytes>
using Unsigned = Choose<Bytes == 1, u8, Choose<Bytes == 2, u16, Choose<Bytes == 4, u32, u64>>>;

inline constexpr f32 kInfinity = __builtin_bit_cast(f32, 0x7f800000U);
inline constexpr f32 kNaN = __builtin_bit_cast(f32, 0x7fc00000U);

template <class T>
inline constexpr T kHighest = static_cast<T>(~u64{0} >> (64 - 8 * kBytes<T> + int{kSigned<T>}));
template <class T>
inline constexpr T kLowest = static_cast<T>(~kHighest<T>);
template <Float T>
inline constexpr T kHighest<T> = kInfinity;
template <Float T>
inline constexpr T kLowest<T> = -kInfinity;

/// The layout of an IEEE 754 format.
template <Float T>
struct Format {
  using Bits = Unsigned<kBytes<T>>;
  static constexpr int kFraction = kSame<T, f32> ? 23 : 52;
  static constexpr int kBias = kSame<T, f32> ? 127 : 1023;
  static constexpr Bits kSign = Bits{1} << (8 * kBytes<T> - 1);
  /// Adding this to a small number rounds it, and leaves the integer in the sum's low bits.
  static constexpr T kShifter = T(Bits{3} << (kFraction - 1));

  TW_CONSTEXPR static T power_of_two(int exponent) {
    return __builtin_bit_cast(T, static_cast<Bits>(kBias + exponent) << kFraction);
  }
};

enum class Rounding : u8 { NearestEven, NearestAway, Floor, Ceil, Trunc, Odd };

}  // namespace tilewright::prelude
