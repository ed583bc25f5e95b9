#include "chip/cube/transfer.h"

#include <cstring>

#include "chip/instructions/copies.h"

namespace tilewright::npu {
namespace {

Matrix read_local(Instruction& instruction, const LocalView& from, const Placement& where) {
  Matrix matrix(where.count, where.bytes, instruction.core.memory + from.address + where.offset,
                where.stride);
  for (std::int64_t i = 0; i < where.count; ++i) {
    const Piece piece = piece_of(from, where.offset + i * where.stride, where.bytes);
    if (!instruction.read(piece)) return {where.count, where.bytes};
    if (instruction.checker == nullptr) continue;
    Garbage& garbage = instruction.checker->garbage;
    // The journal cannot follow the bytes from here, so it must take them for an output.
    garbage.journal.add({Flow::Kind::Output, {}, {piece}});
    for (const Stain& stain : garbage.stains_of(piece))
      matrix.spoil(i, stain.bytes, stain.mark.origin);
  }
  return matrix;
}

void spoil_from_global(Garbage& garbage, Matrix& matrix, std::int64_t row,
                       const GlobalPiece& piece) {
  const std::int64_t start = piece.range.first - piece.skipped;
  garbage.read_global(piece.range, [&](Range part, Origin origin) {
    matrix.spoil(row, {part.first - start, part.last - start}, origin);
  });
}

bool is_inside_allocation(const Core& core, const GlobalView& from, const Placement& where) {
  const auto allocation = core.device.allocation_for(from.base);
  if (!allocation || where.stride < 0 || where.count > INT_MAX) return false;
  const Allocation& memory = core.device.launch.allocations[*allocation];
  const std::int64_t first = from.base - memory.data + where.offset;
  return from.offset >= -first &&
         from.offset <= memory.bytes - first - (where.count - 1) * where.stride - where.bytes;
}

Matrix read_row_by_row(Instruction& instruction, const GlobalView& from, const Placement& where) {
  Matrix matrix(where.count, where.bytes);
  for (std::int64_t i = 0; i < where.count; ++i) {
    const GlobalPiece piece =
        instruction.access_global(from, where.offset + i * where.stride, where.bytes, false);
    std::copy_n(piece.data, piece.bytes(), matrix.writable_row(i) + piece.skipped);
    Checker* const checker = instruction.checker;
    if (checker == nullptr) continue;
    checker->hazards.read(piece);
    if (piece.bytes() > 0) checker->access_log.read_rows(piece, {});
    spoil_from_global(checker->garbage, matrix, i, piece);
    const Finding* const over_read =
        instruction.core.findings.find(Rule::ReadInsideAllocation, instruction.core.call.site);
    if (piece.bytes() == where.bytes || over_read == nullptr) continue;
    const Origin origin = checker->garbage.origin_for(Rule::ReadInsideAllocation, [&] {
      return instruction.core.make_finding(over_read->rule, Level::Error, over_read->message);
    });
    matrix.spoil(i, {0, piece.skipped}, origin);
    matrix.spoil(i, {piece.skipped + piece.bytes(), where.bytes}, origin);
  }
  return matrix;
}

Matrix read_global(Instruction& instruction, const GlobalView& from, const Placement& where) {
  if (!is_inside_allocation(instruction.core, from, where))
    return read_row_by_row(instruction, from, where);
  const Repetition rows{where.stride, static_cast<int>(where.count)};
  const GlobalPiece first =
      instruction.access_global(from, where.offset, where.bytes, false, rows.count);
  Matrix matrix(where.count, where.bytes, first.data, where.stride);
  Checker* const checker = instruction.checker;
  if (checker == nullptr) return matrix;
  const Range span{first.range.first, rows.at(first.range, rows.count - 1).last};
  const bool is_dense = where.stride == where.bytes;
  const GlobalPiece logged{first.data, is_dense ? span : first.range};
  checker->hazards.read(logged, is_dense ? Repetition() : rows);
  checker->access_log.read_rows(logged, is_dense ? Repetition() : rows);
  if (!checker->garbage.may_have_global(span)) return matrix;
  for (int i = 0; i < rows.count; ++i)
    spoil_from_global(checker->garbage, matrix, i, {nullptr, rows.at(first.range, i)});
  return matrix;
}

void write_local(Instruction& instruction, const Piece& to, const char* data,
                 const Stains& stains) {
  if (!instruction.record_flow({Flow::Kind::Lanewise, to})) return;
  std::memmove(instruction.at(to), data, to.bytes);
  for (const auto& [bytes, mark] : stains)
    instruction.checker->garbage.mark_garbage({to.address + bytes.first, to.address + bytes.last},
                                              mark.origin);
}

void write_global(Instruction& instruction, const GlobalView& to, std::int64_t offset,
                  std::int64_t bytes, const char* data, Stains stains) {
  const GlobalPiece piece = instruction.access_global(to, offset, bytes, true);
  if (piece.bytes() == 0) return;
  if (instruction.checker != nullptr) {
    for (Stain& stain : stains) {
      stain.bytes = common({stain.bytes.first - piece.skipped, stain.bytes.last - piece.skipped},
                           {0, piece.bytes()});
    }
    instruction.checker->garbage.store(piece, stains, piece.bytes(),
                                       instruction.core.settings.atomic.has_value());
  }
  store_global(instruction, piece, data + piece.skipped);
}

}  // namespace

bool runs_on_cube(const Call& call) {
  Core& core = Core::begin_call(call);
  if (!core.is_cube) core.skip_foreign_call();
  return core.is_cube;
}

Matrix read_matrix(Instruction& instruction, const AnyView& from, const Placement& where) {
  if (where.count <= 0 || where.bytes <= 0) return {};
  return from.is_local ? read_local(instruction, from.local, where)
                       : read_global(instruction, from.global, where);
}

void write_matrix(Instruction& instruction, const AnyView& to, std::int64_t offset,
                  std::int64_t stride, const Matrix& matrix) {
  const bool is_one_run = stride == matrix.bytes && matrix.pitch == stride && matrix.is_clean();
  const std::int64_t bytes = matrix.bytes * (is_one_run ? matrix.rows : 1);
  for (std::int64_t i = 0; i < (is_one_run ? 1 : matrix.rows) && bytes > 0; ++i) {
    if (to.is_local) {
      write_local(instruction, piece_of(to.local, offset + i * stride, bytes), matrix.row(i),
                  matrix.stains(i));
    } else {
      write_global(instruction, to.global, offset + i * stride, bytes, matrix.row(i),
                   matrix.stains(i));
    }
  }
}

void send_to_neighbour(Instruction& instruction, int member, const LocalView& to,
                       std::int64_t offset, std::int64_t stride, const Matrix& matrix) {
  Core& core = instruction.core;
  const Topology& topology = core.device.topology;
  if (!core.need_other_kind(true) || member < 0 || member >= topology.vectors_in_group) {
    core.error(Rule::KernelType, "{} writes to a core that the kernel's type does not have",
               instruction.name);
    return;
  }
  const int group = topology.group_of(core.index);
  Delivery delivery{core.is_cube ? topology.vector_of(group, member) : topology.cube_of(group),
                    instruction.memory_of(to)};
  const Range room = core.layout.buffers[to.buffer].range;
  for (std::int64_t i = 0; i < matrix.rows; ++i) {
    const Piece row = piece_of(to, offset + i * stride, matrix.bytes);
    if (row.address < room.first || row.range().last > room.last) {
      core.findings.add(core.overrun_finding(row, "writes", Level::Error));
      break;
    }
    delivery.rows.push_back({row.address, std::string(matrix.row(i), matrix.bytes)});
    for (const auto& [bytes, mark] : matrix.stains(i)) {
      delivery.garbage.emplace_back(Range{row.address + bytes.first, row.address + bytes.last},
                                    instruction.checker->garbage.stored_cause(mark.origin));
    }
  }
  core.usage.bytes[index_of(core.pipe)].written += matrix.rows * matrix.bytes;
  instruction.work.bytes += matrix.rows * matrix.bytes;
  core.deliveries.send(std::move(delivery));
}

std::int64_t fit_cube_field(Instruction& instruction, const char* what, std::int64_t value,
                            std::int64_t highest) {
  if (value >= 0 && value <= highest) return value;
  const auto taken =
      static_cast<std::int64_t>(value & low_bits(std::bit_width<std::uint64_t>(highest)));
  instruction.core.error(Rule::CubeFieldRange, "{}'s {} is {}, outside 0 to {}", instruction.name,
                         what, value, highest);
  instruction.core.forgive_garbage();
  return std::min(taken, highest);
}

void forbid_rewriting(Instruction& instruction, std::vector<Range> written, Rule rule) {
  std::ranges::sort(written, {}, &Range::first);
  const auto overlap =
      std::ranges::adjacent_find(written, [](Range a, Range b) { return b.first < a.last; });
  if (overlap == written.end()) return;
  instruction.core.error(rule, "{} writes {} of its destination twice", instruction.name,
                         describe(common(overlap[0], overlap[1]), 0));
}

}  // namespace tilewright::npu
