// The microscaling formats, in which each run of 32 narrow floats shares a power of two.
#include "compiler/builder/layout.h"
#include "compiler/builder/narrow.h"
#include "tilewright/ops.h"

namespace tilewright {
namespace {

/// A *run* is the elements that share a scale. Scales are stored in pairs, so a line of K elements
/// is padded to whole *groups* of two runs.
constexpr int kRun = 32;
constexpr int kGroup = 2 * kRun;

/// The greatest finite number of a dtype, as `digits` times 2^`exponent`.
struct Greatest {
  double digits;
  int exponent;
};

std::optional<Greatest> greatest_of(DType dtype) {
  switch (dtype) {
    case DType::Float8E4M3: return Greatest{1.75, 8};
    case DType::Float8E5M2: return Greatest{1.75, 15};
    case DType::Float4E2M1:
    case DType::Float4E2M1Pair: return Greatest{1.5, 2};
    default: return std::nullopt;
  }
}

Shape with_last(Shape shape, const Shape& axes) {
  shape.pop_back();
  return appended(std::move(shape), axes);
}

/// Multiplies an operand of `scaled_mm` by its scales. `lines` is FP32 of shape [..., lines, K],
/// and `scales` has the shape [..., lines, groups, 2].
Value scaled_lines(const Value& lines, const Value& scales) {
  Draft& draft = Draft::of(lines);
  const Index groups = ceil_div(lines.shape().back(), kGroup);
  const Shape wanted = with_last(lines.shape(), {groups, 2});
  const std::string complaint = text(
      "scaled_mm: with K last, the scales of an operand of shape {} must be {}, but they are {}",
      draft.describe(lines.shape()), draft.describe(wanted), draft.describe(scales.shape()));
  const auto agree = [&](const Index& a, const Index& b) { return draft.unify(a, b, complaint); };
  if (!std::ranges::equal(scales.shape(), wanted, agree))
    throw UserError(draft.location(), complaint);
  const Value factors = cast(reinterpret(scales, DType::Float8E8M0), DType::Float32);
  const Value spread =
      stretched(reshape(factors, with_last(lines.shape(), {groups * 2})), -1, kRun);
  return lines * view(spread, lines.shape(), Shape(lines.rank()));
}

}  // namespace

std::array<Value, 2> quant_mx(const Value& x, DType dtype, bool rounds_up, int axis) {
  Draft& draft = Draft::of(x);
  const auto greatest = greatest_of(dtype);
  if (!greatest) draft.fail("quant_mx", "gives FP8E4M3, FP8E5M2 or FP4_E2M1X2, but not {}", dtype);
  if (!is(x.dtype(), kFloats))
    draft.fail("quant_mx", "needs floats, but got {}; cast it first", draft.describe(x));
  const int from_last = x.rank() - checked_axis("quant_mx", x, axis);
  if (from_last > 2) draft.fail("quant_mx", "the axis must be -1 or -2, but it is {}", axis);
  const Value lines = transpose(cast(x, DType::Float32), -from_last, -1);
  const Index groups = ceil_div(lines.shape().back(), kGroup);
  const Shape padded = with_last(lines.shape(), {groups * kGroup});
  const Shape origin(x.rank());
  const Value runs =
      reshape(view(lines, padded, origin, padded), with_last(padded, {groups * 2, kRun}));

  // A run's scale is the power of two that brings its largest magnitude to the dtype's greatest
  // exponent. `code` is that scale as FP8E8M0: its exponent plus 127, with 255 for NaN.
  const Value peak = amax(abs(runs), -1, true);
  const auto [exponent, power] = binade_of(minimum(peak, 0x1p127), -126, 127);
  Value code = exponent + (127 - greatest->exponent);
  if (rounds_up) code = code + cast(peak > power * greatest->digits, DType::Int32);
  code = where(elementwise("isinf", {peak}), 254, maximum(code, 0));
  const Value scales =
      from_bytes(cast(where(peak != peak, 255, code), DType::UInt8), DType::Float8E8M0);

  const Value ratios = reshape(runs / cast(scales, DType::Float32), padded);
  const Value kept =
      transpose(view(ratios, lines.shape(), origin, lines.valid_shape()), -from_last, -1);
  const Value grouped = with_valid_shape(
      reshape(scales, with_last(padded, {groups, 2})),
      with_last(lines.valid_shape(), {ceil_div(lines.valid_shape().back(), kGroup), 2}));
  return {cast(kept, dtype, CastMode::Rint, Overflow::Saturate),
          transpose(grouped, -from_last - 1, -2)};
}

Value scaled_mm(const Value& a, const Value& b, DType dtype, const Value& a_scales,
                const Value& b_scales, const MatmulOptions& options) {
  Draft& draft = Draft::of(a);
  const auto has_eight_bits = [](const Value& x) {
    return x.dtype() == DType::Float8E4M3 || x.dtype() == DType::Float8E5M2;
  };
  if (!greatest_of(a.dtype()) || !greatest_of(b.dtype()) ||
      has_eight_bits(a) != has_eight_bits(b)) {
    draft.fail("scaled_mm", "the operands must both be FP8, or both FP4_E2M1, unlike {} and {}",
               draft.describe(a), draft.describe(b));
  }
  for (const Value& scales : {a_scales, b_scales}) {
    const bool are_codes = scales.dtype() == DType::Float8E8M0 || scales.dtype() == DType::UInt8;
    if (are_codes && scales.rank() >= 3 && std::min(a.rank(), b.rank()) >= 2) continue;
    draft.fail("scaled_mm", "needs matrices, and FP8E8M0 scales with one more axis, unlike {}",
               draft.describe(scales));
  }
  const auto lines_of = [](const Value& x, bool has_k_last) {
    return transpose(cast(x, DType::Float32), has_k_last ? -1 : -2, -1);
  };
  MatmulOptions rest = options;
  rest.transpose_a = false;
  rest.transpose_b = true;
  return matmul(scaled_lines(lines_of(a, !options.transpose_a), a_scales),
                scaled_lines(lines_of(b, options.transpose_b), transpose(b_scales, -3, -2)), dtype,
                rest);
}

}  // namespace tilewright
