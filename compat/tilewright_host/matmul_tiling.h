// The host's side of the Matmul API. A tiling function describes its product and its constraints to
// one of these classes, and GetTiling then chooses the tiles.
#pragma once

#include <cstring>

#include "register/tilingdata_base.h"
#include "tilewright_kernel/tilings.h"
#include "tiling/platform/platform_ascendc.h"

namespace optiling {
#ifdef __CCE_AICORE__
using ::TCubeTiling;
#else
#define TW_HOST_FIELD(name) TILING_DATA_FIELD_DEF(int32_t, name)
BEGIN_TILING_DATA_DEF(TCubeTiling)
TW_CUBE_TILING_FIELDS(TW_HOST_FIELD)
END_TILING_DATA_DEF
#undef TW_HOST_FIELD
#endif
}  // namespace optiling

namespace matmul_tiling {

enum class TPosition {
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
  MAX
};
enum class CubeFormat {
  ND,
  NZ,
  ZN,
  ZZ,
  NN,
  ND_ALIGN,
  SCALAR,
  VECTOR,
  COLUMN_MAJOR,
  ROW_MAJOR = ND
};
enum class DataType {
  // clang-format off
  DT_FLOAT, DT_FLOAT16, DT_INT8, DT_INT32, DT_UINT8, DT_INT16 = 6, DT_UINT16, DT_UINT32, DT_INT64,
  DT_UINT64, DT_DOUBLE, DT_BOOL, DT_BF16 = 27, DT_UNDEFINED, DT_INT4, DT_BFLOAT16 = 33, DT_HIFLOAT8,
  DT_FLOAT8_E4M3FN, DT_FLOAT8_E5M2,
  // clang-format on
};
enum class MatrixTraverse { NOSET, FIRSTM, FIRSTN };
enum class MatrixMadType { NORMAL, HF32, MXMODE };
enum class DequantType { SCALAR, TENSOR };
enum class ScheduleType { INNER_PRODUCT, OUTER_PRODUCT, N_BUFFER_33 };

struct PlatformInfo {
  platform_ascendc::SocVersion socVersion = platform_ascendc::SocVersion::ASCEND910B;
  uint64_t l1Size = 0;
  uint64_t l0CSize = 0;
  uint64_t ubSize = 0;
  uint64_t l0ASize = 0;
  uint64_t l0BSize = 0;
};

struct SysTilingTempBufSize {
  int32_t ubSize = 0;
  int32_t l1Size = 0;
  int32_t l0cSize = 0;
};

}  // namespace matmul_tiling

namespace tilewright::ops {

/// The product and the constraints that a tiling class's setters have been given. A size of -1
/// means that choose_cube_tiling may pick it.
struct ProductWishes {
  struct Operand {
    matmul_tiling::CubeFormat format = matmul_tiling::CubeFormat::ND;
    matmul_tiling::DataType dtype = matmul_tiling::DataType::DT_FLOAT;
  };
  /// One of M, N and K.
  struct Axis {
    int32_t extent = -1;
    int32_t tile = -1;
    int32_t share = -1;  ///< The part of the extent that one core takes.
    int32_t most = -1;   ///< `most`, `least` and `alignment` constrain that share.
    int32_t least = -1;
    int32_t alignment = -1;
  };

  Operand a, b, bias;
  Axis m, n, k;
  int64_t l1 = 0, l0a = 0, l0b = 0, l0c = 0, bias_table = 0;
  int32_t cores = 1;
  bool may_split_k = false;
  npu::CubeTiling given;  ///< Fields that are copied to the result, such as the original shape.
};

/// Returns false if no valid tiling meets the wishes.
bool choose_cube_tiling(const ProductWishes& wishes, npu::CubeTiling& tiling);

}  // namespace tilewright::ops

