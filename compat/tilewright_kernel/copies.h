// The fields of parameter structs are wider than the device's, so that the checker can see a value
// that does not fit. The model then truncates it as the device would.
#pragma once

#include "tilewright_kernel/tensors.h"

namespace AscendC {

struct DataCopyParams {
  constexpr DataCopyParams() : DataCopyParams(1, 0, 0, 0) {}
  constexpr DataCopyParams(tw_::Integer count, tw_::Integer length, tw_::Integer src,
                           tw_::Integer dst)
      : blockCount(count), blockLen(length), srcStride(src), dstStride(dst) {}

  int64_t blockCount;
  int64_t blockLen;
  union {
    int64_t srcStride;
    int64_t srcGap;
  };
  union {
    int64_t dstStride;
    int64_t dstGap;
  };
};

struct DataCopyExtParams {
  DataCopyExtParams() = default;
  constexpr DataCopyExtParams(tw_::Integer count, tw_::Integer length, tw_::Integer src,
                              tw_::Integer dst, tw_::Integer reserved)
      : blockCount(count), blockLen(length), srcStride(src), dstStride(dst), rsv(reserved) {}

  int64_t blockCount = 1;
  int64_t blockLen = 0;
  int64_t srcStride = 0;
  int64_t dstStride = 0;
  int64_t rsv = 0;
};

template <typename T>
struct DataCopyPadExtParams {
  DataCopyPadExtParams() = default;
  template <typename U = T>
  constexpr DataCopyPadExtParams(bool pads, tw_::Integer left, tw_::Integer right, U value)
      : isPad(pads), leftPadding(left), rightPadding(right), paddingValue(static_cast<T>(value)) {}

  bool isPad = false;
  int64_t leftPadding = 0;
  int64_t rightPadding = 0;
  T paddingValue{};
};

template <typename T>
DataCopyPadExtParams(bool, tw_::Integer, tw_::Integer, T) -> DataCopyPadExtParams<T>;

/// Here `paddingValue` holds the bits of an element, and not its numeric value.
struct DataCopyPadParams {
  DataCopyPadParams() = default;
  constexpr DataCopyPadParams(bool pads, tw_::Integer left, tw_::Integer right, tw_::Integer value)
      : isPad(pads), leftPadding(left), rightPadding(right), paddingValue(value.value) {}

  bool isPad = false;
  int64_t leftPadding = 0;
  int64_t rightPadding = 0;
  uint64_t paddingValue = 0;
};

#if __NPU_ARCH__ >= 3510
enum class PaddingMode : uint8_t { Normal, Compact };
#else
enum class PaddingMode : uint8_t { Normal };
#endif

}  // namespace AscendC

namespace tilewright::compat {

template <class Params>
Chunks chunks(Chunks::Form form, const Params& params, AscendC::PaddingMode mode = {}) {
  return {form,
          params.blockCount,
          params.blockLen,
          params.srcStride,
          params.dstStride,
          mode != AscendC::PaddingMode::Normal};
}

template <class Params>
Padding padding(const Params& params) {
  return {params.isPad, params.leftPadding, params.rightPadding, bits_of(params.paddingValue)};
}

}  // namespace tilewright::compat

namespace AscendC {

#define TW_DATA_COPY(To, From)                                                                 \
  template <typename T>                                                                        \
  void DataCopy(const To<T>& dst, const From<T>& src, uint32_t count, TW_SITE) {               \
    constexpr tw_::Type kType = tw_::type_of<T>();                                             \
    tw_::copy(TW_CALL, dst.tw_view, src.tw_view, kType,                                        \
              {tw_::Chunks::Form::Bytes, 1, int64_t{count} * kType.bits / 8});                 \
  }                                                                                            \
  template <typename T>                                                                        \
  void DataCopy(const To<T>& dst, const From<T>& src, const DataCopyParams& params, TW_SITE) { \
    tw_::copy(TW_CALL, dst.tw_view, src.tw_view, tw_::type_of<T>(),                            \
              tw_::chunks(tw_::Chunks::Form::Blocks, params));                                 \
  }
TW_DATA_COPY(LocalTensor, GlobalTensor)
TW_DATA_COPY(GlobalTensor, LocalTensor)
TW_DATA_COPY(LocalTensor, LocalTensor)
#undef TW_DATA_COPY

#define TW_DATA_COPY_PAD(Params, Pad, form)                                                     \
  template <typename T, PaddingMode mode = PaddingMode::Normal>                                 \
  void DataCopyPad(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const Params& params, \
                   const Pad& pad, TW_SITE) {                                                   \
    tw_::copy(TW_CALL, dst.tw_view, src.tw_view, tw_::type_of<T>(),                             \
              tw_::chunks(tw_::Chunks::Form::form, params, mode), tw_::padding(pad));           \
  }                                                                                             \
  template <typename T, PaddingMode mode = PaddingMode::Normal>                                 \
  void DataCopyPad(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const Params& params, \
                   TW_SITE) {                                                                   \
    tw_::copy(TW_CALL, dst.tw_view, src.tw_view, tw_::type_of<T>(),                             \
              tw_::chunks(tw_::Chunks::Form::form, params, mode));                              \
  }
TW_DATA_COPY_PAD(DataCopyExtParams, DataCopyPadExtParams<tw_::As<T>>, PaddedWide)
TW_DATA_COPY_PAD(DataCopyParams, DataCopyPadParams, Padded)
#undef TW_DATA_COPY_PAD

template <typename T, TPosition = TPosition::MAX>
void SetPadValue(T value, TW_SITE) {
  tw_::check_on_other_chips(TW_CALL);
  tw_::set_pad_value(tw_::bits_of(value));
}

template <typename T>
void SetAtomicAdd(TW_SITE) {
  tw_::set_atomic(tw_::Op::Add, tw_::type_of<T>(), TW_CALL);
}
template <typename T>
void SetAtomicMax(TW_SITE) {
  tw_::set_atomic(tw_::Op::Max, tw_::type_of<T>(), TW_CALL);
}
template <typename T>
void SetAtomicMin(TW_SITE) {
  tw_::set_atomic(tw_::Op::Min, tw_::type_of<T>(), TW_CALL);
}
inline void SetAtomicNone() { tw_::clear_atomic(); }
inline void DisableDmaAtomic() { tw_::clear_atomic(); }

#define TW_FILL(Name)                                                                        \
  template <typename T>                                                                      \
  void Name(const GlobalTensor<T>& dst, uint64_t count, tw_::As<T> value = {}, TW_SITE) {    \
    tw_::fill_global(TW_CALL, dst.tw_view, static_cast<int64_t>(count), tw_::scalar(value)); \
  }
TW_FILL(InitGlobalMemory)
TW_FILL(Fill)
TW_FILL(InitOutput)
#undef TW_FILL

}  // namespace AscendC
