// Mmad, which multiplies fractals, and Fixpipe, which takes the sums out of the cube core.
#pragma once

#include "tilewright_kernel/cube_loads.h"

inline namespace tilewright_yielding {
enum QuantMode_t {
  NoQuant,
  F322F16,
  F322BF16,
  DEQF16,
  VDEQF16,
  REQ8,
  VREQ8,
  QF322B8_PRE,
  VQF322B8_PRE
};
}  // namespace tilewright_yielding

namespace AscendC {
inline namespace tilewright_yielding {

using ::tilewright_yielding::QuantMode_t;

struct MmadParams {
  MmadParams() = default;
  constexpr MmadParams(tw_::Integer rows, tw_::Integer columns, tw_::Integer depth,
                       tw_::Integer flag, bool startsFromBias, bool startsFromZero)
      : m(rows),
        n(columns),
        k(depth),
        unitFlag(flag),
        cmatrixSource(startsFromBias),
        cmatrixInitVal(startsFromZero) {}
  /// The older form.
  constexpr MmadParams(tw_::Integer rows, tw_::Integer columns, tw_::Integer depth,
                       bool accumulates, int32_t /*fmOffset*/, bool /*enSsparse*/,
                       bool /*enWinogradA*/, bool /*enWinogradB*/)
      : m(rows), n(columns), k(depth), isBias(accumulates) {}

  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  int64_t unitFlag = 0;
  bool cmatrixSource = false;
  bool cmatrixInitVal = true;
  bool isBias = false;
  bool kDirectionAlign = false;
  bool disableGemv = false;
};

enum class HF32Mode { DISABLE, ENABLE };
enum class HF32TransMode { NEAREST_EVEN, NEAREST_ZERO };

enum class CO2Layout : uint8_t { NZ, ROW_MAJOR, COLUMN_MAJOR };
struct FixpipeConfig {
  CO2Layout format;
  bool isToUB = false;
};
inline constexpr FixpipeConfig CFG_NZ{CO2Layout::NZ};
inline constexpr FixpipeConfig CFG_ROW_MAJOR{CO2Layout::ROW_MAJOR};
inline constexpr FixpipeConfig CFG_COLUMN_MAJOR{CO2Layout::COLUMN_MAJOR};

struct FixpipeParamsV220 {
  constexpr FixpipeParamsV220(tw_::Integer columns = 0, tw_::Integer rows = 0, tw_::Integer src = 0,
                              tw_::Integer dst = 0, bool hasRelu = false,
                              QuantMode_t conversion = ::tilewright_yielding::NoQuant,
                              uint64_t scale = 0, tw_::Integer matrices = 1,
                              tw_::Integer srcMatrix = 0, tw_::Integer dstMatrix = 0,
                              tw_::Integer flag = 0, bool splitsChannels = false)
      : nSize(columns),
        mSize(rows),
        srcStride(src),
        dstStride(dst),
        reluEn(hasRelu),
        quantPre(conversion),
        deqScalar(scale),
        ndNum(matrices),
        srcNdStride(srcMatrix),
        dstNdStride(dstMatrix),
        unitFlag(flag),
        isChannelSplit(splitsChannels) {}

  int64_t nSize;
  int64_t mSize;
  int64_t srcStride;
  int64_t dstStride;
  bool reluEn;
  QuantMode_t quantPre;
  uint64_t deqScalar;
  int64_t ndNum;
  int64_t srcNdStride;
  int64_t dstNdStride;
  int64_t unitFlag;
  bool isChannelSplit;
};

template <CO2Layout layout = CO2Layout::ROW_MAJOR>
struct FixpipeParamsArch3510 {
  constexpr FixpipeParamsArch3510(tw_::Integer columns = 0, tw_::Integer rows = 0,
                                  tw_::Integer src = 0, tw_::Integer dst = 0)
      : nSize(columns), mSize(rows), srcStride(src), dstStride(dst) {}

  int64_t nSize;
  int64_t mSize;
  int64_t srcStride;
  int64_t dstStride;
  bool reluEn = false;
  QuantMode_t quantPre = ::tilewright_yielding::NoQuant;
  uint64_t deqScalar = 0;
  struct {
    int64_t ndNum = 1;
    int64_t srcNdStride = 0;
    int64_t dstNdStride = 0;
  } params;
  int64_t unitFlag = 0;
  bool isChannelSplit = false;
  int64_t dualDstCtrl = 0;
  int64_t subBlockId = 0;
};

}  // namespace tilewright_yielding
}  // namespace AscendC

