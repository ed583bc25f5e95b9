#include "chip/cube/matmul_rules.h"

#include "base/dtypes.h"
#include "chip/cube/arithmetic.h"
#include "chip/instructions/instruction.h"

namespace tilewright::npu {
namespace {

constexpr std::int64_t kLongestShortStride = 65535;

std::int64_t l1_bytes_for(const MatmulKind& kind, const CubeTiling& t) {
  const std::int64_t elements =
      (std::int64_t{t.depthA1} * t.baseM + std::int64_t{t.depthB1} * t.baseN) * t.baseK;
  return elements * kind.a.type.bits / 8 + t.isBias * t.baseN * kind.bias.type.bytes();
}

/// The first thing that is wrong with a tiling, or null.
const char* fault_in(const MatmulKind& kind, const CubeTiling& t, const tiling::Chip& chip) {
  const auto fits = [](std::int64_t a, std::int64_t b, std::int64_t bits, std::int64_t buffers,
                       std::int64_t room) {
    return a * b * bits / 8 * std::max<std::int64_t>(buffers, 1) <= room;
  };
  const auto is_once_or_twice = [](std::int64_t depth, std::int64_t steps) {
    return depth == steps || depth == 2 * steps;
  };
  const int bits = kind.a.type.bits;
  if (std::min({t.depthA1, t.depthB1, t.stepM, t.stepN, t.stepKa, t.stepKb}) <= 0)
    return "a depth or a step is not positive";
  if (t.singleCoreM > t.M || t.singleCoreN > t.N)
    return "its single shape is larger than its original one";
  if (t.usedCoreNum > chip.vector_cores) return "it uses more cores than there are";
  if (t.baseM % kFractalRows != 0 || t.baseN % kFractalRows != 0 ||
      t.baseK % block_elements(kind.a.type) != 0)
    return "its tile is not whole fractals";
  if (t.baseK % kFractalRows != 0 && (kind.a.may_transpose || !kind.b.may_transpose))
    return "its baseK is not a multiple of 16, which needs a plain A and a transposed B";
  if (!fits(t.baseM, t.baseK, bits, t.dbL0A, chip.l0a)) return "A's tile does not fit L0A";
  if (!fits(t.baseN, t.baseK, bits, t.dbL0B, chip.l0b)) return "B's tile does not fit L0B";
  if (!fits(t.baseM, t.baseN, 8 * kSumBytes, t.dbL0C, chip.l0c)) return "C's tile does not fit L0C";
  if (t.isBias != 0 && t.baseN * kSumBytes > chip.bias)
    return "a row of the bias does not fit its table";
  if (l1_bytes_for(kind, t) > chip.l1) return "its tiles do not fit L1";
  if (!is_once_or_twice(t.depthA1, std::int64_t{t.stepM} * t.stepKa) ||
      !is_once_or_twice(t.depthB1, std::int64_t{t.stepN} * t.stepKb))
    return "a depth is not one or two times its steps";
  if (!kind.loads_many_tiles) return nullptr;
  const std::int64_t loads_a = divide_up(t.singleCoreK, std::int64_t{t.baseK} * t.stepKa);
  const std::int64_t loads_b = divide_up(t.singleCoreK, std::int64_t{t.baseK} * t.stepKb);
  if ((t.stepM > 1 && loads_a > 1) || (t.stepN > 1 && loads_b > 1) ||
      (loads_a > 0 && loads_a % loads_b != 0 && loads_b % loads_a != 0))
    return "its steps do not suit the MDL strategy";
  return nullptr;
}

bool check_types(Core& core, const MatmulObject& object) {
  const MatmulKind& kind = object.kind;
  const MatmulSettings& settings = object.settings;
  const auto sums = sum_type_for(kind.a.type);
  const DType result = kind.c.type.dtype;
  const bool is_integer = sums && sums->dtype == DType::Int32;
  const bool needs_scale = kind.c.type.bits == 8 || (is_integer && is_half(result));
  if (!sums || !can_multiply(kind.a.type, kind.b.type) ||
      !(result == sums->dtype || is_half(result) || needs_scale)) {
    core.error(Rule::BiasAndScale, "Matmul does not multiply {} by {} into {}", kind.a.type,
               kind.b.type, kind.c.type);
    return false;
  }
  if (needs_scale && !settings.has_scale) {
    core.error(Rule::BiasAndScale, "a result of {} needs SetQuantScalar or SetQuantVector",
               kind.c.type);
    return false;
  }
  const tiling::Chip& chip = core.device.options.chip;
  for (const MatmulOperand* operand : {&kind.a, &kind.b, &kind.c}) {
    if (operand->format == MatrixFormat::ColumnMajor && !chip.is_register_based())
      core.error(Rule::Transposition, "the {} has no COLUMN_MAJOR operands", chip.name);
  }
  if (settings.has_bias && kind.bias.type.dtype == DType::BFloat16 && !chip.is_register_based())
    core.error(Rule::BiasAndScale, "the {} takes no bias of bfloat16_t", chip.name);
  if (settings.has_bias && is_integer != (kind.bias.type.dtype == DType::Int32)) {
    core.error(Rule::BiasAndScale, "sums of {} cannot take a bias of {}", *sums, kind.bias.type);
    return false;
  }
  return true;
}

void check_rows(Core& core, const MatmulObject& object, const MatmulOperand& operand,
                const char* name, std::int64_t rows, std::int64_t length, std::int64_t stride) {
  if (operand.format == MatrixFormat::Nz) {
    if (rows % kFractalRows != 0 || length % block_elements(operand.type) != 0)
      core.warn(Rule::SingleShape, "{} is NZ, and {} by {} is not whole fractals", name, rows,
                length);
    return;
  }
  if (rows > 1 && length > stride)
    core.warn(Rule::SingleShape, "{}'s rows have {} elements, and are only {} apart", name, length,
              stride);
  if (stride > kLongestShortStride && !object.kind.allows_long_strides &&
      !core.device.options.chip.is_register_based())
    core.warn(Rule::ShortStride, "{}'s rows are {} elements apart", name, stride);
}

}  // namespace

bool check_tiling(Core& core, const MatmulKind& kind, const CubeTiling& tiling) {
  const bool is_usable = std::min({tiling.baseM, tiling.baseN, tiling.baseK}) > 0;
  const char* const fault =
      is_usable ? fault_in(kind, tiling, core.device.options.chip) : "its tile is empty";
  if (fault != nullptr) {
    core.report(Rule::ValidTiling, is_usable ? Level::Warning : Level::Error, [&] {
      return text("{} is given a tiling that is not valid: {}", core.call.name, fault);
    });
  }
  return is_usable;
}

void check_transposition(Core& core, const MatmulOperand& operand, const char* name,
                         bool is_transposed) {
  if (is_transposed == operand.may_transpose || (operand.may_transpose && operand.type.bits == 16))
    return;
  core.error(Rule::Transposition, "{} is {}transposed here, and its MatmulType has isTrans {}",
             name, is_transposed ? "" : "not ", operand.may_transpose ? "true" : "false");
}

bool check_request(Core& core, MatmulObject& object) {
  const MatmulKind& kind = object.kind;
  const MatmulSettings& s = object.settings;
  const auto& a = object.input(MatmulInput::A);
  const auto& b = object.input(MatmulInput::B);
  if (!a.is_set || !b.is_set) {
    core.error(Rule::OperandsSet, "{} comes before SetTensor{}", core.call.name,
               a.is_set ? "B" : "A");
    return false;
  }
  if (!check_types(core, object)) return false;
  if (std::min({s.m, s.n, s.k}) <= 0) {
    core.warn(Rule::SingleShape, "{}'s single shape is {} by {} by {}", core.call.name, s.m, s.n,
              s.k);
    return false;
  }
  is_flipped(kind.a, a) ? check_rows(core, object, kind.a, "A", s.k, s.m, s.whole_m)
                        : check_rows(core, object, kind.a, "A", s.m, s.k, s.whole_ka);
  is_flipped(kind.b, b) ? check_rows(core, object, kind.b, "B", s.n, s.k, s.whole_kb)
                        : check_rows(core, object, kind.b, "B", s.k, s.n, s.whole_n);
  const std::int64_t own = core.layout.used_of(Memory::L1);
  if (own > 0 && own + l1_bytes_for(kind, *object.tiling) > core.device.options.chip.l1)
    core.warn(Rule::ValidTiling, "the tiling does not fit L1 beside the kernel's own {} bytes",
              own);
  return true;
}

}  // namespace tilewright::npu
