// Moves a Matrix to or from either kind of memory, under all of the checks.
#pragma once

#include "chip/cube/matrix.h"
#include "chip/instructions/instruction.h"
#include "tilewright/npu/cube.h"

namespace tilewright::npu {

/// Where a matrix lies in a tensor: `count` rows of `bytes` each, which start at `offset` and lie
/// `stride` apart. All but `count` are in bytes.
struct Placement {
  std::int64_t offset;
  std::int64_t count;
  std::int64_t bytes;
  std::int64_t stride;
};

/// Begins a call that only cube cores make. On a vector core, notes that the call is skipped and
/// returns false.
bool runs_on_cube(const Call& call);

/// Reads a matrix and its garbage. Bytes that are out of bounds are reported, and arrive as zeros.
/// The result may borrow the memory, so it must be copied to outlast a write there.
Matrix read_matrix(Instruction& instruction, const AnyView& from, const Placement& where);
void write_matrix(Instruction& instruction, const AnyView& to, std::int64_t offset,
                  std::int64_t stride, const Matrix& matrix);

inline AnyView any_view(const LocalView& view) { return {{}, view, true}; }
inline AnyView any_view(const GlobalView& view) { return {view, {}, false}; }

/// Cuts a value to the range of its field, and reports it if that changes it.
std::int64_t fit_cube_field(Instruction& instruction, const char* what, std::int64_t value,
                            std::int64_t highest);
/// Reports an instruction that writes some byte twice. `written` has all the ranges that it writes.
void forbid_rewriting(Instruction& instruction, std::vector<Range> written,
                      Rule rule = Rule::WrittenOnce);

/// As `write_matrix`, to the memory of a core of the other kind in the same block. A cube core says
/// with `member` which of its vector cores it means.
void send_to_neighbour(Instruction& instruction, int member, const LocalView& to,
                       std::int64_t offset, std::int64_t stride, const Matrix& matrix);

}  // namespace tilewright::npu
