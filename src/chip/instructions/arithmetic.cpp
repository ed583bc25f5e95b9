#include "chip/instructions/arithmetic.h"

#include <cstring>
#include <limits>

#include "base/dtypes.h"
#include "base/scalar.h"
#include "chip/machine/core.h"

namespace tilewright::npu {
namespace {

using Huge = __int128_t;

Huge integer_at(const Input& input, std::int64_t index, bool is_signed) {
  std::uint64_t bits = input.scalar;
  if (input.data != nullptr)
    std::memcpy(&bits, input.data + index * input.bits / 8, input.bits / 8);
  const int spare = 64 - input.bits;
  if (is_signed) return static_cast<std::int64_t>(bits << spare) >> spare;
  return bits << spare >> spare;
}

/// Computes an integer operation with results that saturate and do not wrap. For an operation other
/// than Add, Sub, Mul, Abs and Neg, does nothing and returns false.
bool apply_saturating(Op op, Type type, char* to, std::span<const Input> from, std::int64_t count) {
  if (op != Op::Add && op != Op::Sub && op != Op::Mul && op != Op::Abs && op != Op::Neg)
    return false;
  const bool is_signed = (only(type) & kSignedIntegers) != 0;
  const Huge highest = (Huge{1} << (type.bits - int{is_signed})) - 1;
  const Huge lowest = is_signed ? -highest - 1 : 0;
  for (std::int64_t i = 0; i < count; ++i) {
    const Huge a = integer_at(from.front(), i, is_signed);
    const Huge b = integer_at(from.back(), i, is_signed);
    Huge result = op == Op::Add ? a + b : op == Op::Sub ? a - b : op == Op::Neg || a < 0 ? -a : a;
    // Only two unsigned 64-bit factors can pass 127 bits.
    if (op == Op::Mul) result = a > 0 && b > highest / a ? highest : a * b;
    result = std::clamp(result, lowest, highest);
    std::memcpy(to + i * type.bytes(), &result, type.bytes());
  }
  return true;
}

}  // namespace

void run_loop(Loop loop, char* to, int to_bits, std::span<const Input> from, std::int64_t count) {
  using Spare = std::array<char, kLoopLanes * sizeof(std::uint64_t)>;
  std::array<Spare, 4> spares;  // NOLINT(*-member-init)
  std::array<LoopInput, 3> inputs{};
  for (size_t i = 0; i < from.size(); ++i) {
    inputs[i] = {from[i].data, kLoopLanes * from[i].bits / 8};
    if (from[i].data != nullptr) continue;
    inputs[i] = {spares[i].data(), 0};
    for (int lane = 0; lane < kLoopLanes; ++lane) {
      std::memcpy(&spares[i][lane * from[i].bits / 8], &from[i].scalar, sizeof from[i].scalar);
    }
  }
  const std::int64_t rest = count % kLoopLanes;
  const std::int64_t whole = count - rest;
  if (whole > 0) loop(to, inputs.data(), whole);
  if (rest == 0) return;
  for (size_t i = 0; i < from.size(); ++i) {
    if (from[i].data == nullptr) continue;
    spares[i] = {};
    std::memcpy(spares[i].data(), from[i].data + whole * from[i].bits / 8,
                divide_up(rest * from[i].bits, 8));
    inputs[i].data = spares[i].data();
  }
  loop(spares.back().data(), inputs.data(), kLoopLanes);
  std::memcpy(to + whole * to_bits / 8, spares.back().data(), divide_up(rest * to_bits, 8));
}

void apply(const Core& core, Op op, Type type, char* to, std::span<const Input> from,
           std::int64_t count, Subnormals subnormals) {
  Loop loop = nullptr;
  if (core.device.options.chip.is_register_based()) {
    if (core.settings.has_bit(kSaturatingIntegersBit) && (only(type) & kEveryInteger) != 0 &&
        apply_saturating(op, type, to, from, count))
      return;
    if (subnormals != Subnormals::Kept) loop = loops().flushing(op, type.dtype);
  }
  run_loop(loop != nullptr ? loop : loops().elementwise(op, type.dtype), to, type.bits, from,
           count);
  if (op != Op::Copy && op != Op::Not) saturate_if_asked(core, to, type, count);
}

void compare_elements(const Core& core, Comparison comparison, Type type, char* bits,
                      std::span<const Input> from, std::int64_t count) {
  // A NaN is unequal to everything on the 950, but on other chips every comparison with it is
  // false, as in our loop. So for the 950, NotEqual is computed as the inverse of Equal.
  const bool inverts =
      comparison == Comparison::NotEqual && core.device.options.chip.is_register_based();
  run_loop(loops().compare(inverts ? Comparison::Equal : comparison, type.dtype), bits, 1, from,
           count);
  for (std::int64_t i = 0; inverts && i < count; i += 8)
    bits[i / 8] = static_cast<char>(~bits[i / 8] & low_bits(count - i));
}

void saturate_if_asked(const Core& core, char* data, Type type, std::int64_t count) {
  if (core.settings.has_bit(kIeeeHalvesBit) || !is_half(type.dtype)) return;
  const std::array from{Input{data, type.bits}};
  run_loop(loops().elementwise(Op::Saturate, type.dtype), data, type.bits, from, count);
}

std::uint64_t identity_of(Reduction reduction, Type type) {
  constexpr long double kInfinity = std::numeric_limits<long double>::infinity();
  std::uint64_t bits = 0;
  if (reduction == Reduction::Sum) return bits;
  Scalar::from_real(DType::Float64, reduction == Reduction::Max ? -kInfinity : kInfinity)
      .cast(type.dtype, CastMode::None, Overflow::Saturate)
      .store(&bits);
  return bits;
}

}  // namespace tilewright::npu
