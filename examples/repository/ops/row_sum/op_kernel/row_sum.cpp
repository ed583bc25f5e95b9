#include "kernel_operator.h"
#include "row_sum_tiling_data.h"

using namespace AscendC;

/// Makes the event's second pipe wait for all that its first pipe has been given.
template <HardEvent Event>
__aicore__ inline void Order() {
  const auto id = GetTPipePtr()->FetchEventID(Event);
  SetFlag<Event>(id);
  WaitFlag<Event>(id);
}

extern "C" __global__ __aicore__ void row_sum(GM_ADDR x, GM_ADDR y, GM_ADDR /*workspace*/,
                                              GM_ADDR tiling) {
  REGISTER_TILING_DEFAULT(RowSumTilingData);
  GET_TILING_DATA(data, tiling);
  GlobalTensor<float> rows;
  GlobalTensor<float> sums;
  rows.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(x));
  sums.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(y));

  TPipe pipe;
  TQue<TPosition::VECIN, 1> rowQueue;
  TBuf<> workBuffer;
  TBuf<> sumBuffer;
  const uint32_t bytes = data.length * sizeof(float);
  pipe.InitBuffer(rowQueue, 2, bytes);
  pipe.InitBuffer(workBuffer, bytes);
  pipe.InitBuffer(sumBuffer, ONE_BLK_SIZE);
  const LocalTensor<float> sum = sumBuffer.Get<float>();

  for (uint64_t i = GetBlockIdx(); i < data.rows; i += GetBlockNum()) {
    LocalTensor<float> row = rowQueue.AllocTensor<float>();
    DataCopyPad(row, rows[i * data.length], DataCopyExtParams{1, bytes, 0, 0, 0}, {false, 0, 0, 0});
    rowQueue.EnQue(row);
    row = rowQueue.DeQue<float>();
    ReduceSum(sum, row, workBuffer.Get<float>(), data.length);
    rowQueue.FreeTensor(row);

    Order<HardEvent::V_MTE3>();
    DataCopyPad(sums[i], sum, DataCopyExtParams{1, sizeof(float), 0, 0, 0});
    Order<HardEvent::MTE3_V>();
  }
}
