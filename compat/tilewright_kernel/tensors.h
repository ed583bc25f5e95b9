#pragma once

#include "tilewright_kernel/bridge.h"

namespace AscendC {

enum class TPosition : uint8_t {
  GM,
  A1,
  A2,
  B1,
  B2,
  C1,
  C2,
  CO1,
  CO2,
  VECIN,
  VECOUT,
  VECCALC,
  LCM = VECCALC,
  SPM,
  TSCM,
  C2PIPE2GM,
  C2PIPE2LOCAL,
  MAX,
};
using QuePosition = TPosition;

enum class CMPMODE : uint8_t { LT, GT, EQ, LE, GE, NE };
enum class CacheMode {
  CACHE_MODE_DISABLE,
  CACHE_MODE_NORMAL,
  CACHE_MODE_LAST,
  CACHE_MODE_PERSISTENT = 4
};
enum class CacheRwMode { READ = 1, WRITE, RW };
enum class CacheLine : uint64_t { SINGLE_CACHE_LINE, ENTIRE_DATA_CACHE };
enum class DcciDst : uint64_t { CACHELINE_ALL, CACHELINE_UB, CACHELINE_OUT, CACHELINE_ATOMIC };
using TTagType = int32_t;

enum class DataFormat : uint8_t { ND, NZ, NCHW, NC1HWC0, NHWC };

struct ShapeInfo {
  ShapeInfo() = default;
  ShapeInfo(uint8_t rank, const uint32_t* extents, DataFormat format = DataFormat::ND)
      : ShapeInfo(rank, extents, rank, extents, format) {}
  ShapeInfo(uint8_t rank, const uint32_t* extents, uint8_t originalRank,
            const uint32_t* originalExtents, DataFormat format)
      : shapeDim(rank < 8 ? rank : 8),
        originalShapeDim(originalRank < 8 ? originalRank : 8),
        dataFormat(format) {
    std::memcpy(shape, extents, shapeDim * sizeof(uint32_t));
    std::memcpy(originalShape, originalExtents, originalShapeDim * sizeof(uint32_t));
  }

  uint8_t shapeDim = 0;
  uint8_t originalShapeDim = 0;
  uint32_t shape[8] = {};
  uint32_t originalShape[8] = {};
  DataFormat dataFormat = DataFormat::ND;
};

template <typename T>
class LocalTensor;

}  // namespace AscendC

namespace tilewright::compat {

constexpr Position position_for(AscendC::TPosition position) {
  return static_cast<Position>(position);
}
static_assert(position_for(AscendC::TPosition::C2PIPE2LOCAL) == Position::ScalesToLocal);

template <class T>
Operand tensor(const AscendC::LocalTensor<T>& given, std::int64_t block_stride = 1,
               std::int64_t repeat_stride = 8) {
  return {given.tw_view, type_of<T>(), block_stride, repeat_stride};
}

/// The right operand of an overloaded operator, with the caller's line. An operator cannot have a
/// default argument, so this implicit conversion captures the line.
template <class T>
struct Located {
  Located(const AscendC::LocalTensor<T>& given, Site where = here())
      : operand(tensor(given)), site(where) {}
  Operand operand;
  Site site;
};

/// An unevaluated `a + b` or `a < b`. Assigning it to a tensor runs the instruction.
template <class Operation>
struct Expression {
  Call call;
  Operation operation;
  Operand a;
  Operand b;
};

}  // namespace tilewright::compat

namespace AscendC {

template <typename T>
class LocalTensor {
 public:
  using PrimType = T;

  LocalTensor() = default;
  explicit LocalTensor(const tw_::LocalView& view) : tw_view(view) {}
  LocalTensor(TPosition position, uint32_t address, uint32_t count, TW_SITE)
      : tw_view(tw_::place_buffer(tw_::position_for(position), address, bytes_in(count), site)) {}

  /// The device's addresses have 32 bits, so an offset of 2^31 or more acts as a negative one.
  LocalTensor operator[](uint32_t offset) const {
    const int64_t bytes = bytes_in(static_cast<int32_t>(offset));
    return LocalTensor({tw_view.address + bytes, bytes < tw_view.bytes ? tw_view.bytes - bytes : 0,
                        tw_view.buffer});
  }
  template <typename U>
  LocalTensor<U> ReinterpretCast() const {
    return LocalTensor<U>(tw_view);
  }

  T GetValue(uint32_t index, TW_SITE) const {
    T value;
    tw_::get_value(tw_view, kIsPacked ? index / 2 : static_cast<int32_t>(index), &value, sizeof(T),
                   site);
    if constexpr (kIsPacked) value = value.storage >> index % 2 * 4;
    return value;
  }
  template <typename U>
  void SetValue(uint32_t index, const U& given, TW_SITE) const {
    auto value = static_cast<T>(given);
    if constexpr (kIsPacked) {
      auto& pair = *static_cast<uint8_t*>(tw_::element(tw_view, index / 2, 1, site));
      pair = (pair & 0xf0 >> index % 2 * 4) | value.storage << index % 2 * 4;
    } else {
      tw_::set_value(tw_view, static_cast<int32_t>(index), &value, sizeof(T), site);
    }
  }
  T& operator()(uint32_t index, TW_SITE) const {
    return *static_cast<T*>(tw_::element(tw_view, static_cast<int32_t>(index), sizeof(T), site));
  }

