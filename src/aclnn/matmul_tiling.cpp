// Chooses a Matmul's tiling. The vendor's choice is a heuristic that no result depends on, so this
// one aims only to be valid, to keep every wish, and to use large tiles.
#include "tilewright_host/matmul_tiling.h"

#include <algorithm>
#include <optional>

#include "base/integers.h"

namespace tilewright::ops {
namespace {

using matmul_tiling::DataType;
using ProductAxis = ProductWishes::Axis;

constexpr std::int64_t kFractalSide = 16;
constexpr std::int64_t kBytesOfSum = 4;

std::int64_t bits_in(DataType dtype) {
  using enum DataType;
  switch (dtype) {
    case DT_INT4: return 4;
    case DT_INT8:
    case DT_UINT8:
    case DT_HIFLOAT8:
    case DT_FLOAT8_E4M3FN:
    case DT_FLOAT8_E5M2: return 8;
    case DT_FLOAT16:
    case DT_BF16:
    case DT_BFLOAT16: return 16;
    case DT_FLOAT:
    case DT_INT32: return 32;
    default: return 0;
  }
}

/// The smallest share of an axis that is allowed and that leaves at most `parts` parts.
std::optional<std::int64_t> share_for(const ProductAxis& axis, std::int64_t parts,
                                      std::int64_t unit) {
  if (axis.share > 0) return std::min(axis.share, axis.extent);
  const std::int64_t even =
      std::max<std::int64_t>({divide_up(axis.extent, parts), axis.least, axis.tile});
  const std::int64_t most = axis.most > 0 ? std::min(axis.most, axis.extent) : axis.extent;
  const std::int64_t share =
      std::min(round_up(even, axis.alignment > 0 ? axis.alignment : unit), most);
  return share < std::min(axis.least, axis.extent) ? std::nullopt : std::optional(share);
}

/// Tries each way to split M, N and (if allowed) K among the cores. It picks the one that leaves
/// the busiest core the fewest multiplications, and among equals, the fewest elements to load.
/// `block` is the number of elements in 32 bytes. Returns false if no split meets the wishes.
bool divide_among_cores(const ProductWishes& wishes, std::int64_t block, npu::CubeTiling& tiling) {
  std::optional<std::pair<double, double>> best;
  const std::int64_t cores = std::min(wishes.cores, 1 << 10);
  for (std::int64_t deep = 1; deep <= (wishes.may_split_k ? cores : 1); ++deep) {
    for (std::int64_t down = 1; down * deep <= cores; ++down) {
      const auto m = share_for(wishes.m, down, kFractalSide);
      const auto n = share_for(wishes.n, cores / deep / down, std::max(kFractalSide, block));
      const auto k = wishes.may_split_k || wishes.k.share > 0
                         ? share_for(wishes.k, deep, std::max(kFractalSide, block))
                         : wishes.k.extent;
      if (!m || !n || !k) continue;
      const std::int64_t grid = divide_up(wishes.m.extent, *m) * divide_up(wishes.n.extent, *n);
      const std::int64_t layers = divide_up(wishes.k.extent, *k);
      const auto depth = static_cast<double>(*k);
      const std::pair cost(static_cast<double>(*m * *n) * depth,
                           static_cast<double>(*m + *n) * depth);
      if ((layers > 1 && !wishes.may_split_k) || grid > cores / layers || (best && cost >= *best))
        continue;
      best = cost;
      tiling.usedCoreNum = static_cast<std::int32_t>(grid * layers);
      tiling.singleCoreM = static_cast<std::int32_t>(*m);
      tiling.singleCoreN = static_cast<std::int32_t>(*n);
      tiling.singleCoreK = static_cast<std::int32_t>(*k);
    }
  }
  return best.has_value();
}

/// Starts from the tile that the vendor recommends, and shrinks it until it fits.
bool choose_tile(const ProductWishes& wishes, std::int64_t block, npu::CubeTiling& tiling) {
  const std::int64_t bits = bits_in(wishes.a.dtype);
  const std::int64_t unit_k = std::max(kFractalSide, block);
  const std::int64_t whole_m = round_up(tiling.singleCoreM, kFractalSide);
  const std::int64_t whole_n = round_up(tiling.singleCoreN, unit_k);
  if (wishes.m.tile > whole_m || wishes.n.tile > whole_n) return false;
  std::int64_t m = wishes.m.tile > 0 ? wishes.m.tile : std::min<std::int64_t>(128, whole_m);
  std::int64_t n = wishes.n.tile > 0 ? wishes.n.tile : std::min<std::int64_t>(256, whole_n);
  std::int64_t k =
      wishes.k.tile > 0 ? wishes.k.tile : std::min(4 * block, round_up(tiling.singleCoreK, unit_k));
  if (m % kFractalSide != 0 || n % kFractalSide != 0 || k % block != 0) return false;
  const auto halve = [](std::int64_t& side, const ProductAxis& axis, std::int64_t unit) {
    const bool is_free = axis.tile <= 0 && side > unit;
    if (is_free) side = round_up(side / 2, unit);
    return is_free;
  };
  const auto halve_longer_side = [&] {
    return (m > n && halve(m, wishes.m, kFractalSide)) || halve(n, wishes.n, unit_k) ||
           halve(m, wishes.m, kFractalSide);
  };
  while (tiling.isBias * n * kBytesOfSum > wishes.bias_table) {
    if (!halve(n, wishes.n, unit_k)) return false;
  }
  while (m * n * kBytesOfSum > wishes.l0c) {
    if (!halve_longer_side()) return false;
  }
  std::int64_t buffers = 2;
  const auto in_l1 = [&] {
    return (buffers * (m + n) * k * bits + tiling.isBias * n * bits_in(wishes.bias.dtype)) / 8;
  };
  while (buffers * m * k * bits / 8 > wishes.l0a || buffers * n * k * bits / 8 > wishes.l0b ||
         in_l1() > wishes.l1) {
    if (!halve(k, wishes.k, unit_k) && !halve_longer_side() && --buffers == 0) return false;
  }
  tiling.baseM = static_cast<std::int32_t>(m);
  tiling.baseN = static_cast<std::int32_t>(n);
  tiling.baseK = static_cast<std::int32_t>(k);
  tiling.stepM = tiling.stepN = tiling.stepKa = tiling.stepKb = 1;
  tiling.depthA1 = tiling.depthB1 = tiling.dbL0A = tiling.dbL0B =
      static_cast<std::int32_t>(buffers);
  tiling.dbL0C = 2 * m * n * kBytesOfSum <= wishes.l0c ? 2 : 1;
  tiling.shareL1Size = static_cast<std::int32_t>(in_l1());
  tiling.shareL0CSize = static_cast<std::int32_t>(tiling.dbL0C * m * n * kBytesOfSum);
  return true;
}

}  // namespace

bool choose_cube_tiling(const ProductWishes& given, npu::CubeTiling& tiling) {
  ProductWishes wishes = given;
  npu::CubeTiling chosen = given.given;
  // If only one of SetShape and SetOrgShape was called, its sizes serve for the other too.
  for (const auto& [axis, whole] :
       {std::pair(&wishes.m, &chosen.M), std::pair(&wishes.n, &chosen.N),
        std::pair(&wishes.k, &chosen.Ka), std::pair(&wishes.k, &chosen.Kb)}) {
    if (axis->extent == -1) axis->extent = *whole;
    if (*whole == 0) *whole = axis->extent;
    if (axis->extent <= 0) return false;
  }
  const std::int64_t bits = bits_in(wishes.a.dtype);
  if (bits == 0 || bits != bits_in(wishes.b.dtype) || wishes.m.extent > chosen.M ||
      wishes.n.extent > chosen.N)
    return false;
  const std::int64_t block = 256 / bits;
  const auto is_ragged_nz = [&](const ProductWishes::Operand& operand, const ProductAxis& lines) {
    return operand.format == matmul_tiling::CubeFormat::NZ &&
           (lines.extent % kFractalSide != 0 || wishes.k.extent % block != 0);
  };
  if (is_ragged_nz(wishes.a, wishes.m) || is_ragged_nz(wishes.b, wishes.n) ||
      !divide_among_cores(wishes, block, chosen) || !choose_tile(wishes, block, chosen))
    return false;
  chosen.batchM = chosen.batchN = chosen.singleBatchM = chosen.singleBatchN = 1;
  tiling = chosen;
  return true;
}

}  // namespace tilewright::ops

