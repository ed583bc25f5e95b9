// `cast` and `round`, reduced to what the IR's Cast and the rounding primitives do.
#include <cmath>

#include "compiler/builder/draft.h"
#include "compiler/builder/narrow.h"
#include "tilewright/ops.h"

namespace tilewright {
namespace {

Value convert(const Value& x, DType dtype, ir::Cast how = {}) {
  ir::Type type = Draft::of(x).type_of(x);
  type.dtype = dtype;
  return Draft::of(x).add(ir::Op::Cast, type, x, how);
}

/// Rounds floats to whole numbers. The modes that name no direction leave them alone.
Value round_whole(const Value& x, CastMode mode) {
  switch (mode) {
    case CastMode::Rint: return elementwise("round", {x});
    case CastMode::Floor: return elementwise("floor", {x});
    case CastMode::Ceil: return elementwise("ceil", {x});
    case CastMode::Trunc: return elementwise("trunc", {x});
    case CastMode::Round: {
      const Value whole = elementwise("trunc", {x});
      return where(abs(x - whole) >= 0.5, whole + elementwise("copysign", {1, x}), whole);
    }
    case CastMode::None:
    case CastMode::Odd: break;
  }
  return x;
}

Value clamp_to_range(Value x, DType target) {
  if (lowest_of(target) > lowest_of(x.dtype()))
    x = maximum(x, static_cast<std::int64_t>(lowest_of(target)));
  if (highest_of(target) < highest_of(x.dtype()))
    x = minimum(x, static_cast<std::uint64_t>(highest_of(target)));
  return x;
}

/// To a multiple of 10^places, in integers throughout.
Value round_integers(const Value& x, int places) {
  Wide unit = 1;
  for (int i = 0; i < places && unit / 2 <= highest_of(x.dtype()); ++i) unit *= 10;
  if (unit / 2 > highest_of(x.dtype())) return x * 0;
  // The unit itself may not fit the dtype, but its half does.
  const auto half = static_cast<std::uint64_t>(unit / 2);
  const Value halves = elementwise("floor_div", {x, half});
  const Value tie_to_lower = elementwise("logical_and", {x % half == 0, halves % 4 == 1});
  const Value upper =
      elementwise("logical_and", {halves % 2 == 1, elementwise("logical_not", {tie_to_lower})});
  return where(upper, halves + 1, halves - halves % 2) * half;
}

}  // namespace

Value cast(const Value& x, DType dtype, CastMode mode, Overflow overflow) {
  const DType from = x.dtype();
  if (from == dtype) return Draft::as_copy(is(dtype, kFloats) ? round_whole(x, mode) : x);
  if (is(from, kNarrow)) return cast(decode(x), dtype, mode, overflow);
  if (is(dtype, kNarrow)) return encode(x, dtype, mode, overflow);
  if (dtype == DType::Bool) return x != 0;
  if (holds_all(dtype, from)) return convert(x, dtype);
  if (is(dtype, kFloats)) {
    const bool to_odd = from == DType::Float32 && dtype == DType::Float16;
    const bool as_default = mode == CastMode::Rint || (mode == CastMode::Odd && !to_odd);
    return convert(x, dtype, {.mode = as_default ? CastMode::None : mode});
  }
  if (is(from, kFloats)) {
    return convert(mode == CastMode::Trunc ? x : round_whole(x, mode), dtype,
                   {.overflow = overflow});
  }
  return convert(overflow == Overflow::Saturate ? clamp_to_range(x, dtype) : x, dtype);
}

Value round(const Value& x, int decimals) {
  Value whole = elementwise("round", {x});  // It also checks the dtype.
  if (decimals == 0) return whole;
  if (!is(x.dtype(), kFloats)) return decimals > 0 ? whole : round_integers(x, -decimals);

  const Value wide = cast(x, computed_as(x.dtype()));
  const double scale = std::pow(10.0, std::abs(static_cast<double>(decimals)));
  const Value scaled = elementwise("round", {decimals > 0 ? wide * scale : wide / scale});
  const Value restored = where(scaled == 0, scaled, decimals > 0 ? scaled / scale : scaled * scale);
  // A number that overflows when it is scaled has no digits to lose.
  return cast(where(elementwise("isfinite", {scaled}), restored, wide), x.dtype());
}

}  // namespace tilewright
