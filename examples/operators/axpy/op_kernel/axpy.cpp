#include "atvoss/broadcast/broadcast_sch.h"
#include "axpy_graph.h"
#include "kernel_operator.h"

using namespace axpy_op;

template <uint64_t schMode>
__global__ __aicore__ void axpy(GM_ADDR x1, GM_ADDR x2, GM_ADDR y, GM_ADDR /*workspace*/,
                                GM_ADDR tiling) {
  BroadcastSch<schMode, Graph<DTYPE_X1>::Dag>(tiling).Process(x1, x2, y);
}
