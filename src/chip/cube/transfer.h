// Moves a Matrix to or from either kind of memory, under all of the checks.
#pragma once

#include "chip/cube/matrix.h"
#include "chip/instructions/instruction.h"
#include "tilewright/npu/cube.h"

namespace tilewright::npu {

/// Where a matrix lies in a tensor. All but `count` are in bytes.
struct Placement {
  std::int64_t offset;
  std::int64_t count;
  std::int64_t bytes;
  std::int64_t stride;
};

/// Whether a cube core is running. Otherwise the call is noted as skipped.
bool runs_on_cube(const Call& call);

/// What lies out of bounds is reported, and arrives as zeros. The result may refer to the memory.
Matrix read_matrix(Instruction& instruction, const AnyView& from, const Placement& where);
void write_matrix(Instruction& instruction, const AnyView& to, std::int64_t offset,
                  std::int64_t stride, const Matrix& matrix);

inline AnyView any_view(const LocalView& view) { return {{}, view, true}; }
inline AnyView any_view(const GlobalView& view) { return {view, {}, false}; }

/// Cuts a value to the range of its field, and reports it if that changes it.
std::int64_t fit_cube_field(Instruction& instruction, const char* what, std::int64_t value,
                            std::int64_t highest);
/// Reports it if any of the ranges, which one instruction writes, overlap.
void forbid_rewriting(Instruction& instruction, std::vector<Range> written,
                      Rule rule = Rule::WrittenOnce);

/// As `write_matrix`, to the memory of a core of the other kind in the same block. A cube core says
/// with `member` which of its vector cores it means.
void send_to_neighbour(Instruction& instruction, int member, const LocalView& to,
                       std::int64_t offset, std::int64_t stride, const Matrix& matrix);

}  // namespace tilewright::npu
