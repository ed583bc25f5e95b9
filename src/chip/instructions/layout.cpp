// Instructions that move elements within local memory, and compute nothing.
#include <cstring>

#include "chip/instructions/layout.h"
#include "chip/instructions/walk.h"

namespace tilewright::npu {
namespace {

template <int Bytes>
void copy_each(char* to, const char* from, std::span<const std::int32_t> offsets) {
  for (const std::int32_t offset : offsets) {
    std::memcpy(to, from + offset, Bytes);
    to += Bytes;
  }
}

/// Fills `to` with copies of one element.
bool spread(Instruction& instruction, Piece to, const Piece& element) {
  to.width = 8 * to.bytes;
  if (!instruction.record_flow({Flow::Kind::Lanewise, to, {element}})) return false;
  repeat_element(instruction.at(to), to.bytes, instruction.at(element), element.bytes);
  return true;
}

/// Whether `count` is small enough to build a list of offsets for. A count that cannot fit in local
/// memory is reported as a read out of bounds.
bool can_list(Instruction& instruction, const Operand& tensor, std::int64_t count) {
  return count <= kLocalCapacity || instruction.read(elements_of(tensor, 0, count));
}

/// The byte offsets that a tensor lists, or none if they cannot be read.
std::vector<std::int32_t> read_offsets(Instruction& instruction, const Piece& listed) {
  if (!instruction.read(listed)) return {};
  if (instruction.checker != nullptr)
    instruction.checker->garbage.demand_clean(listed, "the value is taken as an offset here");
  std::vector<std::int32_t> offsets(listed.bytes / sizeof(std::int32_t));
  std::copy_n(instruction.at(listed), listed.bytes, reinterpret_cast<char*>(offsets.data()));
  return offsets;
}

/// Moves `size` bytes between each listed offset of `indexed` and the place that `dense` gives.
template <class Dense>
void move_listed(Instruction& instruction, const LocalView& indexed, std::int64_t base,
                 std::span<const std::int32_t> offsets, std::int64_t size, bool writes_indexed,
                 const Dense& dense) {
  const Range own = instruction.core.layout.buffers[indexed.buffer].range;
  for (std::int64_t i = 0; i < std::ssize(offsets); ++i) {
    const Piece listed = piece_of(indexed, base + offsets[i], size);
    const bool is_inside = listed.address >= own.first && listed.range().last <= own.last;
    if (!is_inside || listed.address % size != 0) {
      instruction.core
          .error(Rule::GatherOffsets, "{}'s offset number {} is {}, which is {}", instruction.name,
                 i, base + offsets[i],
                 is_inside ? text("not a multiple of {}", size) : "outside the buffer")
          .about(indexed.buffer);
    }
    if (!move_bytes(instruction, writes_indexed ? listed : dense(i),
                    writes_indexed ? dense(i) : listed))
      return;
  }
}

bool is_kept(int pattern, std::int64_t lane) {
  return pattern == 7 || (pattern <= 2 ? lane % 2 == pattern - 1 : lane % 4 == pattern - 3);
}

}  // namespace

bool move_bytes(Instruction& instruction, const Piece& to, const Piece& from) {
  if (!instruction.record_flow({Flow::Kind::Bitwise, to, {from}})) return false;
  std::memmove(instruction.at(to), instruction.at(from), to.bytes);
  return true;
}

bool permute(Instruction& instruction, const Piece& to, const LocalView& from,
             std::vector<std::int32_t> offsets, bool may_overlap) {
  if (offsets.empty()) return true;
  const std::int64_t bytes = to.width / 8;
  const auto [lowest, highest] = std::ranges::minmax(offsets);
  for (std::int32_t& offset : offsets) offset -= lowest;
  const Piece source = piece_of(from, lowest, std::int64_t{highest} - lowest + bytes);
  if (!may_overlap) instruction.forbid_overlap(to, source);
  Flow flow(Flow::Kind::Gathered, to, {source});
  flow.offsets = offsets;
  if (!instruction.record_flow(flow)) return false;

  std::vector<char> result(to.bytes);
  const char* const data = instruction.at(source);
  if (bytes == 2) {
    copy_each<2>(result.data(), data, offsets);
  } else if (bytes == 4) {
    copy_each<4>(result.data(), data, offsets);
  } else {
    for (size_t i = 0; i < offsets.size(); ++i)
      std::memcpy(&result[i * bytes], data + offsets[i], bytes);
  }
  std::ranges::copy(result, instruction.at(to));
  return true;
}

void gather(const Call& call, const Operand& target, const Operand& from, const Operand& places,
            std::int64_t base, const Span& span) {
  Instruction instruction(call, Pipe::V);
  instruction.work.kind = Work::Kind::Gather;
  Core& core = instruction.core;
  if (!instruction.check_operand(target, std::array{from, places})) return;
  instruction.require_type(target.type, kTwoOrFourBytes, kAnyType);
  const std::int64_t bytes = target.type.bytes();
  const Range own = core.layout.buffers[from.view.buffer].range;
  Walk walk(instruction, span, target.type.bits);
  const Operand to = walk.add_operand(target, kWideStrides, true);
  walk.for_each_run([&](const Run& run) {
    std::vector<std::int32_t> offsets =
        read_offsets(instruction, elements_of(places, walk.index_of(run), run.count));
    if (offsets.empty()) return false;
    for (size_t i = 0; i < offsets.size(); ++i) {
      const auto offset = static_cast<std::int32_t>(base + static_cast<std::uint32_t>(offsets[i]));
      const std::int64_t address = from.view.address + offset;
      const bool is_inside = address >= own.first && address + bytes <= own.last;
      const bool exists = address >= 0 && address + bytes <= core.initialised_bytes;
      offsets[i] = exists ? offset : 0;
      if (is_inside && offset % bytes == 0) continue;
      core.error(exists || instruction.checker != nullptr ? Rule::GatherOffsets
                                                          : Rule::InsideLocalMemory,
                 "{}'s offset for element {} is {}, which is {}", call.name,
                 walk.index_of(run) + static_cast<std::int64_t>(i), offset,
                 is_inside ? "not a multiple of the element's size" : "outside the source's buffer")
          .about(from.view.buffer);
      if (instruction.checker != nullptr && !is_inside) offsets[i] = 0;
    }
    return permute(instruction, walk.piece(to, run), from.view, std::move(offsets));
  });
}

void scatter(const Call& call, const Operand& to, const Operand& from, const Operand& places,
             std::int64_t base, std::int64_t count) {
  Instruction instruction(call, Pipe::V);
  instruction.work.kind = Work::Kind::Gather;
  if (!instruction.check_operand(to, std::array{from, places})) return;
  instruction.require_type(to.type, kTwoOrFourBytes, kAnyType);
  instruction.core.settings.reset_mask();
  move_listed(instruction, to.view, base, read_offsets(instruction, elements_of(places, 0, count)),
              to.type.bytes(), true, [&](std::int64_t i) { return elements_of(from, i, 1); });
}

void gather_blocks(const Call& call, const Operand& to, const Operand& from, const Operand& places,
                   std::int64_t repeats) {
  constexpr int kBlocks = kRepeatBytes / kBlockBytes;
  Instruction instruction(call, Pipe::V);
  if (!instruction.check_operand(to, std::array{from, places})) return;
  instruction.require_type(to.type, kTwoOrFourBytes, kAnyType);
  const std::int64_t count = kBlocks * instruction.fit_field("repeat count", repeats, 8);
  const std::int64_t block_stride = instruction.fit_field("block stride", to.block_stride, 8);
  const std::int64_t repeat_stride = instruction.fit_field("repeat stride", to.repeat_stride, 8);
  move_listed(instruction, from.view, 0, read_offsets(instruction, elements_of(places, 0, count)),
              kBlockBytes, false, [&](std::int64_t i) {
                const std::int64_t block = i / kBlocks * repeat_stride + i % kBlocks * block_stride;
                return piece_of(to.view, block * kBlockBytes, kBlockBytes);
              });
}

std::int64_t gather_mask(const Call& call, const Operand& to, const Operand& from,
                         const Operand& pattern, bool counts, std::int64_t length,
                         std::int64_t repeats) {
  Instruction instruction(call, Pipe::V);
  instruction.work.kind = Work::Kind::HalfVector;
  if (!instruction.check_operand(to, std::array{from, pattern})) return 0;
  instruction.require_type(to.type, kTwoOrFourBytes, kAnyType);
  instruction.core.settings.reset_mask();
  const auto fixed = static_cast<int>(pattern.scalar);
  if (pattern.is_scalar && (fixed < 1 || fixed > 7)) {
    instruction.core.error(Rule::FieldRange, "{}'s pattern is {}, outside 1 to 7", call.name,
                           fixed);
    return 0;
  }
  const std::int64_t bytes = to.type.bytes();
  const std::int64_t lanes = counts ? length : kRepeatBytes / bytes;
  const std::int64_t block_lanes = kBlockBytes / bytes;
  const std::int64_t block_stride = instruction.fit_field("block stride", from.block_stride, 8);
  const std::int64_t repeat_stride = instruction.fit_field("repeat stride", from.repeat_stride, 16);
  const std::int64_t pattern_stride =
      instruction.fit_field("pattern stride", pattern.repeat_stride, 8);
  repeats = instruction.fit_field("repeat count", repeats, 16);
  if (!can_list(instruction, from, lanes)) return 0;

  std::int64_t kept = 0;
  for (std::int64_t repeat = 0; repeat < repeats; ++repeat) {
    const Piece bits =
        piece_of(pattern.view, repeat * pattern_stride * kBlockBytes, divide_up(lanes, 8));
    if (!pattern.is_scalar && !instruction.read(bits)) break;
    std::vector<std::int32_t> offsets;
    for (std::int64_t lane = 0; lane < lanes; ++lane) {
      if (pattern.is_scalar ? !is_kept(fixed, lane)
                            : (instruction.at(bits)[lane / 8] >> lane % 8 & 1) == 0) {
        continue;
      }
      const std::int64_t block = repeat * repeat_stride + lane / block_lanes * block_stride;
      offsets.push_back(static_cast<std::int32_t>(
          std::min(block * kBlockBytes + lane % block_lanes * bytes, kLocalCapacity)));
    }
    const Piece result = elements_of(to, kept, std::ssize(offsets));
    kept += std::ssize(offsets);
    if (!permute(instruction, result, from.view, std::move(offsets), true)) break;
  }
  return kept;
}

void broadcast_to_blocks(const Call& call, const Operand& to, const Operand& from,
                         std::int64_t repeats) {
  constexpr int kBlocks = kRepeatBytes / kBlockBytes;
  Instruction instruction(call, Pipe::V);
  if (!instruction.check_operand(to, {&from, 1})) return;
  instruction.require_type(to.type, kTwoOrFourBytes, kAnyType);
  const std::int64_t count = kBlocks * instruction.fit_field("repeat count", repeats, 8);
  const std::int64_t block_stride = instruction.fit_field("block stride", to.block_stride, 16);
  const std::int64_t repeat_stride = instruction.fit_field("repeat stride", to.repeat_stride, 12);
  for (std::int64_t i = 0; i < count; ++i) {
    const std::int64_t block = i / kBlocks * repeat_stride + i % kBlocks * block_stride;
    const Piece result = piece_of(to.view, block * kBlockBytes, kBlockBytes);
    instruction.forbid_overlap(result, elements_of(from, 0, count));
    if (!spread(instruction, result, elements_of(from, i, 1))) return;
  }
}

void broadcast(const Call& call, const Operand& to, const Operand& from, const std::uint32_t* shape,
               const std::uint32_t* from_shape, int rank, int axis, Scratch scratch) {
  Instruction instruction(call, Pipe::V);
  Core& core = instruction.core;
  if (!instruction.check_operand(to, {&from, 1})) return;
  if (!instruction.check_scratch(scratch, 0)) return;
  instruction.require_type(to.type, kTwoOrFourBytes | kBytes, kAnyType);
  core.settings.reset_mask();
  std::int64_t count = 1;
  std::int64_t from_count = 1;
  for (int i = 0; i < rank; ++i) {
    if (from_shape[i] != shape[i] && (from_shape[i] != 1 || (axis >= 0 && i != axis))) {
      core.error(Rule::FieldRange, "{} cannot stretch axis {} from {} to {}", call.name, i,
                 from_shape[i], shape[i]);
      if (from_shape[i] != 1) return;
    }
    count = std::min<std::int64_t>(count * shape[i], INT32_MAX);
    from_count = std::min<std::int64_t>(from_count * from_shape[i], INT32_MAX);
  }
  if (count == 0) return;
  const std::int64_t length = shape[rank - 1];
  const bool spreads = from_shape[rank - 1] != length;
  if (rank == 2 && axis == 0 && from_count != count &&
      length * to.type.bytes() % kBlockBytes != 0 &&
      !core.device.options.chip.is_register_based()) {
    core.error(Rule::Alignment,
               "{} along axis 0 needs rows of whole blocks, and these have {} bytes", call.name,
               length * to.type.bytes());
  }
  instruction.forbid_overlap(elements_of(to, 0, count), elements_of(from, 0, from_count));

  for (std::int64_t row = 0; row < count / length; ++row) {
    std::int64_t first = 0;
    std::int64_t stride = from_shape[rank - 1];
    for (std::int64_t i = rank - 2, rest = row; i >= 0;
         rest /= shape[i], stride *= from_shape[i--]) {
      first += rest % shape[i] % from_shape[i] * stride;
    }
    const Piece result = elements_of(to, row * length, length);
    if (spreads ? !spread(instruction, result, elements_of(from, first, 1))
                : !move_bytes(instruction, result, elements_of(from, first, length))) {
      return;
    }
  }
}

void transpose(const Call& call, const Operand& to, const Operand& from, std::int64_t batch,
               std::int64_t rows, std::int64_t columns, const LocalView* scratch,
               std::int64_t scratch_bytes) {
  Instruction instruction(call, Pipe::V);
  if (!instruction.check_operand(to, {&from, 1})) return;
  if (scratch != nullptr) {
    if (!instruction.check_operand(*scratch, "temporary tensor")) return;
    if (!instruction.core.device.options.chip.is_register_based())
      instruction.require_scratch(scratch, scratch_bytes);
  }
  instruction.require_type(
      to.type, scratch == nullptr ? kShorts | kF16 : (kTwoOrFourBytes | kBytes) & ~kBF16);
  batch = instruction.fit_field("batch size", batch, 16);
  rows = instruction.fit_field("number of rows", rows, 12);
  columns = instruction.fit_field("number of columns", columns, 12);
  const std::int64_t count = batch * rows * columns;
  if (!can_list(instruction, from, count)) return;
  std::vector<std::int32_t> offsets(count);
  for (std::int64_t i = 0; i < count; ++i) {
    const std::int64_t within = i % (rows * columns);
    offsets[i] = static_cast<std::int32_t>((i - within + within % rows * columns + within / rows) *
                                           to.type.bytes());
  }
  permute(instruction, elements_of(to, 0, count), from.view, std::move(offsets),
          scratch == nullptr && to.view.address == from.view.address);
}

void transpose_blocks(const Call& call, Type type, const BlockList& to, const BlockList& from,
                      std::int64_t repeats) {
  constexpr int kBlocks = 16;
  Instruction instruction(call, Pipe::V);
  for (int i = 0; i < kBlocks; ++i) {
    if (!instruction.check_operand(to.blocks[i], "destination") ||
        !instruction.check_operand(from.blocks[i], "source"))
      return;
  }
  instruction.require_type(type, (kTwoOrFourBytes | kBytes) & ~kBF16);
  const std::int64_t bytes = type.bytes();
  if (bytes > 4 && !instruction.can_run(nullptr, type)) return;
  repeats = instruction.fit_field("repeat count", repeats, 8);
  const std::int64_t to_stride = instruction.fit_field("repeat stride", to.repeat_stride, 16);
  const std::int64_t from_stride = instruction.fit_field("repeat stride", from.repeat_stride, 16);
  const std::int64_t columns = bytes == 4 ? 8 : 16;
  const auto place = [&](const BlockList& list, std::int64_t block, std::int64_t blocks_on) {
    const std::int64_t half = bytes == 1 && list.high_half ? kBlocks : 0;
    return piece_of(list.blocks[block], blocks_on * kBlockBytes + half, columns * bytes);
  };
  // With a repeat count of 1, the device applies the repeat stride once. With more repeats, the
  // first has no offset.
  for (std::int64_t repeat = repeats == 1 ? 1 : 0; repeat < (repeats == 1 ? 2 : repeats);
       ++repeat) {
    // The blocks may lie in different buffers, and may also be destinations, so first collect them
    // in the internal buffer.
    const LocalView square = internal_buffer();
    for (std::int64_t i = 0; i < kBlocks; ++i) {
      if (!move_bytes(instruction, piece_of(square, i * columns * bytes, columns * bytes),
                      place(from, i, repeat * from_stride))) {
        return;
      }
    }
    for (std::int64_t block = 0; block < kBlocks; ++block) {
      std::vector<std::int32_t> offsets;
      for (std::int64_t i = block * columns; i < (block + 1) * columns; ++i) {
        offsets.push_back(static_cast<std::int32_t>((i % kBlocks * columns + i / kBlocks) * bytes));
      }
      Piece result = place(to, block, repeat * to_stride);
      result.width = type.bits;
      if (!permute(instruction, result, square, std::move(offsets))) return;
    }
  }
}

void drop_columns(const Call& call, const Operand& to, const Operand& from, std::int64_t rows,
                  std::int64_t columns, std::int64_t dropped, Scratch scratch) {
  Instruction instruction(call, Pipe::V);
  if (!instruction.check_operand(to, {&from, 1})) return;
  if (!instruction.check_scratch(scratch, 0)) return;
  instruction.require_type(to.type, kTwoOrFourBytes, kAnyType);
  instruction.core.settings.reset_mask();
  if (dropped > columns) {
    instruction.core.error(Rule::FieldRange, "{} drops {} of {} columns", call.name, dropped,
                           columns);
  }
  const std::int64_t kept = columns - dropped;
  for (std::int64_t row = 0; row < rows && kept > 0; ++row) {
    if (!move_bytes(instruction, elements_of(to, row * kept, kept),
                    elements_of(from, row * columns, kept))) {
      return;
    }
  }
}

}  // namespace tilewright::npu
