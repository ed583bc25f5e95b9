// The rules for a Matmul object's tiling and settings.
#pragma once

#include "chip/machine/core.h"

namespace tilewright::npu {

/// Reports the first fault in a tiling. Returns false if the model cannot use the tiling at all.
bool check_tiling(Core& core, const MatmulKind& kind, const CubeTiling& tiling);
/// Checks an object's operands, dtypes and shape before a product. Returns false if there is
/// nothing that the model can compute.
bool check_request(Core& core, MatmulObject& object);
void check_transposition(Core& core, const MatmulOperand& operand, const char* name,
                         bool is_transposed);

/// Whether an operand's rows in memory are the columns of the matrix.
inline bool is_flipped(const MatmulOperand& operand, const MatmulObject::Input& input) {
  return input.is_transposed != (operand.format == MatrixFormat::ColumnMajor);
}

}  // namespace tilewright::npu
