#include <cstring>

#include "chip/cube/transfer.h"
#include "chip/instructions/copies.h"
#include "chip/threads/atomics.h"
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
  const bool is_950 = instruction.core.device.options.chip.is_register_based();
  const auto gap = [&](const char* what, std::int64_t value, bool is_global) {
    // A single chunk has no gap, and kernels often pass a meaningless value for it.
    if (chunks.count <= 1) return std::int64_t{0};
    if (chunks.is_compact && !is_global) return std::int64_t{0};
    // On the 950, a load's chunks may overlap in global memory, or all be the same one.
    if (is_950 && is_wide && is_global && from_global && value >= -chunks.length && value < 0)
      return value;
    return instruction.fit_field(what, value,
                                 !is_wide    ? 16
                                 : !is_950   ? 32
                                 : is_global ? 40
                                             : 16) *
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
  Device& device = instruction.core.device;
  const std::scoped_lock lock(device.atomics);
  if (!device.has_threads || reinterpret_cast<std::uintptr_t>(to.data) % type.bytes() != 0)
    return run_loop(loop, to.data, type.bits, inputs, to.bytes() / type.bytes());
  const AtomicOp op = atomic->op == Op::Add   ? AtomicOp::Add
                      : atomic->op == Op::Max ? AtomicOp::Max
                                              : AtomicOp::Min;
  for (std::int64_t at = 0; at + type.bytes() <= to.bytes(); at += type.bytes()) {
    std::uint64_t value = 0;
    std::memcpy(&value, data + at, type.bytes());
    apply_atomic(op, type, to.data + at, value);
  }
}

/// Stores the part of a chunk that falls past its allocation, in the allocator's rounding. It is
/// not checked for races, because the write has already been reported as out of bounds.
void store_in_rounding(Instruction& instruction, const GlobalPiece& to, const Piece& from) {
  if (to.bytes() == 0) return;
  if (instruction.checker != nullptr)
    instruction.checker->garbage.store(to, from, instruction.core.settings.atomic.has_value());
  combine(instruction, to, instruction.at(from) + to.skipped);
}

/// Calls `copy_once(source, target)` with the byte offsets of each round of the 950's loop mode,
/// until it returns false. Outside loop mode, there is one round at offset 0. Each round writes the
/// range `first`, repeated as `chunks` says, and rounds that write the same bytes are reported.
template <class CopyOnce>
void for_each_round(Instruction& instruction, bool loads, Range first, Repetition chunks,
                    const CopyOnce& copy_once) {
  const auto& mode = instruction.core.settings.copy_loops[int{loads}];
  if (!mode) {
    copy_once(0, 0);
    return;
  }
  const auto [inner, outer] = mode->first;
  std::vector<Range> written;
  for (std::int64_t j = 0; j < outer.count; ++j) {
    for (std::int64_t i = 0; i < inner.count; ++i) {
      const std::int64_t target = j * outer.target_stride + i * inner.target_stride;
      if (!copy_once(j * outer.source_stride + i * inner.source_stride, target)) return;
      for (int k = 0; k < chunks.count && instruction.checker != nullptr; ++k)
        written.push_back(chunks.at({target + first.first, target + first.last}, k));
    }
  }
  if (loads || !instruction.core.settings.atomic)
    forbid_rewriting(instruction, std::move(written), Rule::LoopFields);
}

/// The 950's copy from a vector core's unified buffer to the L1 of its cube core.
void copy_to_cube(Instruction& instruction, const LocalView& to, const LocalView& from,
                  const ByteChunks& chunks) {
  if (instruction.core.is_cube) return instruction.core.skip_foreign_call();
  if (chunks.count == 0 || !instruction.check_operand(from, "source") ||
      !instruction.check_operand(to, "destination", {Memory::L1}, kBlockBytes))
    return;
  const Matrix rows =
      read_matrix(instruction, any_view(from),
                  {0, chunks.count, chunks.length, chunks.length + chunks.source_gap});
  send_to_neighbour(instruction, 0, to, 0, chunks.length + chunks.target_gap, rows);
}

}  // namespace

