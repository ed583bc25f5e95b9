// The 950's calls that merge two tensors element by element, and part them again.
#include "chip/instructions/layout.h"
#include "tilewright/npu/only_950.h"

namespace tilewright::npu {
namespace {

bool can_interleave(Instruction& instruction, Operands targets, Operands sources,
                    std::int64_t count, std::int64_t results) {
  if (count % 2 != 0)
    instruction.core.error(Rule::FieldRange, "{}'s count is {}, and must be even", instruction.name,
                           count);
  for (const Operand& to : targets) {
    if (!instruction.check_operand(to, sources)) return false;
    for (const Operand& from : sources)
      instruction.forbid_overlap(elements_of(to, 0, results), elements_of(from, 0, count));
  }
  return count > 0 && instruction.read(elements_of(*sources.begin(), 0, count));
}

/// Takes every second element, from number `first` on.
bool take_alternate(Instruction& instruction, const Piece& to, const Operand& from, int first) {
  std::vector<std::int32_t> offsets(8 * to.bytes / to.width);
  for (int i = 0; i < count(offsets); ++i) offsets[i] = (2 * i + first) * from.type.bytes();
  return permute(instruction, to, from.view, std::move(offsets), true);
}

/// Fills `to` with elements from `a` and `b` in turn. `permute` takes only one source, so the two
/// are first copied side by side into the internal buffer.
bool take_in_turn(Instruction& instruction, const Piece& to, const Piece& a, const Piece& b) {
  const LocalView staged = internal_buffer();
  const auto bytes = static_cast<int>(to.width / 8);
  std::vector<std::int32_t> offsets(to.bytes / bytes);
  for (int i = 0; i < count(offsets); ++i)
    offsets[i] = i / 2 * bytes + i % 2 * static_cast<int>(a.bytes);
  return move_bytes(instruction, piece_of(staged, 0, a.bytes), a) &&
         move_bytes(instruction, piece_of(staged, a.bytes, b.bytes), b) &&
         permute(instruction, to, staged, std::move(offsets));
}

}  // namespace

void interleave(const Call& call, const Operand& first, const Operand& second, const Operand& a,
                const Operand& b, std::int64_t count, bool undoes) {
  Instruction instruction(call, Pipe::V);
  // Four tensors fit in local memory, so one fits in the internal buffer, unless they overlap.
  if (!can_interleave(instruction, {first, second}, {a, b}, count, count) ||
      count * a.type.bytes() >= kInternalBufferBytes)
    return;
  const std::int64_t half = count / 2;
  for (const int which : {0, 1}) {
    const Operand& to = which == 0 ? first : second;
    if (undoes) {
      take_alternate(instruction, elements_of(to, 0, half), a, which);
      take_alternate(instruction, elements_of(to, half, half), b, which);
    } else {
      take_in_turn(instruction, elements_of(to, 0, 2 * half), elements_of(a, which * half, half),
                   elements_of(b, which * half, half));
    }
  }
}

void deinterleave(const Call& call, const Operand& evens, const Operand& odds, const Operand& from,
                  std::int64_t count) {
  Instruction instruction(call, Pipe::V);
  if (!can_interleave(instruction, {evens, odds}, {from}, count, count / 2)) return;
  take_alternate(instruction, elements_of(evens, 0, count / 2), from, 0);
  take_alternate(instruction, elements_of(odds, 0, count / 2), from, 1);
}

}  // namespace tilewright::npu
