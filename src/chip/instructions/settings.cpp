#include "chip/instructions/instruction.h"

namespace tilewright::npu {

void set_atomic(Op op, Type type, const Call& call) {
  Instruction instruction(call, Pipe::S);
  instruction.require_type(type, kReals | kBF16 | kS16 | kS32 | only(DType::Int8));
  instruction.core.settings.atomic = {op, type, call};
}

void clear_atomic() { Core::current().settings.atomic.reset(); }

void set_pad_value(std::uint64_t value) { Core::current().settings.pad_value = value; }

void set_dequantisation_scale(float scale) {
  Core::current().settings.dequantisation_scale = scale;
}

void set_counter_mode(bool counts, Site site) {
  Settings& settings = Core::current().settings;
  settings.counter_mode = counts ? std::optional(site) : std::nullopt;
}

void set_mask(std::uint64_t high, std::uint64_t low, Site site) {
  Settings& settings = Core::current().settings;
  settings.mask = {low, high};
  // In counter mode the mask holds a count, and counter mode that is left on has its own finding.
  // So only a mask of lanes is remembered as custom.
  const bool is_custom = ~low != 0 || (high != 0 && ~high != 0);
  settings.custom_mask = is_custom && !settings.counter_mode ? std::optional(site) : std::nullopt;
}

void set_mask_length(std::int64_t length, bool as_count, Site site) {
  const auto lanes = static_cast<std::uint64_t>(length);
  Settings& settings = Core::current().settings;
  if (as_count || settings.counter_mode) {
    settings.mask = {lanes, 0};
    return;
  }
  set_mask(lanes > 64 ? low_bits(lanes - 64) : 0, low_bits(lanes), site);
}

std::uint64_t initial_control() {
  return std::uint64_t{1} << kIeeeHalvesBit | std::uint64_t{1} << kCommonSaturationBit;
}

std::uint64_t& control_register() { return Core::current().settings.control; }

}  // namespace tilewright::npu
