// The host functions that say how many bytes of scratch space a high-level function needs at least,
// and how many it can use at most. Where the vendor has not published the device's need, the
// minimum here is one repeat (256 bytes).
#pragma once

#include <algorithm>

#include "tilewright_host/shape.h"
#include "tiling/platform/platform_ascendc.h"

namespace ge {

struct Shape : gert::Shape {
  Shape() = default;
  explicit Shape(const std::vector<int64_t>& extents)
      : gert::Shape(extents.data(), extents.size()) {}
  std::vector<int64_t> GetDims() const { return {begin(), end()}; }
};

}  // namespace ge

namespace tilewright::scratch {

constexpr int64_t kRepeat = 256;

/// A shape seen as a matrix, whose columns are its last axis.
inline int64_t columns_of(const ge::Shape& shape) {
  return shape.IsScalar() ? 1 : shape.GetDim(shape.GetDimNum() - 1);
}
inline int64_t rows_of(const ge::Shape& shape) {
  return shape.GetShapeSize() / std::max<int64_t>(columns_of(shape), 1);
}
constexpr int64_t whole_blocks(int64_t bytes) { return (bytes + 31) / 32 * 32; }
constexpr int64_t power_of_two_below(int64_t limit) {
  int64_t power = 1;
  while (2 * power < limit) power *= 2;
  return power;
}

inline void give(int64_t wanted, int64_t needed, uint32_t& most, uint32_t& least) {
  least = static_cast<uint32_t>(needed);
  most = static_cast<uint32_t>(std::max(wanted, needed));
}
/// The bounds for a function that keeps `copies` temporaries. At most, each is as long as the
/// source, whose elements have `size` bytes. At least, each is one repeat.
inline void give_copies(int64_t copies, const ge::Shape& shape, uint32_t size, uint32_t& most,
                        uint32_t& least) {
  give(copies * shape.GetShapeSize() * size, copies * kRepeat, most, least);
}

}  // namespace tilewright::scratch

namespace AscendC {

namespace tw_scratch = ::tilewright::scratch;

#define TW_BOUNDS uint32_t &most, uint32_t &least
#define TW_PLATFORM const platform_ascendc::PlatformAscendC&
// Defines the size queries of an element-wise function, from the number of temporaries that it
// keeps for 16-bit and for 32-bit elements.
#define TW_COPIES(Name, of_halves, of_floats)                                                    \
  inline void Get##Name##MaxMinTmpSize(const ge::Shape& shape, uint32_t size,                    \
                                       [[maybe_unused]] bool reuse, TW_BOUNDS) {                 \
    tw_scratch::give_copies(size == 2 ? (of_halves) : (of_floats), shape, size, most, least);    \
  }                                                                                              \
  inline void Get##Name##TmpBufferFactorSize(uint32_t size, uint32_t& copies, uint32_t& extra) { \
    [[maybe_unused]] constexpr bool reuse = false;                                               \
    copies = size == 2 ? (of_halves) : (of_floats);                                              \
    extra = 0;                                                                                   \
  }
TW_COPIES(Acos, 6, 2)
TW_COPIES(Acosh, 2, 1)
TW_COPIES(Asin, 6, 2)
TW_COPIES(Asinh, 3, 3)
TW_COPIES(Atan, 12, 5)
TW_COPIES(Atanh, 4, 1)
TW_COPIES(Ceil, 2, 1)
TW_COPIES(Cos, 8, reuse ? 2 : 3)
TW_COPIES(Cosh, 6, 2)
TW_COPIES(Erf, 8, 3)
TW_COPIES(Erfc, 16, 7)
TW_COPIES(Floor, 2, 0)
TW_COPIES(Fmod, 8, 1)
TW_COPIES(Frac, 4, 0)
TW_COPIES(GeGLU, 4, 0)
TW_COPIES(Log, 0, 0)
TW_COPIES(Log10, 0, 0)
TW_COPIES(Log2, 2, 0)
TW_COPIES(ReGlu, 6, 1)
TW_COPIES(Round, 1, 0)
TW_COPIES(Sigmoid, 1, 1)
TW_COPIES(Sign, 3, 3)
TW_COPIES(Sin, 8, reuse ? 2 : 3)
TW_COPIES(Sinh, 4, 1)
TW_COPIES(SwiGLU, 6, 0)
TW_COPIES(Tan, 10, 4)
TW_COPIES(Tanh, 4, 1)
TW_COPIES(Trunc, 2, 1)
TW_COPIES(Xor, 1, 1)
#undef TW_COPIES