std::optional<GlobalPiece> load_global(Instruction& instruction, const Piece& to,
                                       const GlobalView& from, std::int64_t offset) {
  const GlobalPiece source = instruction.access_global(from, offset, to.bytes, false);
  const GlobalPiece after = source.bytes() == to.bytes
                                ? GlobalPiece()
                                : instruction.access_rounding(from, offset, to.bytes, false);
  return load(instruction, to, source, after) ? std::optional(source) : std::nullopt;
}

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
  if (given.is_compact) padding.left = padding.right = 0;
  check_padding(instruction, padding, type);
  const std::int64_t left = padding.left * type.bytes();
  const std::int64_t slot =
      given.is_compact ? chunks.length
                       : round_up(left + chunks.length + padding.right * type.bytes(), kBlockBytes);
  const auto pad_around = [&](const Piece& data, Range whole) {
    std::optional<std::uint64_t> value =
        padding.has_value ? padding.value : instruction.core.settings.pad_value;
    if (padding.left == 0 && padding.right == 0 && !(given.is_compact && padding.has_value))
      std::memcpy(&value.emplace(0), instruction.at(data), std::min(type.bytes(), 8));
    const std::int64_t end = data.range().last;
    pad(instruction, piece_of({whole.first, 0, to.buffer}, 0, data.address - whole.first), value,
        type);
    pad(instruction, piece_of({end, 0, to.buffer}, 0, whole.last - end), value, type);
  };
  const Repetition targets{slot + chunks.target_gap, static_cast<int>(chunks.count)};
  for_each_round(
      instruction, true, {0, slot}, targets, [&](std::int64_t source, std::int64_t target) {
        for (int i = 0; i < targets.count; ++i) {
          const Piece data = piece_of(to, target + i * targets.stride + left, chunks.length);
          const std::int64_t offset = source + i * (chunks.length + chunks.source_gap);
          const auto loaded = load_global(instruction, data, from, offset);
          if (!loaded) return false;
          check_alignment(instruction, *loaded, type, chunks);
          if (slot != chunks.length)
            pad_around(data, {data.address - left, data.address - left + slot});
        }
        if (given.is_compact) {
          const Piece all = piece_of(to, target, chunks.count * slot);
          pad_around(all, {all.address, round_up(all.range().last, kBlockBytes)});
        }
        return true;
      });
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
  const std::int64_t slot = given.is_compact ? chunks.length : round_up(chunks.length, kBlockBytes);
  const Repetition targets{chunks.length + chunks.target_gap, static_cast<int>(chunks.count)};
  for_each_round(
      instruction, false, {0, chunks.length}, targets, [&](std::int64_t first, std::int64_t start) {
        for (int i = 0; i < targets.count; ++i) {
          const Piece source =
              piece_of(from, first + i * (slot + chunks.source_gap), chunks.length);
          if (!instruction.read(source)) return false;
          const std::int64_t offset = start + i * targets.stride;
          const GlobalPiece target = instruction.access_global(to, offset, chunks.length, true);
          if (target.bytes() != chunks.length) {
            store_in_rounding(instruction,
                              instruction.access_rounding(to, offset, chunks.length, true), source);
          }
          if (target.bytes() == 0) continue;
          check_alignment(instruction, target, type, chunks);
          if (instruction.checker != nullptr)
            instruction.checker->garbage.store(target, source, atomic.has_value());
          store_global(instruction, target, instruction.at(source) + target.skipped);
        }
        return true;
      });
}

void copy(const Call& call, const LocalView& to, const LocalView& from, Type type, Chunks given) {
  const Position place = position_of(to);
  if (memory_at(place) == Memory::Bias || memory_at(place) == Memory::Scales) {
    return load_table(call, {to, type}, {from, type}, given.count, given.length, given.source_gap,
                      given.target_gap, given.form == Form::Bytes);
  }
  const bool is_950 = Core::current().device.options.chip.is_register_based();
  if (is_950 && is_cube_core() && memory_at(place) == Memory::Unified &&
      memory_at(position_of(from)) == Memory::L1)
    refuse("copies from L1 to the unified buffer", call.site);
  const bool goes_to_cube = is_950 && place != Position::Tscm && memory_at(place) == Memory::L1;
  Instruction instruction(call, place == Position::Tscm || goes_to_cube ? Pipe::Mte3 : Pipe::V);
  const ByteChunks chunks = in_bytes(instruction, given, type, false, false);
  if (goes_to_cube) return copy_to_cube(instruction, to, from, chunks);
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
  instruction.require_type(value.type, kTwoOrFourBytes & ~kBF16, kAnyType);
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