namespace matmul_tiling {

class MatmulApiTilingBase {
 public:
  MatmulApiTilingBase()
      : MatmulApiTilingBase(PlatformInfo{{}, 512 << 10, 128 << 10, 192 << 10, 64 << 10, 64 << 10}) {
  }
  explicit MatmulApiTilingBase(const platform_ascendc::PlatformAscendC& platform);
  explicit MatmulApiTilingBase(const PlatformInfo& platform);

  int32_t SetAType(TPosition /*position*/, CubeFormat format, DataType dtype,
                   bool /*isTrans*/ = false) {
    return set(wishes_.a, {format, dtype});
  }
  int32_t SetBType(TPosition /*position*/, CubeFormat format, DataType dtype,
                   bool /*isTrans*/ = false) {
    return set(wishes_.b, {format, dtype});
  }
  static int32_t SetCType(TPosition /*position*/, CubeFormat /*format*/, DataType /*dtype*/) {
    return 0;
  }
  int32_t SetBiasType(TPosition /*position*/, CubeFormat format, DataType dtype) {
    return set(wishes_.bias, {format, dtype});
  }

  int32_t SetOrgShape(int32_t m, int32_t n, int32_t k) { return SetOrgShape(m, n, k, k); }
  int32_t SetOrgShape(int32_t m, int32_t n, int32_t ka, int32_t kb);
  int32_t SetShape(int32_t m, int32_t n, int32_t k) { return set_each(&Axis::extent, m, n, k); }
  int32_t SetBias(bool hasBias = false) { return set(wishes_.given.isBias, hasBias ? 1 : 0); }
  int32_t EnableBias(bool hasBias = false) { return SetBias(hasBias); }
  int32_t SetBufferSpace(int32_t l1 = -1, int32_t l0c = -1, int32_t ub = -1,
                         int32_t biasTable = -1);
  int32_t SetFixSplit(int32_t m = -1, int32_t n = -1, int32_t k = -1) {
    return m == 0 || n == 0 || k == 0 ? -1 : set_each(&Axis::tile, m, n, k);
  }
  int32_t SetTraverse(MatrixTraverse order) {
    return set(wishes_.given.iterateOrder, order == MatrixTraverse::FIRSTN ? 1 : 0);
  }

#define TW_LAYOUT(X, Rows, Columns)                                               \
  int32_t Set##X##Layout(int32_t b, int32_t s, int32_t n, int32_t g, int32_t d) { \
    wishes_.given.X##LayoutInfoB = b;                                             \
    wishes_.given.X##LayoutInfo##Rows = s;                                        \
    wishes_.given.X##LayoutInfoN = n;                                             \
    wishes_.given.X##LayoutInfoG = g;                                             \
    return set(wishes_.given.X##LayoutInfo##Columns, d);                          \
  }
  TW_LAYOUT(A, S, D)
  TW_LAYOUT(B, S, D)
  TW_LAYOUT(C, S1, S2)
#undef TW_LAYOUT
  int32_t SetBatchNum(int32_t batches) { return set(wishes_.given.BatchNum, batches); }
  int32_t SetBatchInfoForNormal(int32_t batchA, int32_t batchB, int32_t m, int32_t n, int32_t k);

  // These are hints to the vendor's heuristic. Any valid tiling gives the same results.
  static int32_t SetDequantType(DequantType /*type*/) { return 0; }
  static int32_t SetMadType(MatrixMadType /*type*/) { return 0; }
  static int32_t SetSparse(bool /*isSparse*/ = false) { return 0; }
  template <class... Hints>
  static int32_t SetSplitRange(Hints... /*bounds*/) {
    return 0;
  }
  template <class... Hints>
  static int32_t SetDoubleBuffer(Hints... /*flags*/) {
    return 0;
  }
  template <class... Hints>
  static void SetMatmulConfigParams(Hints... /*hints*/) {}

