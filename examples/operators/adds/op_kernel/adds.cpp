#include "adds_graph.h"
#include "atvoss/elewise/elewise_sch.h"
#include "kernel_operator.h"

using namespace adds_op;

template <uint64_t schMode, typename T>
__global__ __aicore__ void adds(GM_ADDR x, GM_ADDR y, GM_ADDR /*workspace*/, GM_ADDR tiling) {
  GET_TILING_DATA_WITH_STRUCT(TilingData, data, tiling);
  TPipe pipe;
  ElementwiseSch<schMode, typename Graph<T>::Dag> scheduler(&data.split, &pipe);
  scheduler.template SetVar<float, 0>(data.value);
  scheduler.Init(x, y);
  scheduler.Process();
}
