// Which casts each chip has, and the values that they give.
#include <cmath>
#include <cstring>

#include "base/dtypes.h"
#include "base/scalar.h"
#include "chip/instructions/arithmetic.h"
#include "chip/instructions/narrow_floats.h"
#include "chip/machine/core.h"

namespace tilewright::npu {
namespace {

using Modes = unsigned;
constexpr Modes mode_bit(CastMode mode) { return 1U << static_cast<unsigned>(mode); }
constexpr Modes kNone = mode_bit(CastMode::None);
constexpr Modes kOdd = mode_bit(CastMode::Odd);
constexpr Modes kRoundings = kOdd - 1 - kNone;

struct LegalCast {
  Types from;
  Types to;
  Modes modes;
};

constexpr auto kLegalCasts = std::to_array<LegalCast>({
    {kF32, kF16, kRoundings | kNone | kOdd},
    {kF32, kBF16 | kF32 | kS16 | kS32 | kS64, kRoundings},
    {kF16 | kBF16 | kS16, kF32, kNone},
    {kF16, kS16 | kS32, kRoundings},
    {kF16, kBytes | kInt4, kRoundings | kNone},
    {kBF16, kS32, kRoundings},
    {kBytes | kInt4, kF16, kNone},
    {kS16, kF16, kRoundings | kNone},
    {kS32, kF32, kRoundings | kNone},
    {kS32, kS16 | kS64, kNone},
    {kS32, kF16, kRoundings | kNone | kOdd},
    {kS64, kF32, kRoundings},
    {kS64, kS32, kNone},
});

/// A cast that does not round ignores its mode on the 950.
constexpr Modes kAnyMode = ~Modes{0};
constexpr Types kHiFloat8 = only(Encoding::HiFloat8);
constexpr Types kE8M0 = only(Encoding::E8M0);

constexpr auto kRegisterCasts = std::to_array<LegalCast>({
    {kF32, kF16, kRoundings | kNone | kOdd},
    {kF32, kBF16 | kS16 | kS32 | kS64, kRoundings},
    {kF32, kFloat8s, mode_bit(CastMode::Rint)},
    {kReals, kHiFloat8, mode_bit(CastMode::Round) | mode_bit(kHybridRounding)},
    {kF16, kBF16 | kInt4 | kBytes | kS16 | kS32, kRoundings},
    {kBF16, kF16 | kS32 | kFloat4s, kRoundings},
    {kS16, kF16, kRoundings},
    {kS32, kF32, kRoundings | kNone},
    {kS64, kF32, kRoundings},
    {kF16 | kBF16 | kS16 | kFloat8s | kHiFloat8, kF32, kAnyMode},
    {kHiFloat8 | kInt4 | kBytes, kF16, kAnyMode},
    {kE8M0 | kFloat4s | kInt4, kBF16, kAnyMode},
    {kBF16, kE8M0, kAnyMode},
    {kInt4 | kS8 | kInts, kS16, kAnyMode},
    {kS8 | kS16 | kS64, kS32, kAnyMode},
    {kU8 | kInts, kU16, kAnyMode},
    {kU8 | kShorts, kU32, kAnyMode},
    {kShorts | kInts, kU8, kAnyMode},
    {kS16, kInt4, kAnyMode},
    {kS32, kS64, kAnyMode},
});

/// Casts of doubles. On the 950, a Cast of tensors has these and those of both tables above.
constexpr auto kDoubleCasts = std::to_array<LegalCast>({
    {kS64, kF64, kRoundings},
    {kF64, kF32 | kBF16, kRoundings},
    {kF64, kS32 | kS64, mode_bit(CastMode::Trunc)},
});

Modes modes_in(std::span<const LegalCast> table, Type to, Type from) {
  const auto legal = std::ranges::find_if(table, [&](const LegalCast& cast) {
    return (cast.from & only(from)) != 0 && (cast.to & only(to)) != 0;
  });
  return legal == table.end() ? 0 : legal->modes;
}

Modes modes_for(const tiling::Chip& chip, Type to, Type from, bool is_on_registers) {
  if (is_on_registers) return modes_in(kRegisterCasts, to, from);
  const Modes older = modes_in(kLegalCasts, to, from);
  if (!chip.is_register_based() || ((only(to) | only(from)) & kE8M0) != 0) return older;
  return older | modes_in(kRegisterCasts, to, from) | modes_in(kDoubleCasts, to, from);
}

std::string names_of_modes(Modes modes) {
  std::vector<const char*> names;
  for (size_t i = 0; i <= kCastModeNames.size(); ++i) {
    if ((modes >> i & 1U) != 0)
      names.push_back(i < kCastModeNames.size() ? kCastModeNames[i] : "CAST_HYBRID");
  }
  return join(names);
}

Type widened(Type type) {
  if (is(type.dtype, kFloats)) return kFloatType;
  if (type.bits == 64 || type.dtype == DType::UInt32) return {DType::Int64, 64};
  return {DType::Int32, 32};
}

void unpack_nibbles(char* to, const char* from, std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i) {
    to[i] = static_cast<char>(static_cast<std::int8_t>(from[i / 2] << (i % 2 == 0 ? 4 : 0)) >> 4);
  }
}

void pack_nibbles(char* to, const char* from, std::int64_t count, Overflow overflow) {
  for (std::int64_t i = 0; i < count; ++i) {
    const auto value = static_cast<std::int8_t>(from[i]);
    const int nibble =
        (overflow == Overflow::Wrap ? value : std::clamp<std::int8_t>(value, -8, 7)) & 15;
    to[i / 2] = static_cast<char>(i % 2 == 0 ? nibble : to[i / 2] | nibble << 4);
  }
}

/// Converts by way of floats, which hold every value of the types that these are cast to or from.
bool convert_narrow(char* to, Type to_type, const char* from, Type from_type, std::int64_t count,
                    const Narrowing& how) {
  std::vector<float> values(count);
  char* const floats = reinterpret_cast<char*>(values.data());
  if (!from_type.is_narrow_float() && !convert(floats, kFloatType, from, from_type, count))
    return false;
  for (std::int64_t i = 0, bit = 0; from_type.is_narrow_float() && i < count; ++i) {
    values[i] = decode(from_type.encoding, from[bit / 8] >> bit % 8 & low_bits(from_type.bits));
    bit += from_type.bits;
  }
  if (!to_type.is_narrow_float()) return convert(to, to_type, floats, kFloatType, count);
  for (std::int64_t i = 0, bit = 0; i < count; ++i, bit += to_type.bits) {
    const int code = encode(to_type.encoding, values[i], how);
    to[bit / 8] = static_cast<char>(bit % 8 == 0 ? code : to[bit / 8] | code << 4);
  }
  return true;
}

/// Stores the integer's limit for each infinite source. The 950 does that even in a cast that wraps
/// other values.
void limit_infinities(char* to, Type to_type, std::span<const float> sources) {
  for (size_t i = 0; i < sources.size(); ++i) {
    if (!std::isinf(sources[i])) continue;
    Scalar::from_real(DType::Float32, sources[i])
        .cast(to_type.dtype, CastMode::Trunc, Overflow::Saturate)
        .store(to + i * to_type.bytes());
  }
}

}  // namespace