namespace tilewright::compat {

inline Multiplication multiplication(const AscendC::MmadParams& params, bool has_bias) {
  using Start = Multiplication::Start;
  const bool starts_from_zero = params.cmatrixInitVal && !params.isBias;
  const Start start = has_bias               ? Start::Bias
                      : starts_from_zero     ? Start::Zero
                      : params.cmatrixSource ? Start::Bias
                                             : Start::Kept;
  return {params.m,           params.n, params.k, params.unitFlag, start, params.kDirectionAlign,
          !params.disableGemv};
}

/// Converts the fields that FixpipeParamsV220 and FixpipeParamsArch3510 have in the same units.
template <class Params>
FixOutput shared_fields(const Params& params, AscendC::CO2Layout layout) {
  using Conversion = FixOutput::Conversion;
  constexpr MatrixFormat kFormats[] = {MatrixFormat::Nz, MatrixFormat::RowMajor,
                                       MatrixFormat::ColumnMajor};
  // From DEQF16 on, the modes come in pairs: first the one with a single scale, and then the same
  // conversion with a scale for each column.
  const int scaled = params.quantPre - ::tilewright_yielding::DEQF16;
  const int conversion =
      scaled < 0 ? params.quantPre : static_cast<int>(Conversion::IntegerToHalf) + scaled / 2;
  return {params.mSize,
          params.nSize,
          params.srcStride,
          params.dstStride,
          1,
          0,
          0,
          params.unitFlag,
          kFormats[static_cast<int>(layout)],
          static_cast<Conversion>(conversion),
          scaled > 0 && scaled % 2 == 1,
          params.deqScalar,
          params.reluEn,
          params.isChannelSplit};
}

template <class T>
FixOutput fix_output(const AscendC::FixpipeParamsV220& params, AscendC::CO2Layout layout) {
  FixOutput output = shared_fields(params, layout);
  if (layout == AscendC::CO2Layout::NZ) {
    output.target_stride *= kBlockBytes / std::int64_t{sizeof(T)};
    return output;
  }
  output.matrices = params.ndNum;
  output.source_matrix_stride = params.srcNdStride * 256;
  output.target_matrix_stride = params.dstNdStride;
  return output;
}

template <class T, AscendC::CO2Layout own>
FixOutput fix_output(const AscendC::FixpipeParamsArch3510<own>& params, AscendC::CO2Layout layout) {
  FixOutput output = shared_fields(params, layout);
  output.split = static_cast<FixOutput::Split>(params.dualDstCtrl % 3);
  output.vector_core = static_cast<int>(params.subBlockId);
  output.matrices = params.params.ndNum;
  output.source_matrix_stride = params.params.srcNdStride * 16;
  output.target_matrix_stride = params.params.dstNdStride;
  return output;
}

}  // namespace tilewright::compat

namespace AscendC {

template <typename C, typename A, typename B>
void Mmad(const LocalTensor<C>& c, const LocalTensor<A>& a, const LocalTensor<B>& b,
          const MmadParams& params, TW_SITE) {
  tw_::multiply_fractals(TW_CALL, tw_::tensor(c), tw_::tensor(a), tw_::tensor(b), nullptr,
                         tw_::multiplication(params, false));
}
template <typename C, typename A, typename B, typename Bias>
void Mmad(const LocalTensor<C>& c, const LocalTensor<A>& a, const LocalTensor<B>& b,
          const LocalTensor<Bias>& bias, const MmadParams& params, TW_SITE) {
  const tw_::Operand row = tw_::tensor(bias);
  tw_::multiply_fractals(TW_CALL, tw_::tensor(c), tw_::tensor(a), tw_::tensor(b), &row,
                         tw_::multiplication(params, true));
}

template <typename T, typename U, TW_CONSTANT(FixpipeConfig) config = CFG_ROW_MAJOR,
          template <typename> class Tensor, class Params = FixpipeParamsV220>
void Fixpipe(const Tensor<T>& dst, const LocalTensor<U>& src, const Params& params, TW_SITE) {
  tw_::store_sums(TW_CALL, tw_::any(dst), tw_::type_of<T>(), tw_::tensor(src), nullptr,
                  tw_::fix_output<T>(params, config.format));
}
template <typename T, typename U, TW_CONSTANT(FixpipeConfig) config = CFG_ROW_MAJOR,
          template <typename> class Tensor, class Params = FixpipeParamsV220>
void Fixpipe(const Tensor<T>& dst, const LocalTensor<U>& src, const LocalTensor<uint64_t>& scales,
             const Params& params, TW_SITE) {
  tw_::store_sums(TW_CALL, tw_::any(dst), tw_::type_of<T>(), tw_::tensor(src), &scales.tw_view,
                  tw_::fix_output<T>(params, config.format));
}

inline namespace tilewright_yielding {

/// `Mode` is a template parameter because kernels pass these two functions an enum or a bool.
template <class Mode>
void SetHF32Mode(Mode mode, TW_SITE) {
  const bool is_on = static_cast<bool>(mode);
  tw_::set_short_floats(TW_CALL, &is_on, nullptr);
}
template <class Mode>
void SetHF32TransMode(Mode mode, TW_SITE) {
  const bool ties_go_to_even = !static_cast<bool>(mode);
  tw_::set_short_floats(TW_CALL, nullptr, &ties_go_to_even);
}

// These choose only the order in which the cube visits its fractals.
inline void SetMMRowMajor() {}
inline void SetMMColumnMajor() {}

}  // namespace tilewright_yielding
}  // namespace AscendC
