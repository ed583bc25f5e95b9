#include <cstring>

#include "base/dtypes.h"
#include "chip/instructions/walk.h"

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

void check_legal(Core& core, Type to, Type from, CastMode mode) {
  const tiling::Chip& chip = core.device.options.chip;
  if (chip.is_register_based()) return;
  const auto* const legal = std::ranges::find_if(kLegalCasts, [&](const LegalCast& cast) {
    return (cast.from & only(from)) != 0 && (cast.to & only(to)) != 0;
  });
  if (legal == kLegalCasts.end()) {
    core.error(Rule::SupportedCast, "the {} has no Cast from {} to {}", chip.name, from, to);
  } else if ((legal->modes & mode_bit(mode)) == 0) {
    core.report(Rule::SupportedCast, Level::Error, [&] {
      std::vector<const char*> names;
      for (size_t i = 0; i < kCastModeNames.size(); ++i) {
        if ((legal->modes >> i & 1U) != 0) names.push_back(kCastModeNames[i]);
      }
      return text("Cast from {} to {} does not take {}, only {}", from, to,
                  kCastModeNames[static_cast<size_t>(mode)], join(names));
    });
  } else if (only(from) == kS32 && only(to) == kF16 && !core.settings.dequantisation_scale) {
    core.error(Rule::SupportedCast, "Cast from int32_t to half comes before any SetDeqScale");
  }
}

Type widened(Type type) {
  if (is(type.dtype, kFloats)) return {DType::Float32, 32};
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

}  // namespace

bool convert(char* to, Type to_type, const char* from, Type from_type, std::int64_t count,
             CastMode mode, Overflow overflow) {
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

void cast_scalar(void* to, Type to_type, const Operand& from, CastMode mode) {
  convert(static_cast<char*>(to), to_type, reinterpret_cast<const char*>(&from.scalar), from.type,
          1, mode);
}

void cast(const Call& call, const Operand& target, const Operand& source, CastMode mode,
          const Span& span) {
  Instruction instruction(call, Pipe::V);
  Core& core = instruction.core;
  if (!instruction.check_operand(target, {&source, 1})) return;
  check_legal(core, target.type, source.type, mode);

  Walk walk(instruction, span, std::max(target.type.bits, source.type.bits));
  const Operand to = walk.add_operand(target, kUnaryStrides, true);
  const Operand from = walk.add_operand(source, kUnaryStrides);
  walk.check_overlap(to, from);
  const bool wraps = (core.settings.control >> kWrappingCastsBit & 1U) != 0;
  const auto scale = only(from.type) == kS32 && only(to.type) == kF16
                         ? core.settings.dequantisation_scale
                         : std::nullopt;
  walk.for_each_run([&](const Run& run) {
    const Flow flow(Flow::Kind::Lanewise, walk.piece(to, run), {walk.piece(from, run)});
    if (std::min(to.type.bits, from.type.bits) == 4 && (run.lane % 2 != 0 || run.count % 2 != 0)) {
      core.error(Rule::FieldRange, "Cast takes int4b_t in pairs, and is given {} elements",
                 run.count);
    }
    if (!instruction.record_flow(flow)) return false;
    char* const result = instruction.at(flow.to);
    const char* const data = instruction.at(flow.from()[0]);
    if (scale) {
      const std::array inputs{Input{data, 32},
                              Input{nullptr, 32, std::bit_cast<std::uint32_t>(*scale)}};
      run_loop(loops().dequantise, result, 16, inputs, run.count);
    } else if (!convert(result, to.type, data, from.type, run.count, mode,
                        wraps ? Overflow::Wrap : Overflow::Saturate)) {
      return instruction.can_run(nullptr, to.type.bits > from.type.bits ? to.type : from.type);
    }
    saturate_if_asked(core, result, to.type, run.count);
    return true;
  });
}

}  // namespace tilewright::npu
