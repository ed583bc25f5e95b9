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

/// Each function returns a loop, or null if there is none for the dtype.
struct Loops {
  Loop (*elementwise)(Op op, DType dtype);
  /// The same, but subnormal inputs and results count as 0. Only a few operations have this form.
  Loop (*flushing)(Op op, DType dtype);
  /// The loop writes one bit for each element.
  Loop (*compare)(Comparison comparison, DType dtype);
  /// The loop's inputs are the bits, and then the two values to choose from.
  Loop (*select)(int bytes);
  /// The loop combines neighbouring pairs. For n results it reads 2n + 1 elements, of which the
  /// last is ignored.
  Loop (*fold_pairs)(Reduction reduction, DType dtype);
  /// The loop converts to Float32, Int32 or Int64, whichever `widened` in cast.cpp gives.
  Loop (*widen)(DType from);
  /// The loop converts from Float32, Int32 or Int64. A float is first rounded to a whole number in
  /// `mode` if the result is an integer, or is Float32 again.
  Loop (*narrow)(DType from, DType to, CastMode mode, Overflow overflow);
  /// Int32 times a Float32, to Float16.
  Loop dequantise;
};

extern const Loops kBaselineLoops;
extern const Loops kAvx2Loops;

}  // namespace tilewright::npu
