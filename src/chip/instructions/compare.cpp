// Compare writes a tensor with one bit for each element, and Select reads one.
#include <cstring>

#include "chip/instructions/layout.h"
#include "chip/instructions/walk.h"

namespace tilewright::npu {
namespace {

constexpr int kRegisterBytes = 16;

Operand as_bits(Operand tensor) {
  tensor.type.bits = 1;
  return tensor;
}

void report_stale_bits(Instruction& instruction, const Operand& bits, std::int64_t count,
                       std::int64_t compared) {
  Core& core = instruction.core;
  const auto message = [&] {
    return text("{}'s count of {} is not whole repeats, so only {} elements are compared",
                instruction.name, count, compared);
  };
  core.report(Rule::WholeRepeats, Level::Warning, message);
  if (instruction.checker == nullptr) return;
  const Range stale = common(elements_of(bits, compared, count - compared).range(),
                             core.layout.buffers[bits.view.buffer].range);
  instruction.checker->garbage.mark_garbage(stale, Rule::WholeRepeats, [&] {
    return core.make_finding(Rule::WholeRepeats, Level::Error, message());
  });
}

/// The bits of the lanes that the mask disables are 0.
void compare_some_lanes(Instruction& instruction, const Walk& walk, const Operand& bits,
                        const Operand& a, const Operand& b, Comparison comparison) {
  const Piece whole = elements_of(bits, 0, walk.repeats * walk.lanes);
  if (!instruction.record_flow({Flow::Kind::Lanewise, whole})) return;
  std::vector<std::uint8_t> result(whole.bytes);
  walk.for_each_run([&](const Run& run) {
    Flow flow(Flow::Kind::Lanewise, elements_of(bits, walk.index_of(run), run.count));
    flow.accumulates = true;
    const std::array inputs{walk.add_source(a, run, flow), walk.add_source(b, run, flow)};
    if (!instruction.record_flow(flow)) return false;
    std::array<char, kRepeatBytes / 8> own{};
    compare_elements(instruction.core, comparison, a.type, own.data(), inputs, run.count);
    for (std::int64_t i = 0, bit = walk.index_of(run); i < run.count; ++i, ++bit)
      result[bit / 8] |= (own[i / 8] >> i % 8 & 1) << bit % 8;
    return true;
  });
  std::ranges::copy(result, instruction.at(whole));
}

void require_compare_bits(Core& core) {
  if (!core.settings.has_compare_bits)
    core.error(Rule::ResultRegister, "{} reads the compare register, which nothing has set",
               core.call.name);
}

void check_mode(Instruction& instruction, bool has_scalar, SelectMode mode, const Walk& walk) {
  Core& core = instruction.core;
  if (has_scalar != (mode == SelectMode::TensorScalar)) {
    core.warn(Rule::SelectMode, "Select's second choice is a {}, which its mode does not expect",
              has_scalar ? "scalar" : "tensor");
  } else if (mode == SelectMode::FirstBits && walk.repeats > 1) {
    core.warn(Rule::SelectMode, "VSEL_CMPMASK_SPR uses the first {} bits for each of {} repeats",
              walk.lanes, walk.repeats);
  }
  if (mode != SelectMode::FirstBits) {
    instruction.require_scratch(nullptr, core.device.options.chip.select_scratch);
  }
}

}  // namespace

void compare(const Call& call, const Operand& result, const Operand& first, const Operand& second,
             Comparison comparison, const Span& span) {
  Instruction instruction(call, Pipe::V);
  if (!instruction.check_operand(result, std::array{first, second})) return;
  const Type type = first.type;
  instruction.require_type(type, comparison == Comparison::Equal ? kReals | kS32 : kReals,
                           kEveryNumber | kF64);
  if (!instruction.can_run(loops().compare(comparison, type.dtype), type)) return;
  Core& core = instruction.core;
  const bool is_950 = core.device.options.chip.is_register_based();
  if (result.view.buffer == kInternalBuffer) core.settings.has_compare_bits = true;

  const Operand bits = as_bits(result);
  const auto count = static_cast<std::int64_t>(span.length);
  const bool drops_tail = span.form == Span::Form::Count && count > 0 && !is_950;
  const std::int64_t tail = drops_tail ? count % (kRepeatBytes / type.bytes()) : 0;
  Span compared = span;
  compared.length -= tail;
  Walk walk(instruction, compared, type.bits);
  if (!is_950) walk.enable_every_lane();
  const StrideFields fields = second.is_scalar ? kUnaryStrides : kBinaryStrides;
  const Operand a = walk.add_operand(first, fields);
  const Operand b = walk.add_operand(second, fields);
  if (walk.skips_lanes()) return compare_some_lanes(instruction, walk, bits, a, b, comparison);
  walk.for_each_run([&](const Run& run) {
    Flow flow(Flow::Kind::Lanewise, elements_of(bits, walk.index_of(run), run.count));
    const std::array inputs{walk.add_source(a, run, flow), walk.add_source(b, run, flow)};
    if (!instruction.record_flow(flow)) return false;
    compare_elements(core, comparison, type, instruction.at(flow.to), inputs, run.count);
    return true;
  });
  if (tail != 0) report_stale_bits(instruction, bits, count, count - tail);
}

void select(const Call& call, const Operand& result, const Operand& choices, const Operand& first,
            const Operand& second, SelectMode mode, const Span& span) {
  Instruction instruction(call, Pipe::V);
  if (!instruction.check_operand(result, std::array{choices, first, second})) return;
  instruction.require_type(result.type, kReals, kAnyType);
  if (choices.view.buffer == kInternalBuffer) require_compare_bits(instruction.core);
  const Loop loop = loops().select(result.type.bytes());
  if (!instruction.can_run(loop, result.type)) return;

  Walk walk(instruction, span, result.type.bits);
  check_mode(instruction, first.is_scalar || second.is_scalar, mode, walk);
  const Operand to = walk.add_operand(result, kBinaryStrides, true);
  const Operand a = walk.add_operand(first, kBinaryStrides);
  const Operand b = walk.add_operand(second, kBinaryStrides);
  walk.check_overlap(to, a);
  walk.check_overlap(to, b);
  const bool reuses_bits = mode == SelectMode::FirstBits;
  if (reuses_bits) walk.cut_every(walk.lanes);
  std::vector<char> shifted;
  walk.for_each_run([&](const Run& run) {
    const Piece bits =
        elements_of(as_bits(choices), reuses_bits ? run.lane : walk.index_of(run), run.count);
    Flow flow(Flow::Kind::Chosen, walk.piece(to, run), {bits});
    flow.is_first_choice_scalar = a.is_scalar;
    std::array inputs{Input{instruction.at(bits), 1}, walk.add_source(a, run, flow),
                      walk.add_source(b, run, flow)};
    if (!instruction.record_flow(flow)) return false;
    // Copy the bits, so that they start on a byte boundary and the result cannot overwrite them.
    const auto* bytes = reinterpret_cast<const std::uint8_t*>(inputs[0].data);
    shifted.resize(bits.bytes);
    for (std::int64_t i = 0; i < bits.bytes; ++i) {
      shifted[i] =
          static_cast<char>((bytes[i] | (i + 1 < bits.bytes ? bytes[i + 1] << 8 : 0)) >> bits.skip);
    }
    inputs[0].data = shifted.data();
    run_loop(loop, instruction.at(flow.to), to.type.bits, inputs, run.count);
    return true;
  });
}

LocalView compare_register() {
  return {kLocalCapacity - kBlockBytes, kRegisterBytes, kInternalBuffer};
}

void move_compare_bits(const Call& call, const LocalView& to, const LocalView& from) {
  Instruction instruction(call, Pipe::V);
  if (from.buffer == kInternalBuffer) require_compare_bits(instruction.core);
  instruction.core.settings.has_compare_bits = true;
  if (instruction.check_operand(to, "destination", kRegisterBytes) &&
      instruction.check_operand(from, "source", kRegisterBytes))
    move_bytes(instruction, piece_of(to, 0, kRegisterBytes), piece_of(from, 0, kRegisterBytes));
}

std::uint64_t compare_register_word(const Call& call) {
  Core& core = Core::begin_call(call);
  require_compare_bits(core);
  std::uint64_t word = 0;
  std::memcpy(&word, core.memory + compare_register().address, sizeof word);
  return word;
}

void select_by_elements(const Call& call, const Operand& to, const Operand& a, const Operand& b,
                        const Operand& mask, std::int64_t rows, std::int64_t length,
                        std::int64_t mask_pitch) {
  Instruction instruction(call, Pipe::V);
  if (!instruction.check_operand(to, std::array{a, b, mask})) return;
  instruction.require_type(to.type, kReals, kAnyType);
  instruction.core.settings.reset_mask();
  const std::int64_t bytes = to.type.bytes();
  const std::int64_t mask_bytes = mask.type.bytes();
  for (std::int64_t row = 0; row < rows; ++row) {
    const Piece choices = elements_of(mask, row * mask_pitch, length);
    if (!instruction.read(choices)) return;
    const auto takes_first = [&](std::int64_t i) {
      const char* const choice = instruction.at(choices) + i * mask_bytes;
      return std::count(choice, choice + mask_bytes, 0) == mask_bytes;
    };
    // Each run of equal choices is one flow, so garbage that is not chosen goes no further.
    for (std::int64_t first = 0, last = 0; first < length; first = last) {
      while (last < length && takes_first(last) == takes_first(first)) ++last;
      const Operand& chosen = takes_first(first) ? a : b;
      Flow flow(Flow::Kind::Lanewise, elements_of(to, row * length + first, last - first),
                {elements_of(mask, row * mask_pitch + first, last - first)});
      if (!chosen.is_scalar) flow.add(elements_of(chosen, row * length + first, last - first));
      if (!instruction.record_flow(flow)) return;
      for (std::int64_t offset = 0; offset < flow.to.bytes; offset += bytes) {
        std::memmove(instruction.at(flow.to) + offset,
                     chosen.is_scalar ? reinterpret_cast<const char*>(&chosen.scalar)
                                      : instruction.at(flow.from()[1]) + offset,
                     bytes);
      }
    }
  }
}

}  // namespace tilewright::npu
