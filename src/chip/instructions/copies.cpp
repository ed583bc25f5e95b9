#include <cstring>

#include "chip/instructions/copies.h"
#include "tilewright/npu/cube.h"

namespace tilewright::npu {
namespace {

using Form = Chunks::Form;

/// The shape of a copy, with all lengths and gaps converted to bytes.
struct ByteChunks {
  std::int64_t count;
  std::int64_t length;
  std::int64_t source_gap;
  std::int64_t target_gap;
  bool is_padded;
};

ByteChunks in_bytes(Instruction& instruction, const Chunks& chunks, Type type, bool from_global,
                    bool to_global) {
  if (chunks.form == Form::Bytes) {
    const std::int64_t length = chunks.length / kBlockBytes * kBlockBytes;
    if (length != chunks.length) {
      instruction.core.warn(Rule::WholeBlocks, "{} is asked for {} bytes, and moves only {}",
                            instruction.name, chunks.length, length);
    }
    return {length == 0 ? 0 : 1, length, 0, 0, false};
  }
  const bool is_padded = chunks.form != Form::Blocks;
  const bool is_wide = chunks.form == Form::PaddedWide;
  const auto gap = [&](const char* what, std::int64_t value, bool is_global) {
    // A single chunk has no gap, and kernels often pass a meaningless value for it.
    if (chunks.count <= 1) return std::int64_t{0};
    return instruction.fit_field(what, value, is_wide ? 32 : 16) *
           (is_padded && is_global ? 1 : kBlockBytes);
  };
  const std::int64_t length = instruction.fit_field("blockLen", chunks.length, is_wide ? 21 : 16) *
                              (is_padded ? 1 : kBlockBytes);
  if (length % type.bytes() != 0) {
    instruction.core.error(Rule::FieldRange,
                           "{}'s blockLen is {} bytes, which is not whole elements of {}",
                           instruction.name, length, type);
  }
  return {length == 0 ? 0 : instruction.fit_field("blockCount", chunks.count, 12), length,
          gap("srcStride", chunks.source_gap, from_global),
          gap("dstStride", chunks.target_gap, to_global), is_padded};
}

void check_alignment(Instruction& instruction, const GlobalPiece& piece, Type type,
                     const ByteChunks& chunks) {
  const std::int64_t offset = offset_at(piece.range.first) - piece.skipped;
  if (chunks.is_padded || offset % type.bytes() == 0) return;
  instruction.core
      .error(Rule::GlobalAlignment, "{} of {} starts at byte {} of an allocation", instruction.name,
             type, offset)
      .about_allocation(allocation_at(piece.range.first));
}

void repeat_element(char* to, std::int64_t bytes, const char* element, int element_bytes) {
  std::copy_n(element, std::min<std::int64_t>(bytes, element_bytes), to);
  for (std::int64_t done = element_bytes; done < bytes; done *= 2)
    std::memcpy(to + done, to, std::min(done, bytes - done));
}

/// Makes loaded bytes garbage, so that this call's warning under `rule` becomes an error if they
/// are used.
void spoil_by_warning(Instruction& instruction, Range local, Rule rule) {
  const Finding* const warning = instruction.core.findings.find(rule, instruction.core.call.site);
  if (warning == nullptr) return;
  instruction.checker->garbage.mark_garbage(local, rule, [&] {
    Finding finding = *warning;
    finding.level = Level::Error;
    finding.times = 1;
    return finding;
  });
}

/// Loads one chunk. `after` is its part in the allocator's rounding. The rest of what lies outside
/// the allocation arrives as zeros, which count as garbage.
bool load(Instruction& instruction, const Piece& to, const GlobalPiece& from,
          const GlobalPiece& after) {
  const bool is_whole = from.bytes() == to.bytes;
  Checker* const checker = instruction.checker;
  if (!instruction.record_flow({Flow::Kind::Lanewise, to}, is_whole ? from.data : nullptr))
    return false;
  if (!is_whole) std::memset(instruction.at(to), 0, to.bytes);
  std::copy_n(from.data, from.bytes(), instruction.at(to) + from.skipped);
  std::copy_n(after.data, after.bytes(), instruction.at(to) + after.skipped);
  if (checker == nullptr) return true;

  const std::int64_t start = to.address + (from.bytes() > 0 ? from : after).skipped;
  const Range loaded{start, start + from.bytes() + after.bytes()};
  checker->hazards.read(from);
  checker->garbage.load(to, from);
  if (from.bytes() > 0)
    checker->access_log.copy_in(from, loaded.first, checker->garbage.journal.size());
  for (const Range early : std::exchange(checker->hazards.unanswered, {})) {
    const std::int64_t shift = loaded.first - from.range.first;
    spoil_by_warning(instruction, {early.first + shift, early.last + shift}, Rule::RequestAnswered);
  }
  if (is_whole) return true;
  checker->garbage.load(to, after);
  for (const Range stray : {Range{to.address, loaded.first}, Range{loaded.last, to.range().last}})
    spoil_by_warning(instruction, stray, Rule::ReadInsideAllocation);
  return true;
}

void pad(Instruction& instruction, const Piece& piece, std::optional<std::uint64_t> value,
         Type type) {
  if (piece.bytes == 0 || !instruction.record_flow({Flow::Kind::Lanewise, piece})) return;
  const std::array<std::uint64_t, 2> element{value.value_or(0)};
  repeat_element(instruction.at(piece), piece.bytes, reinterpret_cast<const char*>(element.data()),
                 std::min<int>(type.bytes(), sizeof element));
  if (value || instruction.checker == nullptr) return;
  instruction.checker->garbage.mark_garbage(piece.range(), Rule::WrittenBeforeRead, [&] {
    return instruction.core.make_finding(
        Rule::WrittenBeforeRead, Level::Error,
        text("{} pads with isPad false and no SetPadValue, and the padding is used",
             instruction.name));
  });
}

void check_padding(Instruction& instruction, Padding& padding, Type type) {
  for (std::int64_t* side : {&padding.left, &padding.right}) {
    *side = instruction.fit_field("padding", *side, 8);
    if (*side * type.bytes() <= kBlockBytes) continue;
    instruction.core.error(Rule::FieldRange, "{} pads one side by {} bytes, and can by at most {}",
                           instruction.name, *side * type.bytes(), kBlockBytes);
  }
  if (type.bytes() == 8 && padding.has_value && padding.value != 0) {
    instruction.core.error(Rule::FieldRange, "{} can pad 8-byte elements only with 0",
                           instruction.name);
  }
}

/// Writes to global memory, in the way that the core's atomic mode says.
void combine(Instruction& instruction, const GlobalPiece& to, const char* data) {
  const auto& atomic = instruction.core.settings.atomic;
  if (!atomic) {
    std::memcpy(to.data, data, to.bytes());
    return;
  }
  const Type type = atomic->type;
  const Loop loop = loops().elementwise(atomic->op, type.dtype);
  if (!instruction.can_run(loop, type)) return;
  const std::array inputs{Input{to.data, type.bits}, Input{data, type.bits}};
  const std::scoped_lock lock(instruction.core.device.atomics);
  run_loop(loop, to.data, type.bits, inputs, to.bytes() / type.bytes());
}

/// Races there are not looked for, as the kernel has already been told of the write.
void store_in_rounding(Instruction& instruction, const GlobalPiece& to, const Piece& from) {
  if (to.bytes() == 0) return;
  if (instruction.checker != nullptr)
    instruction.checker->garbage.store(to, from, instruction.core.settings.atomic.has_value());
  combine(instruction, to, instruction.at(from) + to.skipped);
}

}  // namespace

void store_global(Instruction& instruction, const GlobalPiece& to, const char* data) {
  if (instruction.checker != nullptr) {
    const bool is_atomic = instruction.core.settings.atomic.has_value();
    instruction.checker->hazards.write(to, data, is_atomic);
    instruction.checker->access_log.copy_out(to, data, is_atomic);
  }
  combine(instruction, to, data);
}

void copy(const Call& call, const LocalView& to, const GlobalView& from, Type type, Chunks given,
          Padding padding) {
  Instruction instruction(call, Pipe::Mte2);
  const ByteChunks chunks = in_bytes(instruction, given, type, true, false);
  if (chunks.count == 0 || !instruction.check_operand(to, "destination")) return;
  check_padding(instruction, padding, type);
  const std::int64_t left = padding.left * type.bytes();
  const std::int64_t slot =
      round_up(left + chunks.length + padding.right * type.bytes(), kBlockBytes);
  for (std::int64_t i = 0; i < chunks.count; ++i) {
    const std::int64_t start = i * (slot + chunks.target_gap);
    const std::int64_t offset = i * (chunks.length + chunks.source_gap);
    const GlobalPiece source = instruction.access_global(from, offset, chunks.length, false);
    const GlobalPiece after = source.bytes() == chunks.length
                                  ? GlobalPiece()
                                  : instruction.access_rounding(from, offset, chunks.length, false);
    check_alignment(instruction, source, type, chunks);
    const Piece data = piece_of(to, start + left, chunks.length);
    if (!load(instruction, data, source, after)) return;
    if (slot == chunks.length) continue;
    std::optional<std::uint64_t> value =
        padding.has_value ? padding.value : instruction.core.settings.pad_value;
    if (padding.left == 0 && padding.right == 0) {
      std::memcpy(&value.emplace(0), instruction.at(data), std::min(type.bytes(), 8));
    }
    pad(instruction, piece_of(to, start, left), value, type);
    pad(instruction, piece_of(to, start + left + chunks.length, slot - left - chunks.length), value,
        type);
  }
}

void copy(const Call& call, const GlobalView& to, const LocalView& from, Type type, Chunks given) {
  Instruction instruction(call, Pipe::Mte3);
  Core& core = instruction.core;
  const ByteChunks chunks = in_bytes(instruction, given, type, false, true);
  if (chunks.count == 0 || !instruction.check_operand(from, "source")) return;
  const auto& atomic = core.settings.atomic;
  if (atomic && atomic->type.dtype != type.dtype) {
    core.warn(Rule::AtomicMode, "{} stores {}, and the atomic mode combines {}", call.name, type,
              atomic->type)
        .at(atomic->call.site, "the mode was set here");
  }
  const std::int64_t slot = round_up(chunks.length, kBlockBytes);
  for (std::int64_t i = 0; i < chunks.count; ++i) {
    const Piece source = piece_of(from, i * (slot + chunks.source_gap), chunks.length);
    if (!instruction.read(source)) return;
    const std::int64_t offset = i * (chunks.length + chunks.target_gap);
    const GlobalPiece target = instruction.access_global(to, offset, chunks.length, true);
    if (target.bytes() != chunks.length) {
      store_in_rounding(instruction, instruction.access_rounding(to, offset, chunks.length, true),
                        source);
    }
    if (target.bytes() == 0) continue;
    check_alignment(instruction, target, type, chunks);
    if (instruction.checker != nullptr)
      instruction.checker->garbage.store(target, source, atomic.has_value());
    store_global(instruction, target, instruction.at(source) + target.skipped);
  }
}

void copy(const Call& call, const LocalView& to, const LocalView& from, Type type, Chunks given) {
  const Position place = position_of(to);
  if (memory_at(place) == Memory::Bias || memory_at(place) == Memory::Scales) {
    return load_table(call, {to, type}, {from, type}, given.count, given.length, given.source_gap,
                      given.target_gap, given.form == Form::Bytes);
  }
  Instruction instruction(call, place == Position::Tscm ? Pipe::Mte3 : Pipe::V);
  const ByteChunks chunks = in_bytes(instruction, given, type, false, false);
  if (chunks.count == 0 || !instruction.check_operand(to, "destination") ||
      !instruction.check_operand(from, "source"))
    return;
  for (std::int64_t i = 0; i < chunks.count; ++i) {
    const Piece target = piece_of(to, i * (chunks.length + chunks.target_gap), chunks.length);
    const Piece source = piece_of(from, i * (chunks.length + chunks.source_gap), chunks.length);
    if (target.address > source.address) instruction.forbid_overlap(target, source);
    if (!instruction.record_flow({Flow::Kind::Bitwise, target, {source}})) return;
    std::memmove(instruction.at(target), instruction.at(source), chunks.length);
  }
}

void fill_global(const Call& call, const GlobalView& to, std::int64_t count, const Operand& value) {
  Instruction instruction(call, Pipe::Mte3);
  Core& core = instruction.core;
  if (count == 0 || core.is_cube) return;
  instruction.require_type(value.type, kTwoOrFourBytes & ~kBF16);
  instruction.require_scratch(nullptr, kBlockBytes);
  if (core.layout.used_of(Memory::Unified) > 0)
    core.warn(Rule::FillOrder, "{} comes after InitBuffer", call.name);
  const int bytes = value.type.bytes();
  const std::int64_t length =
      (count < 0 ? INT64_C(1) << 48U : std::min(count, INT64_C(1) << 48U)) * bytes;
  const GlobalPiece target = instruction.access_global(to, 0, length, true);
  const GlobalPiece after = instruction.access_rounding(to, 0, length, true);
  repeat_element(after.data, after.bytes(), reinterpret_cast<const char*>(&value.scalar), bytes);
  if (target.bytes() == 0) return;
  std::vector<char> data(target.bytes());
  if (value.scalar != 0) {
    repeat_element(data.data(), target.bytes(), reinterpret_cast<const char*>(&value.scalar),
                   bytes);
  }
  if (instruction.checker != nullptr) instruction.checker->garbage.set_scalar(target, value.scalar);
  store_global(instruction, target, data.data());
  // On the device this function is a loop of copies that waits for them, so later stores are
  // ordered after it.
  core.clocks.order({Pipe::Mte3, Pipe::Mte3});
}

}  // namespace tilewright::npu