  int64_t GetTiling(::TCubeTiling& tiling) {
    if (!choose_cube_tiling(wishes_, chosen_)) return -1;
    std::memcpy(static_cast<void*>(&tiling), &chosen_, sizeof tiling);
    return 0;
  }
#ifndef __CCE_AICORE__
  int64_t GetTiling(optiling::TCubeTiling& tiling);
#endif
  int32_t GetBaseM() const { return chosen_.baseM; }
  int32_t GetBaseN() const { return chosen_.baseN; }
  int32_t GetBaseK() const { return chosen_.baseK; }

 protected:
  using Axis = tilewright::ops::ProductWishes::Axis;

  template <class T>
  static int32_t set(T& field, const T& value) {
    field = value;
    return 0;
  }
  int32_t set_each(int32_t Axis::* field, int32_t m, int32_t n, int32_t k);

  tilewright::ops::ProductWishes wishes_;
  tilewright::npu::CubeTiling chosen_;

 private:
  tilewright::ops::ProductWishes whole_chip_;
};

class MatmulApiTiling : public MatmulApiTilingBase {
 public:
  using MatmulApiTilingBase::MatmulApiTilingBase;
};

class MultiCoreMatmulTiling : public MatmulApiTilingBase {
 public:
  using MatmulApiTilingBase::MatmulApiTilingBase;

  int32_t SetDim(int32_t cores) { return cores < 1 ? -1 : set(wishes_.cores, cores); }
  int32_t SetSingleShape(int32_t m = -1, int32_t n = -1, int32_t k = -1) {
    return set_each(&Axis::share, m, n, k);
  }
  int32_t SetSingleRange(int32_t maxM = -1, int32_t maxN = -1, int32_t maxK = -1, int32_t minM = -1,
                         int32_t minN = -1, int32_t minK = -1) {
    return set_each(&Axis::most, maxM, maxN, maxK) | set_each(&Axis::least, minM, minN, minK);
  }
  int32_t SetAlignSplit(int32_t m, int32_t n, int32_t k) {
    return set_each(&Axis::alignment, m, n, k);
  }
  void EnableMultiCoreSplitK(bool splits) { wishes_.may_split_k = splits; }
  void SetSplitK(bool splits) { wishes_.may_split_k = splits; }

  int32_t GetSingleShape(int32_t& m, int32_t& n, int32_t& k) const;
  int32_t GetCoreNum(int32_t& cores, int32_t& alongM, int32_t& alongN) const;
};

class BatchMatmulTiling : public MatmulApiTilingBase {
 public:
  using MatmulApiTilingBase::MatmulApiTilingBase;

  /// One core computes each batch whole.
  int32_t GetCoreNum(int32_t& cores, int32_t& alongM, int32_t& alongN, int32_t& batchCoreM,
                     int32_t& batchCoreN) const {
    cores = alongM = alongN = batchCoreM = batchCoreN = chosen_.usedCoreNum;
    return cores > 0 ? 0 : -1;
  }
};

}  // namespace matmul_tiling

inline namespace tilewright_yielding {

#define TW_TEMPORARY_SIZES(Name)                                                             \
  inline int32_t Name##V2(const ::TCubeTiling& tiling,                                       \
                          matmul_tiling::SysTilingTempBufSize& sizes) {                      \
    sizes = {tiling.transLength, tiling.shareL1Size, tiling.shareL0CSize};                   \
    return 0;                                                                                \
  }                                                                                          \
  template <class Tiling>                                                                    \
  int32_t Name(const Tiling& tiling, matmul_tiling::SysTilingTempBufSize& sizes) {           \
    sizes = {tiling.get_transLength(), tiling.get_shareL1Size(), tiling.get_shareL0CSize()}; \
    return 0;                                                                                \
  }
TW_TEMPORARY_SIZES(MatmulGetTmpBufSize)
TW_TEMPORARY_SIZES(MultiCoreMatmulGetTmpBufSize)
TW_TEMPORARY_SIZES(BatchMatmulGetTmpBufSize)
#undef TW_TEMPORARY_SIZES

}  // namespace tilewright_yielding
