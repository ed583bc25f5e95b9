// Vec<T, N>: N lanes of T. Each target defines it, and all that is built on it serves both.
#pragma once

#ifdef TW_CUDA
#include "cuda/registers.h"
#else
#include "cpu/convert.h"
#endif

namespace tilewright::prelude {

template <class V>
concept Floats = Float<typename V::Lane>;
template <class V>
concept Singles = kSame<typename V::Lane, f32>;
template <class V>
concept Doubles = kSame<typename V::Lane, f64>;
template <class V>
concept Integers = !Floats<V>;

template <class V, class U>
using VecOf = typename V::template Of<U>;
template <class V>
using FormatOf = Format<typename V::Lane>;

/// Like `blend`, for a mask of any width.
template <class M, class V>
TW_INLINE V select(const M& mask, const V& yes, const V& no) {
  return blend(convert<typename V::Mask::Lane>(mask), yes, no);
}

/// A function of the C library, in f64.
#define TW_LIBM(name) [](auto... x) { return TW_C(name)(x...); }

/// Applies a scalar function to each lane: for rare inputs and for what has no vector form.
template <class Result, class Function, class... V>
TW_RARE Result by_lane(Function function, V... operands) {
  typename Result::Lane lanes[Result::kLanes];
  for (int i = 0; i < Result::kLanes; ++i) {
    lanes[i] = static_cast<typename Result::Lane>(function(operands[i]...));
  }
  return Result::load(lanes);
}

}  // namespace tilewright::prelude
