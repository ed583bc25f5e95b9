// result = base ** exponent, with broadcasting. The three dtypes are independent: each is one of
// float, half, bfloat16_t, int32_t, int16_t, int8_t and uint8_t. An integer result is computed in
// integers, so it is exact and wraps; any other is computed in float.
#pragma once

#include "kernel_operator.h"

namespace power_op {

using namespace AscendC;

constexpr int32_t kTile = 2048;
constexpr uint32_t kTileBytes = kTile * sizeof(float);

template <typename T>
constexpr bool kIsInteger = Std::is_integral_v<T>;

/// The chip casts 8-bit integers only to half, and 16-bit ones to no other integer.
template <typename Wide, typename T>
__aicore__ inline void Widen(const LocalTensor<Wide>& to, const LocalTensor<T>& from,
                             TBuf<>& scratch, int32_t count) {
  if constexpr (Std::is_same_v<T, Wide>) {
    Muls(to, from, Wide(1), count);
  } else if constexpr (sizeof(T) == 1) {
    Cast(scratch.Get<half>(), from, RoundMode::CAST_NONE, count);
    Cast(to, scratch.Get<half>(), kIsInteger<Wide> ? RoundMode::CAST_RINT : RoundMode::CAST_NONE,
         count);
  } else if constexpr (kIsInteger<Wide>) {
    Cast(scratch.Get<float>(), from, RoundMode::CAST_NONE, count);
    Cast(to, scratch.Get<float>(), RoundMode::CAST_RINT, count);
  } else {
    Cast(to, from, RoundMode::CAST_NONE, count);
  }
}

/// This overwrites `from`.
template <typename T, typename Wide>
__aicore__ inline void Narrow(const LocalTensor<T>& to, const LocalTensor<Wide>& from,
                              TBuf<>& scratch, int32_t count) {
  if constexpr (Std::is_same_v<T, Wide>) {
    Muls(to, from, Wide(1), count);
  } else if constexpr (!kIsInteger<T>) {
    Cast(to, from, RoundMode::CAST_RINT, count);
  } else {
    // Casts saturate, so first we keep only the low bits, extended as T extends them.
    using Extended = Std::conditional_t<Std::is_signed_v<T>, int32_t, uint32_t>;
    constexpr int kDropped = 32 - 8 * sizeof(T);
    const auto bits = from.template ReinterpretCast<uint32_t>();
    const auto extended = from.template ReinterpretCast<Extended>();
    ShiftLeft(bits, bits, kDropped, count);
    ShiftRight(extended, extended, kDropped, count);
    if constexpr (sizeof(T) == 2) {
      Cast(to, from, RoundMode::CAST_NONE, count);
    } else {
      SetDeqScale(half(1));
      Cast(scratch.Get<half>(), from, RoundMode::CAST_NONE, count);
      Cast(to, scratch.Get<half>(), RoundMode::CAST_NONE, count);
    }
  }
}

template <typename Result>
using ComputedAs = Std::conditional_t<kIsInteger<Result>, int32_t, float>;

/// Brings pieces of one operand into local memory, in the type of the computation. Its strides
/// count elements, and are 0 along an axis that is broadcast. Along the last they are 0 or 1.
template <typename T, typename Wide>
class Operand {
 public:
  static_assert(kIsInteger<T> || !kIsInteger<Wide>);

  __aicore__ inline Operand(TPipe& pipe, GM_ADDR data, uint64_t rank, const uint64_t* shape,
                            const uint64_t* strides)
      : rank_(rank), shape_(shape), strides_(strides) {
    data_.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(data));
    pipe.InitBuffer(queue_, 2, kTile * sizeof(T));
    pipe.InitBuffer(widened_, kTileBytes);
  }

  /// The values for `count` results from `first` on, which lie in one row.
  __aicore__ inline LocalTensor<Wide> Fetch(uint64_t first, int32_t count, TBuf<>& scratch) {
    const LocalTensor<Wide> values = Values();
    const bool repeats = strides_[rank_ - 1] == 0;
    const int32_t loaded = repeats ? 1 : count;
    LocalTensor<T> tile = queue_.AllocTensor<T>();
    DataCopyPad(tile, data_[OffsetOf(first)], {1, loaded * sizeof(T), 0, 0, 0}, {});
    queue_.EnQue(tile);
    tile = queue_.DeQue<T>();
    Widen(values, tile, scratch, loaded);
    queue_.FreeTensor(tile);
    if (repeats) Duplicate(values, values.GetValue(0), count);
    return values;
  }

  __aicore__ inline LocalTensor<Wide> Values() const { return widened_.Get<Wide>(); }

 private:
  __aicore__ inline uint64_t OffsetOf(uint64_t position) const {
    uint64_t offset = 0;
    for (uint64_t axis = rank_; axis-- > 0; position /= shape_[axis]) {
      offset += position % shape_[axis] * strides_[axis];
    }
    return offset;
  }

  uint64_t rank_;
  const uint64_t* shape_;
  const uint64_t* strides_;
  GlobalTensor<T> data_;
  TQue<TPosition::VECIN, 1> queue_;
  TBuf<> widened_;
};

/// Computes the results from `first` up to `last`.
template <typename Result, typename Bases, typename Exponents>
__aicore__ inline void Raise(TPipe& pipe, Bases& bases, Exponents& exponents, GM_ADDR result,
                             uint64_t rowLength, uint64_t first, uint64_t last) {
  using Wide = ComputedAs<Result>;
  GlobalTensor<Result> results;
  results.SetGlobalBuffer(reinterpret_cast<__gm__ Result*>(result));
  TQue<TPosition::VECOUT, 1> computed;
  TBuf<> powers;
  TBuf<> scratch;
  pipe.InitBuffer(computed, 2, kTile * sizeof(Result));
  pipe.InitBuffer(powers, kTileBytes);
  pipe.InitBuffer(scratch, kTileBytes);

  while (first < last) {
    const auto count =
        static_cast<int32_t>(min(min(kTile, last - first), rowLength - first % rowLength));
    const LocalTensor<Wide> x = bases.Fetch(first, count, scratch);
    const LocalTensor<Wide> y = exponents.Fetch(first, count, scratch);
    Power(powers.Get<Wide>(), x, y, count);

    LocalTensor<Result> tile = computed.AllocTensor<Result>();
    Narrow(tile, powers.Get<Wide>(), scratch, count);
    computed.EnQue(tile);
    tile = computed.DeQue<Result>();
    DataCopyPad(results[first], tile, {1, count * sizeof(Result), 0, 0, 0});
    computed.FreeTensor(tile);
    first += count;
  }
}

}  // namespace power_op
