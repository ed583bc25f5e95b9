// The vector unit's arithmetic, as loops over the prelude's vectors. lanes.cpp is built once for
// each instruction set, so it must share no inline function with the rest of the library.
#pragma once

#include "tilewright/npu/operands.h"

namespace tilewright::npu {

/// A loop's count is a multiple of this.
inline constexpr int kLoopLanes = 16;

/// A `step` of 0 reads the same kLoopLanes elements again and again.
struct LoopInput {
  const char* data;
  std::int64_t step;  ///< Bytes for each kLoopLanes elements.
};

using Loop = void (*)(char* to, const LoopInput* from, std::int64_t count);

/// Each gives null for a dtype that it has no loop for.
struct Loops {
  Loop (*elementwise)(Op op, DType dtype);
  /// Makes one bit for each element.
  Loop (*compare)(Comparison comparison, DType dtype);
  /// Takes bits, then the two choices.
  Loop (*select)(int bytes);
  /// Combines neighbours, so it reads twice as many elements as it makes, and one more.
  Loop (*fold_pairs)(Reduction reduction, DType dtype);
  /// Exactly, to Float32, Int32 or Int64: whichever `widened` names.
  Loop (*widen)(DType from);
  /// From one of those three. A float that becomes an integer is rounded in `mode` first, as is
  /// a Float32 that stays one.
  Loop (*narrow)(DType from, DType to, CastMode mode, Overflow overflow);
  /// Int32 times a Float32, to Float16.
  Loop dequantise;
};

extern const Loops kBaselineLoops;
extern const Loops kAvx2Loops;

}  // namespace tilewright::npu
