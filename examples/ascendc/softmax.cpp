// The softmax of each row of a float matrix. A row of up to 8192 elements fits in local memory.
#include "kernel_operator.h"
#include "split.h"

using namespace AscendC;

struct SoftmaxTiling {
  uint32_t rows;
  uint32_t columns;
};

extern "C" __global__ __aicore__ void softmax(GM_ADDR input, GM_ADDR output, GM_ADDR /*workspace*/,
                                              GM_ADDR tiling) {
  GET_TILING_DATA_WITH_STRUCT(SoftmaxTiling, sizes, tiling);
  const auto columns = static_cast<int32_t>(sizes.columns);
  const uint32_t rowBytes = columns * sizeof(float);
  const DataCopyExtParams oneRow{1, rowBytes, 0, 0, 0};
  GlobalTensor<float> x;
  GlobalTensor<float> y;
  x.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(input));
  y.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(output));

  TPipe pipe;
  TQue<TPosition::VECIN, 1> loaded;
  TQue<TPosition::VECOUT, 1> computed;
  TBuf<> scratchBuffer;
  TBuf<> resultBuffer;
  pipe.InitBuffer(loaded, 2, rowBytes);
  pipe.InitBuffer(computed, 2, rowBytes);
  pipe.InitBuffer(scratchBuffer, rowBytes);
  pipe.InitBuffer(resultBuffer, ONE_BLK_SIZE);
  const LocalTensor<float> scratch = scratchBuffer.Get<float>();
  const LocalTensor<float> reduced = resultBuffer.Get<float>();

  const Share share = ShareOfThisCore(sizes.rows, 1);
  for (uint64_t i = share.first; i < share.last; ++i) {
    LocalTensor<float> row = loaded.AllocTensor<float>();
    DataCopyPad(row, x[i * columns], oneRow, {false, 0, 0, 0});
    loaded.EnQue(row);

    // The device's compiler orders GetValue after the reductions, and these steps among themselves.
    row = loaded.DeQue<float>();
    LocalTensor<float> result = computed.AllocTensor<float>();
    ReduceMax(reduced, row, scratch, columns);
    Adds(result, row, -reduced.GetValue(0), columns);
    loaded.FreeTensor(row);
    Exp(result, result, columns);
    ReduceSum(reduced, result, scratch, columns);
    Duplicate(scratch, reduced.GetValue(0), columns);
    Div(result, result, scratch, columns);
    computed.EnQue(result);

    result = computed.DeQue<float>();
    DataCopyPad(y[i * columns], result, oneRow);
    computed.FreeTensor(result);
  }
}