inline void GetRoundMaxMinTmpSize(TW_PLATFORM platform, const ge::Shape& shape, uint32_t size,
                                  bool /*reuse*/, TW_BOUNDS) {
  const int extra = platform.GetCurNpuArch() == NpuArch::DAV_2002 ? 1 : 0;
  tw_scratch::give_copies((size == 2 ? 1 : 0) + extra, shape, size, most, least);
}
inline void GetSwiGLUMaxMinTmpSize(const ge::Shape& shape, uint32_t size, TW_BOUNDS, bool reuse) {
  GetSwiGLUMaxMinTmpSize(shape, size, reuse, most, least);
}
inline void GetSiluTmpSize(const ge::Shape&, uint32_t, bool, TW_BOUNDS) { most = least = 0; }
inline void GetSwishTmpSize(const ge::Shape&, uint32_t, bool, TW_BOUNDS) { most = least = 0; }
inline void GetClampMaxMinTmpSize(const ge::Shape& shape, uint32_t size, bool, TW_BOUNDS) {
  tw_scratch::give(shape.GetShapeSize(), size == 2 ? 128 : 64, most, least);
}
inline void GetPowerMaxMinTmpSize(const ge::Shape& a, const ge::Shape& b, bool isInteger,
                                  uint32_t size, bool /*reuse*/, TW_BOUNDS) {
  const int for_scalar = a.GetShapeSize() == 1 || b.GetShapeSize() == 1 ? 1 : 0;
  tw_scratch::give_copies(size == 2 ? 8 : (isInteger ? 6 : 5) + for_scalar,
                          a.GetShapeSize() > b.GetShapeSize() ? a : b, size, most, least);
}

inline void GetGeluMaxMinTmpSize(const ge::Shape& shape, uint32_t /*size*/, TW_BOUNDS) {
  tw_scratch::give_copies(3, shape, sizeof(float), most, least);
}
inline uint32_t GetGeluMinTmpSize(const ge::Shape&, uint32_t) { return 3 * tw_scratch::kRepeat; }
inline uint32_t GetGeluMaxTmpSize(const ge::Shape& shape, uint32_t size) {
  return std::max<uint32_t>(12 * shape.GetShapeSize(), GetGeluMinTmpSize(shape, size));
}

inline uint32_t GetConcatTmpSize(TW_PLATFORM platform, uint32_t count, uint32_t size) {
  return platform.GetCurNpuArch() == NpuArch::DAV_2002 ? 8 * count * size : 0;
}
inline uint32_t GetSortTmpSize(TW_PLATFORM platform, uint32_t count, uint32_t size) {
  return std::max(GetConcatTmpSize(platform, count, size), 8 * count);
}

enum class TopKMode { TOPK_NORMAL, TOPK_NSMALL };
inline bool GetTopKMaxMinTmpSize(TW_PLATFORM, int32_t /*inner*/, int32_t /*outter*/, bool /*reuse*/,
                                 bool /*hasIndex*/, TopKMode, bool /*largest*/, uint32_t /*size*/,
                                 TW_BOUNDS) {
  most = least = tw_scratch::kRepeat;
  return true;
}

enum class ReducePattern : uint32_t { AR, RA };

#define TW_BY_PATTERN(Name, along_rows)                                                            \
  inline void GetReduce##Name##MaxMinTmpSize(const ge::Shape& shape, ge::DataType dtype,           \
                                             ReducePattern pattern, bool /*innerPad*/, bool reuse, \
                                             TW_BOUNDS) {                                          \
    using namespace tw_scratch;                                                                    \
    const int64_t rows = rows_of(shape);                                                           \
    const int64_t columns = columns_of(shape);                                                     \
    const int64_t bytes = ge::GetSizeInBytes(columns, dtype);                                      \
    most = least = reuse                          ? 0                                              \
                   : pattern == ReducePattern::RA ? power_of_two_below(rows) * whole_blocks(bytes) \
                                                  : rows * (along_rows);                           \
  }
#define TW_HALVING (columns <= 64 ? 0 : 4 * power_of_two_below(columns))
#define TW_EXTREME (bytes <= 32 ? 0 : bytes < kRepeat ? 32 : kRepeat)
TW_BY_PATTERN(Sum, TW_HALVING)
TW_BY_PATTERN(Mean, TW_HALVING)
TW_BY_PATTERN(Prod, TW_HALVING)
TW_BY_PATTERN(Max, TW_EXTREME)
TW_BY_PATTERN(Min, TW_EXTREME)
TW_BY_PATTERN(Any, TW_EXTREME)
TW_BY_PATTERN(All, TW_EXTREME)
#undef TW_EXTREME
#undef TW_HALVING
#undef TW_BY_PATTERN

