// Register calls that change the width of lanes. A cast leaves each value at its place in the
// register. So a wide lane lines up with the two or four narrow lanes that occupy the same bytes,
// and the call's *layout* says which of those takes part. For example, a cast from half to float
// with layout 1 converts the odd lanes.
#include "chip/registers/register_call.h"

namespace tilewright::npu {
namespace {

/// How the two registers of a cast line up. A *unit* is a lane, or two if one type has 4 bits.
struct LaneMatch {
  LaneMatch(const Lanes& to, const Lanes& from, int given_layout)
      : elements(std::min(to.type.bits, from.type.bits) == 4 ? 2 : 1),
        source_bytes(from.type.bits * elements / 8),
        target_bytes(to.type.bits * elements / 8),
        source_units(size_of(from) / source_bytes),
        target_units(size_of(to) / target_bytes),
        units(std::min(source_units, target_units)),
        ratio(std::max(source_units, target_units) / units),
        layout(ratio == 1 ? 0 : given_layout) {}

  [[nodiscard]] bool is_valid(const RegisterCall& call) const {
    if (layout >= 0 && layout < ratio) return true;
    call.core.error(Rule::RegisterCall,
                    "{} changes the width by {} times, so its layout must be ZERO {}", call.name,
                    ratio, ratio == 2 ? "or ONE" : "to THREE");
    call.core.forgive_garbage();
    return false;
  }

  /// The units of the source that take part, side by side.
  [[nodiscard]] Vector chosen(const Vector& source) const {
    if (source_units == units) return source;
    return rearranged(source, source_bytes, units * source_bytes,
                      [this](int i) { return ratio * i + layout; });
  }

  /// The active lanes of a result of `size` bytes. The mask governs the lanes of the source, and
  /// each one that takes part enables a whole lane of the wider type.
  [[nodiscard]] Active active(const RegisterCall& call, const MaskRegister* mask, int size) const {
    return call.active(mask, units, size / units,
                       source_units == units ? 0 : layout * kVectorBytes / source_units);
  }

  int elements;
  int source_bytes;
  int target_bytes;
  int source_units;
  int target_units;
  int units;
  int ratio;
  int layout;
};

/// Gives each of the result's lanes the garbage of its source.
void spoil_like(Vector& result, const Vector& source, int lanes) {
  result.depend_on(source);
  if (source.garbage.origin == 0) return;
  source.garbage.bytes.whole_lanes(source.size / lanes).for_each_run([&](Range run) {
    result.garbage.add(
        ByteSet({run.first * result.size / source.size, run.last * result.size / source.size}),
        source.garbage.origin);
  });
}

/// Warns if an active lane saturated although the call asks for NO_SAT. That happens while bit 60
/// of the control register is set, which overrides the call's own mode.
void check_saturation(const RegisterCall& call, const Vector& source, const Vector& result, Type to,
                      Type from, const LaneMatch& match, const Active& active, CastMode mode) {
  Vector wrapped(result.size);
  convert(wrapped.bytes.data(), to, source.bytes.data(), from, match.units * match.elements, mode,
          Overflow::Wrap);
  const int bytes = match.target_bytes;
  for (int i = 0; i < match.units; ++i) {
    if (wrapped.lane(i, bytes) == result.lane(i, bytes) || result.garbage.bytes.has(i * bytes) ||
        !active.bytes.has(i * bytes * match.target_units / match.units))
      continue;
    call.core.warn(Rule::SaturationMode,
                   "{} asks for NO_SAT, and saturates a lane because control bit 60 is set",
                   call.name);
    return;
  }
}

}  // namespace

void cast_lanes(const Call& call, const Lanes& to, const Lanes& from, LaneCast how,
                Masking masking) {
  const RegisterCall own(call);
  Core& core = own.core;
  own.forbid_merging(masking);
  if (!check_cast(core, to.type, from.type, how.mode, true)) {
    core.forgive_garbage();
    return;
  }
  const LaneMatch match(to, from, how.layout);
  if (!match.is_valid(own)) return;
  const Vector source = match.chosen(own.read(from));
  Vector dense(match.units * match.target_bytes);
  using enum LaneCast::Saturation;
  cast_elements(core, dense.bytes.data(), to.type, source.bytes.data(), from.type,
                match.units * match.elements, how.mode,
                how.saturation == Unstated ? std::nullopt : std::optional(how.saturation == On));
  spoil_like(dense, source, match.units);
  const Active active = match.active(own, masking.mask, size_of(to));
  const bool always_clamps = only(from.type) == kS16 && only(to.type) == kU32;
  if (how.saturation == Off && core.checker && core.settings.has_bit(kCommonSaturationBit) &&
      (only(to.type) & (kEveryInteger | kInt4)) != 0 && !always_clamps)
    check_saturation(own, source, dense, to.type, from.type, match, active, how.mode);
  if (match.target_units == match.units) return own.write(to, dense, active);
  const int shift = std::countr_zero<unsigned>(match.ratio);
  Vector placed = rearranged(dense, match.target_bytes, size_of(to), [&](int i) {
    return (i & (match.ratio - 1)) == match.layout ? i >> shift : kNoLane;
  });
  own.write(to, placed, active);
}

void exp_of_difference(const Call& call, const Lanes& to, const Lanes& a, const Lanes& b,
                       int layout, Masking masking) {
  if (only(a.type) == kF32 && only(to.type) == kF32)
    return compute_lanes(call, Op::ExpSub, to, {a, b}, masking, Subnormals::AsTheChipDoes);
  const RegisterCall own(call);
  own.forbid_merging(masking);
  if (!own.accepts(a.type, kReals) || !own.accepts(to.type, kF32)) return;
  const LaneMatch match(to, a, layout);
  if (!match.is_valid(own)) return;
  Vector result(kVectorBytes);
  std::array floats{Vector(kVectorBytes), Vector(kVectorBytes)};
  for (const int i : {0, 1}) {
    const Vector source = match.chosen(own.read(i == 0 ? a : b));
    convert(floats[i].bytes.data(), kFloatType, source.bytes.data(), a.type, match.units);
    spoil_like(result, source, match.units);
  }
  const std::array inputs{Input{floats[0].bytes.data(), 32}, Input{floats[1].bytes.data(), 32}};
  apply(own.core, Op::ExpSub, kFloatType, result.bytes.data(), inputs, match.units,
        Subnormals::AsTheChipDoes);
  own.write(to, result, match.active(own, masking.mask, kVectorBytes));
}

}  // namespace tilewright::npu