bool convert(char* to, Type to_type, const char* from, Type from_type, std::int64_t count,
             CastMode mode, Overflow overflow) {
  if (from_type.is_narrow_float() || to_type.is_narrow_float()) {
    return convert_narrow(to, to_type, from, from_type, count,
                          {mode, overflow == Overflow::Saturate, false, only(from_type) == kF16});
  }
  // The loops have no doubles, and take every 64-bit source as signed.
  if (only(to_type) == kF64 || only(from_type) == kF64 ||
      (only(from_type) == kU64 && from_type.bits == 64)) {
    for (std::int64_t i = 0; i < count; ++i) {
      Scalar::load(from_type.dtype, from + i * from_type.bytes())
          .cast(to_type.dtype, mode, overflow)
          .store(to + i * to_type.bytes());
    }
    return true;
  }
  if (mode == kHybridRounding) mode = CastMode::Round;
  const Type wide = widened(from_type);
  const Loop widen = loops().widen(from_type.dtype);
  const Loop narrow = loops().narrow(wide.dtype, to_type.dtype, mode, overflow);
  if (widen == nullptr || narrow == nullptr || std::max(to_type.bits, from_type.bits) > 64) {
    return false;
  }
  const bool is_same = from_type.dtype == to_type.dtype && from_type.bits == to_type.bits;
  if (is_same && (mode == CastMode::None || to_type.dtype != DType::Float32)) {
    std::memmove(to, from, divide_up(count * to_type.bits, 8));
    return true;
  }
  // Convert through the type that `widened` gives, kStep elements at a time.
  constexpr std::int64_t kStep = 1024;
  std::array<char, kStep * sizeof(std::int64_t)> staged;  // NOLINT(*-member-init)
  std::array<char, kStep> bytes;                          // NOLINT(*-member-init)
  for (std::int64_t first = 0; first < count; first += kStep) {
    const std::int64_t length = std::min(kStep, count - first);
    char* const target = to + first * to_type.bits / 8;
    std::array input{Input{from + first * from_type.bits / 8, from_type.bits}};
    if (from_type.bits == 4) {
      unpack_nibbles(bytes.data(), input[0].data, length);
      input[0] = {bytes.data(), 8};
    }
    if (wide.dtype != from_type.dtype) {
      run_loop(widen, staged.data(), wide.bits, input, length);
      input[0] = {staged.data(), wide.bits};
    }
    if (wide.dtype == to_type.dtype && !is_same) {
      std::memcpy(target, input[0].data, length * wide.bytes());
    } else if (to_type.bits == 4) {
      run_loop(narrow, bytes.data(), 8, input, length);
      pack_nibbles(target, bytes.data(), length, overflow);
    } else {
      run_loop(narrow, target, to_type.bits, input, length);
    }
  }
  return true;
}