inline void GetSumMaxMinTmpSize(uint32_t count, uint32_t size, bool /*reuse*/, TW_BOUNDS) {
  const int64_t repeats = (int64_t{count} * size + tw_scratch::kRepeat - 1) / tw_scratch::kRepeat;
  most = least = tw_scratch::whole_blocks(repeats * size);
}
inline void GetMeanMaxMinTmpSize(uint32_t count, uint32_t /*size*/, uint32_t accumulatorSize,
                                 bool reuse, TW_BOUNDS) {
  GetSumMaxMinTmpSize(count, accumulatorSize, reuse, most, least);
}
inline void GetCumSumMaxMinTmpSize(const ge::Shape& shape, uint32_t size, bool isLastAxis,
                                   bool /*reuse*/, TW_BOUNDS) {
  most = least = isLastAxis  ? (size == 2 ? 96 : 128) * tw_scratch::columns_of(shape)
                 : size == 2 ? 4 * shape.GetShapeSize()
                             : 0;
}

// The trailing flags of these functions choose among the device's algorithms, which give the same
// values, so they are ignored.
#define TW_FOR_EACH_ROW(Name, needed)                                               \
  template <typename... Flags>                                                      \
  uint32_t Get##Name##MinTmpSize([[maybe_unused]] const ge::Shape& shape,           \
                                 [[maybe_unused]] uint32_t size, Flags...) {        \
    return needed;                                                                  \
  }                                                                                 \
  template <typename... Flags>                                                      \
  uint32_t Get##Name##MaxTmpSize(const ge::Shape& shape, uint32_t size, Flags...) { \
    return tw_scratch::rows_of(shape) * Get##Name##MinTmpSize(shape, size);         \
  }
TW_FOR_EACH_ROW(SoftMax, 4 * (32 / size + tw_scratch::columns_of(shape) + 64))
TW_FOR_EACH_ROW(LogSoftMax, GetSoftMaxMinTmpSize(shape, size))
TW_FOR_EACH_ROW(SoftMaxFlashV2, size == 2 ? 4 * (32 + tw_scratch::columns_of(shape) + 64) : 288)
TW_FOR_EACH_ROW(SoftMaxFlash, tw_scratch::kRepeat)
TW_FOR_EACH_ROW(SoftMaxGrad, tw_scratch::kRepeat)
#undef TW_FOR_EACH_ROW

inline bool GetRmsNormMaxMinTmpSize(const ge::Shape& shape, uint32_t size, TW_BOUNDS,
                                    bool /*isBasicBlock*/ = false) {
  const int64_t row = 4 * ((size == 2 ? 2 : 1) * tw_scratch::columns_of(shape) + 8);
  tw_scratch::give(tw_scratch::rows_of(shape) * row, row, most, least);
  return true;
}
/// The shape is {b, s, padded h, h}.
inline void GetLayerNormMaxMinTmpSize(const ge::Shape& shape, uint32_t size, bool reuse,
                                      TW_BOUNDS) {
  const int64_t rows = shape.GetDim(0) * shape.GetDim(1);
  const int64_t row = (reuse && size == 4 ? 2 : 3) * tw_scratch::whole_blocks(4 * shape.GetDim(2));
  const int64_t statistics = 2 * tw_scratch::whole_blocks(4 * rows);
  tw_scratch::give(rows * row + statistics, row + statistics, most, least);
}
inline void GetLayerNormMaxMinTmpSize(const ge::Shape& shape, uint32_t size, bool reuse,
                                      bool /*isComputeRstd*/, bool /*isOnlyOutput*/, TW_BOUNDS) {
  const int64_t length = tw_scratch::columns_of(shape);
  GetLayerNormMaxMinTmpSize(ge::Shape({1, tw_scratch::rows_of(shape), length, length}), size, reuse,
                            most, least);
}

inline void GetAscendQuantMaxMinTmpSize(const ge::Shape& shape, uint32_t /*size*/, TW_BOUNDS) {
  tw_scratch::give(2 * shape.GetShapeSize(), 2 * tw_scratch::kRepeat, most, least);
}
inline void GetAscendDequantMaxMinTmpSize(const ge::Shape&, uint32_t /*size*/, TW_BOUNDS) {
  most = least = tw_scratch::kRepeat;
}
inline void GetAscendAntiQuantMaxMinTmpSize(const ge::Shape&, const ge::Shape& /*scaleShape*/,
                                            bool /*transposed*/, ge::DataType, ge::DataType,
                                            TW_BOUNDS) {
  most = least = tw_scratch::kRepeat;
}

inline void GetBroadCastMaxMinTmpSize(TW_PLATFORM, const ge::Shape& /*from*/,
                                      const ge::Shape& /*to*/, uint32_t /*size*/, bool /*reuse*/,
                                      TW_BOUNDS) {
  most = least = tw_scratch::kRepeat;
}
inline void GetUnPadMaxMinTmpSize(TW_PLATFORM, const ge::Shape& shape, uint32_t size, TW_BOUNDS) {
  constexpr int64_t kRowsAtOnce = 16;
  tw_scratch::give(shape.GetShapeSize() * size,
                   std::max(kRowsAtOnce * shape.GetDim(1) * size, tw_scratch::kRepeat), most,
                   least);
}

#undef TW_PLATFORM
#undef TW_BOUNDS

}  // namespace AscendC