namespace matmul_tiling {

using tilewright::divide_up;

MatmulApiTilingBase::MatmulApiTilingBase(const platform_ascendc::PlatformAscendC& platform) {
  using enum platform_ascendc::CoreMemType;
  for (const auto& [memory, bytes] :
       {std::pair(L1, &wishes_.l1), std::pair(L0_A, &wishes_.l0a), std::pair(L0_B, &wishes_.l0b),
        std::pair(L0_C, &wishes_.l0c), std::pair(BT, &wishes_.bias_table)}) {
    uint64_t size = 0;
    platform.GetCoreMemSize(memory, size);
    *bytes = static_cast<int64_t>(size);
  }
  // A chip with no bias table puts its bias in L0C.
  if (wishes_.bias_table == 0) wishes_.bias_table = wishes_.l0c;
  whole_chip_ = wishes_;
}

MatmulApiTilingBase::MatmulApiTilingBase(const PlatformInfo& platform) {
  wishes_.l1 = static_cast<int64_t>(platform.l1Size);
  wishes_.l0a = static_cast<int64_t>(platform.l0ASize);
  wishes_.l0b = static_cast<int64_t>(platform.l0BSize);
  wishes_.l0c = static_cast<int64_t>(platform.l0CSize);
  wishes_.bias_table = platform.socVersion == platform_ascendc::SocVersion::ASCEND950 ? 4096 : 1024;
  whole_chip_ = wishes_;
}

int32_t MatmulApiTilingBase::set_each(int32_t Axis::* field, int32_t m, int32_t n, int32_t k) {
  wishes_.m.*field = m;
  wishes_.n.*field = n;
  wishes_.k.*field = k;
  return std::min({m, n, k}) < -1 ? -1 : 0;
}

int32_t MatmulApiTilingBase::SetOrgShape(int32_t m, int32_t n, int32_t ka, int32_t kb) {
  if (std::min({m, n, ka, kb}) <= 0) return -1;
  wishes_.given.M = m;
  wishes_.given.N = n;
  wishes_.given.Ka = ka;
  wishes_.given.Kb = kb;
  return 0;
}

int32_t MatmulApiTilingBase::SetBufferSpace(int32_t l1, int32_t l0c, int32_t ub,
                                            int32_t biasTable) {
  if (std::min({l1, l0c, ub, biasTable}) < -1) return -1;
  const auto limited = [](int64_t whole, int32_t budget) {
    return budget == -1 ? whole : std::min<int64_t>(whole, budget);
  };
  wishes_.l1 = limited(whole_chip_.l1, l1);
  wishes_.l0c = limited(whole_chip_.l0c, l0c);
  wishes_.bias_table = limited(whole_chip_.bias_table, biasTable);
  return 0;
}

int32_t MatmulApiTilingBase::SetBatchInfoForNormal(int32_t batchA, int32_t batchB, int32_t m,
                                                   int32_t n, int32_t k) {
  if (std::min({batchA, batchB, m, n, k}) <= 0) return -1;
  SetALayout(batchA, m, 1, 1, k);
  SetBLayout(batchB, n, 1, 1, k);
  SetCLayout(std::max(batchA, batchB), m, 1, 1, n);
  return SetBatchNum(std::max(batchA, batchB));
}

int64_t MatmulApiTilingBase::GetTiling(optiling::TCubeTiling& tiling) {
  if (!choose_cube_tiling(wishes_, chosen_)) return -1;
#define TW_COPY(name) tiling.set_##name(chosen_.name);
  TW_CUBE_TILING_FIELDS(TW_COPY)
#undef TW_COPY
  return 0;
}

int32_t MultiCoreMatmulTiling::GetSingleShape(int32_t& m, int32_t& n, int32_t& k) const {
  m = chosen_.singleCoreM;
  n = chosen_.singleCoreN;
  k = chosen_.singleCoreK;
  return chosen_.usedCoreNum > 0 ? 0 : -1;
}

int32_t MultiCoreMatmulTiling::GetCoreNum(int32_t& cores, int32_t& alongM, int32_t& alongN) const {
  if (chosen_.usedCoreNum == 0) return -1;
  alongM = static_cast<int32_t>(
      divide_up(wishes_.m.extent > 0 ? wishes_.m.extent : chosen_.M, chosen_.singleCoreM));
  alongN = static_cast<int32_t>(
      divide_up(wishes_.n.extent > 0 ? wishes_.n.extent : chosen_.N, chosen_.singleCoreN));
  cores = alongM * alongN;
  return 0;
}

}  // namespace matmul_tiling
