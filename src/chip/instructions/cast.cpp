#include "chip/instructions/walk.h"

namespace tilewright::npu {

void cast_scalar(void* to, Type to_type, const Operand& from, CastMode mode, Overflow overflow) {
  convert(static_cast<char*>(to), to_type, reinterpret_cast<const char*>(&from.scalar), from.type,
          1, mode, overflow);
}

void cast(const Call& call, const Operand& target, const Operand& source, CastMode mode,
          const Span& span) {
  Instruction instruction(call, Pipe::V);
  Core& core = instruction.core;
  if (!instruction.check_operand(target, {&source, 1})) return;
  const bool takes_scale = only(source.type) == kS32 && only(target.type) == kF16;
  const auto scale = takes_scale ? core.settings.dequantisation_scale : std::nullopt;
  if (check_cast(core, target.type, source.type, mode, false) && takes_scale && !scale)
    core.error(Rule::SupportedCast, "Cast from int32_t to half comes before any SetDeqScale");

  Walk walk(instruction, span, std::max(target.type.bits, source.type.bits));
  const Operand to = walk.add_operand(target, kUnaryStrides, true);
  const Operand from = walk.add_operand(source, kUnaryStrides);
  walk.check_overlap(to, from);
  walk.for_each_run([&](const Run& run) {
    const Flow flow(Flow::Kind::Lanewise, walk.piece(to, run), {walk.piece(from, run)});
    if (std::min(to.type.bits, from.type.bits) == 4 && (run.lane % 2 != 0 || run.count % 2 != 0)) {
      core.error(Rule::FieldRange, "Cast takes 4-bit elements in pairs, and is given {} elements",
                 run.count);
    }
    if (!instruction.record_flow(flow)) return false;
    char* const result = instruction.at(flow.to);
    const char* const data = instruction.at(flow.from()[0]);
    if (scale) {
      const std::array inputs{Input{data, 32},
                              Input{nullptr, 32, std::bit_cast<std::uint32_t>(*scale)}};
      run_loop(loops().dequantise, result, 16, inputs, run.count);
      saturate_if_asked(core, result, to.type, run.count);
    } else if (!cast_elements(core, result, to.type, data, from.type, run.count, mode)) {
      return instruction.can_run(nullptr, to.type.bits > from.type.bits ? to.type : from.type);
    }
    return true;
  });
}

}  // namespace tilewright::npu
