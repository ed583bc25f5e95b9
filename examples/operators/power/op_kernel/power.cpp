#include "power.h"

using namespace power_op;

extern "C" __global__ __aicore__ void power(GM_ADDR base, GM_ADDR exponent, GM_ADDR result,
                                            GM_ADDR /*workspace*/, GM_ADDR tiling) {
  GET_TILING_DATA(sizes, tiling);
  using Wide = ComputedAs<DTYPE_RESULT>;
  TPipe pipe;
  Operand<DTYPE_BASE, Wide> bases(pipe, base, sizes.rank, sizes.shape, sizes.base.strides);
  Operand<DTYPE_EXPONENT, Wide> exponents(pipe, exponent, sizes.rank, sizes.shape,
                                          sizes.exponent.strides);
  const uint64_t first = GetBlockIdx() * sizes.blockLength;
  const uint64_t last = min(first + sizes.blockLength, sizes.length);
  Raise<DTYPE_RESULT>(pipe, bases, exponents, result, sizes.shape[sizes.rank - 1], first, last);
}
