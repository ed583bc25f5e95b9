#include "chip/instructions/lanes.h"

#define TW_OUTLINE_MATH
#include "prelude/cpu.h"
#include "prelude/special.h"
#include "prelude/trigonometry.h"

#ifndef TW_LOOPS
#define TW_LOOPS kBaselineLoops
#endif

namespace tilewright::npu {
namespace {

using namespace prelude;

constexpr Lanes<kLoopLanes> kAll;
using Words = Vec<u16, kLoopLanes>;

template <class T>
TW_INLINE auto read(const LoopInput& input, i64 step) {
  return load(reinterpret_cast<const T*>(input.data + step * input.step), kAll);
}

template <class To, class From, class Formula, int... I>
void map(char* to, const LoopInput* from, i64 count) {
  const LoopInput inputs[] = {from[I]...};
  for (i64 step = 0; step < count / kLoopLanes; ++step) {
    store(reinterpret_cast<To*>(to) + step * kLoopLanes, Formula{}(read<From>(inputs[I], step)...),
          kAll);
  }
}

template <class To, class From, class Formula>
Loop unary(Formula /*formula*/) {
  return map<To, From, Formula, 0>;
}
template <class T, class Formula>
Loop binary(Formula /*formula*/) {
  return map<T, T, Formula, 0, 1>;
}
template <class T, class Formula>
Loop ternary(Formula /*formula*/) {
  return map<T, T, Formula, 0, 1, 2>;
}

// Formulas in a, b and c, which are vectors of type V.
#define TW_FORMULA(formula, ...) \
  []<class V>(__VA_ARGS__) __attribute__((always_inline)) { return formula; }
#define TW_CONVERSION(To, From, ...) unary<To, From>(TW_FORMULA((__VA_ARGS__), const V& a))
#define TW_UNARY(...) TW_CONVERSION(T, T, __VA_ARGS__)
#define TW_BINARY(...) binary<T>(TW_FORMULA((__VA_ARGS__), const V& a, const V& b))
#define TW_TERNARY(...) ternary<T>(TW_FORMULA((__VA_ARGS__), const V& a, const V& b, const V& c))

/// Calls `choose` with a value of the dtype's type.
template <class Choose>
Loop for_dtype(DType dtype, const Choose& choose) {
  switch (dtype) {
    case DType::Int8: return choose(i8{});
    case DType::Int16: return choose(i16{});
    case DType::Int32: return choose(i32{});
    case DType::Int64: return choose(i64{});
    case DType::Bool:
    case DType::UInt8: return choose(u8{});
    case DType::UInt16: return choose(u16{});
    case DType::UInt32: return choose(u32{});
    case DType::UInt64: return choose(u64{});
    case DType::Float16: return choose(f16{});
    case DType::BFloat16: return choose(bf16{});
    case DType::Float32: return choose(f32{});
    default: return nullptr;
  }
}

template <class T>
concept Real = Float<T> || Half<T>;

template <class V>
TW_INLINE V relu(const V& x) {
  return maximum(x, V(0));
}

template <class V>
TW_INLINE V gelu_by_tanh(const V& x) {
  return x * sigmoid(V(1.59576912F) * (x + V(0.044715F) * x * x * x));
}

template <class V>
TW_INLINE V gelu_by_parabola(const V& x) {
  const V distance = minimum(V(0.7071F) * abs(x), V(1.769F)) - V(1.769F);
  return x * (V(0.5F) + copysign(V(0.5F) - V(0.1444F) * distance * distance, x));
}

/// Halves are computed as floats, so it is T that says which values are subnormal.
template <class T, class V>
TW_INLINE V flushed(const V& x) {
  constexpr f32 kSmallest = kSame<T, f16> ? 0x1p-14F : 0x1p-126F;
  return blend(abs(x) < kSmallest, copysign(V(0), x), x);
}

template <class T>
Loop flushing_loop(Op op) {
  if constexpr (kSame<T, f16> || kSame<T, f32>) {
    switch (op) {
      case Op::Div: return TW_BINARY(flushed<T>(flushed<T>(a) / flushed<T>(b)));
      case Op::Exp: return TW_UNARY(flushed<T>(exp(a)));
      case Op::Ln: return TW_UNARY(log(flushed<T>(a)));
      case Op::Log2: return TW_UNARY(log2(flushed<T>(a)));
      case Op::Log10: return TW_UNARY(log10(flushed<T>(a)));
      case Op::Sqrt: return TW_UNARY(sqrt(flushed<T>(a)));
      case Op::Reciprocal: return TW_UNARY(flushed<T>(V(1) / flushed<T>(a)));
      case Op::Rsqrt: return TW_UNARY(rsqrt(flushed<T>(a)));
      default: break;
    }
  }
  return nullptr;
}

/// a * b + c with one rounding. In FP32, the sum of halves would be rounded twice.
template <class T, class V>
TW_INLINE V fused(const V& a, const V& b, const V& c) {
  if constexpr (Half<T>) {
    return to_float<T>(convert<f64>(a) * convert<f64>(b) + convert<f64>(c));
  } else {
    return mul_add(a, b, c);
  }
}

template <Rounding Mode, class V>
TW_INLINE V whole(const V& x) {
  if constexpr (Mode == Rounding::NearestAway) {
    return trunc(x + copysign(V(0x1.fffffep-2F), x));  // Adding a full half would round twice.
  } else {
    return round_whole<Mode == Rounding::Odd ? Rounding::Trunc : Mode>(x);
  }
}

template <class T>
Loop real_loop(Op op) {
  constexpr f32 kLargest = kSame<T, f16> ? 65504.0F : 0x1.fep127F;
  switch (op) {
    case Op::Div: return TW_BINARY(a / b);
    case Op::Exp: return TW_UNARY(exp(a));
    case Op::Ln:
    case Op::Log: return TW_UNARY(log(a));
    case Op::Sqrt: return TW_UNARY(sqrt(a));
    case Op::Reciprocal: return TW_UNARY(V(1) / a);
    case Op::Rsqrt: return TW_UNARY(rsqrt(a));
    case Op::LeakyRelu: return TW_BINARY(blend(a < 0, a * b, a));
    case Op::ExpSub: return TW_BINARY(exp(a - b));
    case Op::RoundAway: return TW_UNARY(whole<Rounding::NearestAway>(a));
    case Op::Not: return TW_CONVERSION(Unsigned<kBytes<T>>, Unsigned<kBytes<T>>, ~a);
    case Op::Hypot: return TW_BINARY(hypot(a, b));
    case Op::Floor: return TW_UNARY(floor(a));
    case Op::Ceil: return TW_UNARY(ceil(a));
    case Op::Trunc: return TW_UNARY(trunc(a));
    case Op::Round: return TW_UNARY(round(a));
    case Op::Frac: return TW_UNARY(a - trunc(a));
    case Op::Sin: return TW_UNARY(sin(a));
    case Op::Cos: return TW_UNARY(cos(a));
    case Op::Tan: return TW_UNARY(tan(a));
    case Op::Asin: return TW_UNARY(asin(a));
    case Op::Acos: return TW_UNARY(acos(a));
    case Op::Atan: return TW_UNARY(atan(a));
    case Op::Asinh: return TW_UNARY(asinh(a));
    case Op::Acosh: return TW_UNARY(acosh(a));
    case Op::Atanh: return TW_UNARY(atanh(a));
    case Op::Sinh: return TW_UNARY(sinh(a));
    case Op::Cosh: return TW_UNARY(cosh(a));
    case Op::Tanh: return TW_UNARY(tanh(a));
    case Op::Erf: return TW_UNARY(erf(a));
    case Op::Erfc: return TW_UNARY(erfc(a));
    case Op::Sigmoid: return TW_UNARY(sigmoid(a));
    case Op::Log2: return TW_UNARY(log2(a));
    case Op::Log10: return TW_UNARY(log10(a));
    case Op::Gelu: return TW_UNARY(gelu_by_tanh(a));
    case Op::FasterGelu: return TW_UNARY(a * sigmoid(V(1.702F) * a));
    case Op::FasterGeluV2: return TW_UNARY(gelu_by_parabola(a));
    case Op::Swish: return TW_BINARY(a * sigmoid(b * a));
    case Op::SwiGlu: return TW_TERNARY(a * (b * sigmoid(c * b)));
    case Op::GeGlu: return TW_BINARY(a * gelu_by_tanh(b));
    case Op::ReGlu: return TW_BINARY(a * relu(b));
    case Op::Saturate:
      return TW_UNARY(blend(a == a, at_least(at_most(a, kLargest), -kLargest), V(0)));
    default: return nullptr;
  }
}

template <class T>
Loop integer_loop(Op op) {
  if constexpr (kBytes<T> == 4) {
    using Wide = Choose<kSigned<T>, i64, u64>;
    if (op == Op::MulHigh) return TW_BINARY(convert<T>(convert<Wide>(a) * convert<Wide>(b) >> 32));
  }
  switch (op) {
    case Op::Div: return TW_BINARY(detail::quotient(a, b));
    case Op::Not: return TW_UNARY(~a);
    case Op::And: return TW_BINARY(a & b);
    case Op::Or: return TW_BINARY(a | b);
    case Op::Xor: return TW_BINARY(a ^ b);
    // On the device, a left shift keeps the sign bit of a signed number.
    case Op::ShiftLeft: return TW_BINARY((shift_left(a, b) & kHighest<T>) | (a & kLowest<T>));
    case Op::ShiftRight: return TW_BINARY(shift_right(a, b));
    case Op::ShiftRightRounding:
      return TW_BINARY(shift_right(a, b) + blend(b == 0, V(0), shift_right(a, b - 1) & 1));
    default: return nullptr;
  }
}

template <class T>
Loop elementwise_loop(Op op) {
  switch (op) {
    case Op::Add: return TW_BINARY(a + b);
    case Op::Sub: return TW_BINARY(a - b);
    case Op::Mul: return TW_BINARY(a * b);
    case Op::Max:
    case Op::ClampMin: return TW_BINARY(maximum(a, b));
    case Op::Min:
    case Op::ClampMax: return TW_BINARY(minimum(a, b));
    case Op::Clamp: return TW_TERNARY(minimum(maximum(a, b), c));
    case Op::AddRelu: return TW_BINARY(relu(a + b));
    case Op::SubRelu: return TW_BINARY(relu(a - b));
    case Op::Abs: return TW_UNARY(abs(a));
    case Op::Neg: return TW_UNARY(-a);
    case Op::AbsSub: return TW_BINARY(abs(a - b));
    case Op::Fma: return TW_TERNARY(fused<T>(a, b, c));
    case Op::Relu: return TW_UNARY(relu(a));
    case Op::Sign: return TW_UNARY(blend(a > 0, V(1), V(0)) - blend(a < 0, V(1), V(0)));
    case Op::MulAddDst: return TW_TERNARY(mul_add(a, b, c));
    case Op::FusedMulAdd: return TW_TERNARY(mul_add(a, c, b));
    case Op::MulAddRelu: return TW_TERNARY(relu(mul_add(a, c, b)));
    case Op::Power: return TW_BINARY(pow(a, b));
    case Op::Fmod: return TW_BINARY(fmod(a, b));
    // Copy as integers, so that every NaN keeps its bits.
    case Op::Copy: return TW_CONVERSION(Unsigned<kBytes<T>>, Unsigned<kBytes<T>>, a);
    default: break;
  }
  if constexpr (Real<T>) {
    return real_loop<T>(op);
  } else {
    return integer_loop<T>(op);
  }
}

template <class T, class Formula>
void pack_bits(char* to, const LoopInput* from, i64 count) {
  constexpr u64 kGatherLowBits = 0x0102040810204080;
  for (i64 step = 0; step < count / kLoopLanes; ++step) {
    u64 truths[2];
    store(reinterpret_cast<b8*>(truths), Formula{}(read<T>(from[0], step), read<T>(from[1], step)),
          kAll);
    for (const u64 eight : truths) *to++ = static_cast<char>(eight * kGatherLowBits >> 56U);
  }
}

template <class T>
Loop compare_loop(Comparison comparison) {
#define TW_BITS(formula) pack_bits<T, decltype(TW_FORMULA(formula, const V& a, const V& b))>
  switch (comparison) {
    case Comparison::Less: return TW_BITS(a < b);
    case Comparison::Greater: return TW_BITS(a > b);
    case Comparison::Equal: return TW_BITS(a == b);
    case Comparison::LessEqual: return TW_BITS(a <= b);
    case Comparison::GreaterEqual: return TW_BITS(a >= b);
    // False for NaN, like every comparison on the device.
    case Comparison::NotEqual: return TW_BITS((a < b) | (a > b));
  }
  return nullptr;
}

template <class T>
void select_by_bits(char* to, const LoopInput* from, i64 count) {
  const Words places = Words(1) << Words::iota();
  for (i64 step = 0; step < count / kLoopLanes; ++step) {
    u16 bits = 0;
    __builtin_memcpy(&bits, from[0].data + step * from[0].step, sizeof bits);
    store(reinterpret_cast<T*>(to) + step * kLoopLanes,
          prelude::select((places & bits) != 0, read<T>(from[1], step), read<T>(from[2], step)),
          kAll);
  }
}

template <class T, class Formula>
void fold_neighbours(char* to, const LoopInput* from, i64 count) {
  const auto evens = [](const char* pairs) {
    if constexpr (kBytes<T> == 8) {
      T lanes[kLoopLanes];
      for (int i = 0; i < kLoopLanes; ++i) __builtin_memcpy(&lanes[i], pairs + 16 * i, 8);
      return load(lanes, kAll);
    } else {
      using Pair = Vec<Unsigned<2 * kBytes<T>>, kLoopLanes>;
      return detail::from_raw<T>(
          convert<Unsigned<kBytes<T>>>(Pair::load(pairs)).template as<detail::Raw<T>>());
    }
  };
  for (i64 i = 0; i < count; i += kLoopLanes) {
    const char* pairs = from->data + 2 * i * kBytes<T>;
    store(reinterpret_cast<T*>(to) + i, Formula{}(evens(pairs), evens(pairs + kBytes<T>)), kAll);
  }
}

template <class T>
Loop fold_loop(Reduction reduction) {
#define TW_FOLD(...) fold_neighbours<T, decltype(TW_FORMULA((__VA_ARGS__), const V& a, const V& b))>
  switch (reduction) {
    case Reduction::Sum: return TW_FOLD(a + b);
    case Reduction::Max: return TW_FOLD(maximum(a, b));
    case Reduction::Min: return TW_FOLD(minimum(a, b));
  }
  return nullptr;
}

template <class T>
Loop widen_loop() {
  using Wide = Choose<Real<T>, f32, Choose<kBytes<T> == 8 || kSame<T, u32>, i64, i32>>;
  return TW_CONVERSION(Wide, T, convert<Wide>(a));
}

template <class From, class To, Rounding Mode>
Loop rounding_loop(Overflow overflow) {
  if constexpr (kSame<From, f32> && kSame<To, f32>) {
    return TW_CONVERSION(To, From, whole<Mode>(a) + 0.0F);
  } else if constexpr (Real<To>) {
    return TW_CONVERSION(To, From, to_float<To, Mode>(a));
  } else if (overflow == Overflow::Saturate) {
    return TW_CONVERSION(To, From, saturate_to<To>(whole<Mode>(a)));
  } else {
    return TW_CONVERSION(To, From, wrap_to<To>(whole<Mode>(a)));
  }
}

template <class From, class To>
Loop narrow_loop(CastMode mode, Overflow overflow) {
  if constexpr (!Real<From> && !Real<To>) {
    constexpr bool kNarrower = kBytes<To> < kBytes<From>;
    constexpr From kLow = kNarrower || !kSigned<To> ? From(kLowest<To>) : kLowest<From>;
    constexpr From kHigh = kNarrower ? From(kHighest<To>) : kHighest<From>;
    if (overflow == Overflow::Wrap) return TW_CONVERSION(To, From, convert<To>(a));
    return TW_CONVERSION(To, From, convert<To>(at_most(at_least(a, kLow), kHigh)));
  } else {
    switch (mode) {
      case CastMode::None:
      case CastMode::Rint: return rounding_loop<From, To, Rounding::NearestEven>(overflow);
      case CastMode::Round: return rounding_loop<From, To, Rounding::NearestAway>(overflow);
      case CastMode::Floor: return rounding_loop<From, To, Rounding::Floor>(overflow);
      case CastMode::Ceil: return rounding_loop<From, To, Rounding::Ceil>(overflow);
      case CastMode::Trunc: return rounding_loop<From, To, Rounding::Trunc>(overflow);
      case CastMode::Odd: return rounding_loop<From, To, Rounding::Odd>(overflow);
    }
    return nullptr;
  }
}

void dequantise(char* to, const LoopInput* from, i64 count) {
  for (i64 step = 0; step < count / kLoopLanes; ++step) {
    const auto exact =
        convert<f64>(read<i32>(from[0], step)) * convert<f64>(read<f32>(from[1], step));
    store(reinterpret_cast<f16*>(to) + step * kLoopLanes, to_float<f16>(exact), kAll);
  }
}

}  // namespace

// NOLINTNEXTLINE(bugprone-throwing-static-initialization)
constinit const Loops TW_LOOPS = {
    .elementwise =
        [](Op op, DType dtype) {
          return for_dtype(dtype, [=]<class T>(T) { return elementwise_loop<T>(op); });
        },
    .flushing =
        [](Op op, DType dtype) {
          return for_dtype(dtype, [=]<class T>(T) { return flushing_loop<T>(op); });
        },
    .compare =
        [](Comparison comparison, DType dtype) {
          return for_dtype(dtype, [=]<class T>(T) { return compare_loop<T>(comparison); });
        },
    .select = [](int bytes) -> Loop {
      switch (bytes) {
        case 1: return select_by_bits<u8>;
        case 2: return select_by_bits<u16>;
        case 4: return select_by_bits<u32>;
        case 8: return select_by_bits<u64>;
        default: return nullptr;
      }
    },
    .fold_pairs =
        [](Reduction reduction, DType dtype) {
          return for_dtype(dtype, [=]<class T>(T) { return fold_loop<T>(reduction); });
        },
    .widen = [](DType from) { return for_dtype(from, []<class T>(T) { return widen_loop<T>(); }); },
    .narrow =
        [](DType from, DType to, CastMode mode, Overflow overflow) {
          return for_dtype(to, [=]<class To>(To) {
            if (from == DType::Float32) return narrow_loop<f32, To>(mode, overflow);
            if (from == DType::Int32) return narrow_loop<i32, To>(mode, overflow);
            return narrow_loop<i64, To>(mode, overflow);
          });
        },
    .dequantise = dequantise,
};

}  // namespace tilewright::npu