  uint32_t GetSize() const {
    return static_cast<uint32_t>(8 * tw_view.bytes / tw_::type_of<T>().bits);
  }
  void SetSize(uint32_t count) { tw_view.bytes = bytes_in(count); }
  uint32_t GetLength() const { return static_cast<uint32_t>(tw_view.bytes); }
  void SetBufferLen(uint32_t bytes) { tw_view.bytes = bytes; }
  uint64_t GetPhyAddr(uint32_t offset = 0, TW_SITE) const {
    return reinterpret_cast<uintptr_t>(tw_::expose((*this)[offset].tw_view, site));
  }
  int32_t GetPosition() const { return static_cast<int32_t>(tw_::position_of(tw_view)); }
  /// The shape is kept as a matrix, which is all that the functions on rows need of it.
  void SetShapeInfo(const ShapeInfo& info) {
    tw_shape[0] = 1;
    for (int axis = 0; axis + 1 < info.shapeDim; ++axis) tw_shape[0] *= info.shape[axis];
    if (info.shapeDim > 0) tw_shape[1] = tw_shape[2] = info.shape[info.shapeDim - 1];
    if (info.originalShapeDim > 0) tw_shape[2] = info.originalShape[info.originalShapeDim - 1];
  }
  void SetUserTag(TTagType tag) const { tw_::user_tag(tw_view) = tag; }
  TTagType GetUserTag() const { return tw_::user_tag(tw_view); }

#define TW_OPERATOR(op, Operation, which)                                                        \
  tw_::Expression<tw_::Operation> operator op(const tw_::Located<T>& other) const {              \
    return {                                                                                     \
        {"operator" #op, other.site}, tw_::Operation::which, tw_::tensor(*this), other.operand}; \
  }
  TW_OPERATOR(+, Op, Add)
  TW_OPERATOR(-, Op, Sub)
  TW_OPERATOR(*, Op, Mul)
  TW_OPERATOR(/, Op, Div)
  TW_OPERATOR(&, Op, And)
  TW_OPERATOR(|, Op, Or)
  TW_OPERATOR(<, Comparison, Less)
  TW_OPERATOR(>, Comparison, Greater)
  TW_OPERATOR(==, Comparison, Equal)
  TW_OPERATOR(<=, Comparison, LessEqual)
  TW_OPERATOR(>=, Comparison, GreaterEqual)
  TW_OPERATOR(!=, Comparison, NotEqual)
#undef TW_OPERATOR

  void operator=(const tw_::Expression<tw_::Op>& value) const {
    tw_::elementwise(value.call, value.operation, tw_::tensor(*this), {value.a, value.b},
                     tw_::counted(GetSize()));
  }
  void operator=(const tw_::Expression<tw_::Comparison>& value) const {
    tw_::compare(value.call, tw_::tensor(*this), value.a, value.b, value.operation,
                 tw_::counted(value.a.view.bytes / value.a.type.bytes()));
  }

  tw_::LocalView tw_view;
  uint32_t tw_shape[3] = {};  ///< The rows, their pitch and their length.

 private:
  static constexpr bool kIsPacked = std::is_same_v<T, int4b_t>;
  static int64_t bytes_in(int64_t count) { return count * tw_::type_of<T>().bits / 8; }
};

template <typename T>
class GlobalTensor {
 public:
  using PrimType = T;

  void SetGlobalBuffer(const T* buffer, uint64_t count = 0) {
    tw_view = {const_cast<char*>(reinterpret_cast<const volatile char*>(buffer)), 0,
               static_cast<int64_t>(bytes_in(count % (1ULL << 48U))), true};
  }

  GlobalTensor operator[](uint64_t offset) const {
    return {tw_::advanced(tw_view, bytes_in(offset), 1)};
  }
  template <typename U>
  GlobalTensor<U> ReinterpretCast() const {
    return {tw_view};
  }

  T GetValue(uint64_t index, TW_SITE) const {
    std::remove_const_t<T> value;
    tw_::get_value(tw_view, static_cast<int64_t>(index), &value, sizeof(T), site);
    return value;
  }
  void SetValue(uint64_t index, T value, TW_SITE) const {
    tw_::set_value(tw_view, static_cast<int64_t>(index), &value, sizeof(T), site);
  }
  T& operator()(uint64_t index, TW_SITE) const {
    return *static_cast<T*>(tw_::element(tw_view, static_cast<int64_t>(index), sizeof(T), site));
  }

  const T* GetPhyAddr() const { return GetPhyAddr(0); }
  T* GetPhyAddr(uint64_t offset) const {
    return reinterpret_cast<T*>(tw_view.base + tw_view.offset + bytes_in(offset));
  }
  uint64_t GetSize() const {
    return tw_view.declared > tw_view.offset
               ? 8 * (tw_view.declared - tw_view.offset) / tw_::type_of<T>().bits
               : 0;
  }
  template <CacheRwMode = CacheRwMode::RW>
  void SetL2CacheHint(CacheMode /*mode*/, TW_SITE) {
    tw_::check_on_other_chips(TW_CALL);
  }

  tw_::GlobalView tw_view;

 private:
  static uint64_t bytes_in(uint64_t count) {
    return tw_::type_of<T>().bits == 4 ? count / 2 : count * sizeof(T);
  }
};

template <typename T, CacheLine lines, DcciDst = DcciDst::CACHELINE_OUT>
void DataCacheCleanAndInvalid(const GlobalTensor<T>& tensor, TW_SITE) {
  tw_::flush_cache(lines == CacheLine::SINGLE_CACHE_LINE ? &tensor.tw_view : nullptr, site);
}
template <typename T, CacheLine lines, DcciDst = DcciDst::CACHELINE_UB>
void DataCacheCleanAndInvalid(const LocalTensor<T>& /*tensor*/) {}

}  // namespace AscendC