bool cast_elements(const Core& core, char* to, Type to_type, const char* from, Type from_type,
                   std::int64_t count, CastMode mode, std::optional<bool> saturates) {
  const Settings& settings = core.settings;
  if (settings.has_bit(kCommonSaturationBit)) saturates.reset();
  const bool saturates_floats = saturates.value_or(!settings.has_bit(kIeeeHalvesBit));
  if (to_type.is_narrow_float()) {
    return convert_narrow(
        to, to_type, from, from_type, count,
        {mode, saturates_floats, settings.has_bit(kKeptNanBit), only(from_type) == kF16});
  }
  const bool clamps = saturates.value_or(!settings.has_bit(kWrappingCastsBit)) ||
                      (only(from_type) == kS16 && only(to_type) == kU32);
  std::vector<float> sources;  // A copy, since the cast may be in place.
  if (!clamps && core.device.options.chip.is_register_based() && is(from_type.dtype, kFloats) &&
      !is(to_type.dtype, kFloats) && to_type.bits >= 8) {
    sources.resize(count);
    convert(reinterpret_cast<char*>(sources.data()), kFloatType, from, from_type, count);
  }
  if (!convert(to, to_type, from, from_type, count, mode,
               clamps ? Overflow::Saturate : Overflow::Wrap))
    return false;
  limit_infinities(to, to_type, sources);
  if (saturates_floats && is_half(to_type.dtype)) {
    const std::array result{Input{to, to_type.bits}};
    run_loop(loops().elementwise(Op::Saturate, to_type.dtype), to, to_type.bits, result, count);
  }
  return true;
}

bool check_cast(Core& core, Type to, Type from, CastMode mode, bool is_on_registers) {
  const tiling::Chip& chip = core.device.options.chip;
  const Rule rule = is_on_registers ? Rule::RegisterCall : Rule::SupportedCast;
  const Modes modes = modes_for(chip, to, from, is_on_registers);
  if (modes == 0) {
    core.error(rule, "the {} has no Cast from {} to {}", chip.name, from, to);
  } else if ((modes & mode_bit(mode)) == 0) {
    core.error(rule, "Cast from {} to {} does not take {}, only {}", from, to,
               names_of_modes(mode_bit(mode)), names_of_modes(modes));
  }
  return (modes & mode_bit(mode)) != 0;
}

}  // namespace tilewright::npu
