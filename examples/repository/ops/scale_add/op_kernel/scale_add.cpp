#include "kernel_operator.h"
#include "scale_add_tiling_data.h"

using namespace AscendC;
using T = DTYPE_X;

__aicore__ inline GlobalTensor<T> TensorAt(GM_ADDR address) {
  GlobalTensor<T> tensor;
  tensor.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(address));
  return tensor;
}

__aicore__ inline LocalTensor<T> LoadTile(TQue<TPosition::VECIN, 1>& queue,
                                          const GlobalTensor<T>& from, uint32_t bytes) {
  const LocalTensor<T> tile = queue.AllocTensor<T>();
  DataCopyPad(tile, from, DataCopyExtParams{1, bytes, 0, 0, 0}, {false, 0, 0, 0});
  queue.EnQue(tile);
  return queue.DeQue<T>();
}

extern "C" __global__ __aicore__ void scale_add(GM_ADDR x, GM_ADDR y, GM_ADDR z,
                                                GM_ADDR /*workspace*/, GM_ADDR tiling) {
  REGISTER_TILING_DEFAULT(ScaleAddTilingData);
  GET_TILING_DATA(data, tiling);
  TPipe pipe;
  TQue<TPosition::VECIN, 1> xQueue;
  TQue<TPosition::VECIN, 1> yQueue;
  TQue<TPosition::VECOUT, 1> zQueue;
  pipe.InitBuffer(xQueue, 2, data.tileLength * sizeof(T));
  pipe.InitBuffer(yQueue, 2, data.tileLength * sizeof(T));
  pipe.InitBuffer(zQueue, 2, data.tileLength * sizeof(T));

  const uint64_t start = GetBlockIdx() * data.blockLength;
  const uint64_t end = min(start + data.blockLength, data.length);
  for (uint64_t first = start; first < end; first += data.tileLength) {
    const auto count = static_cast<uint32_t>(min(end - first, uint64_t{data.tileLength}));
    const uint32_t bytes = count * sizeof(T);
    LocalTensor<T> xTile = LoadTile(xQueue, TensorAt(x)[first], bytes);
    LocalTensor<T> yTile = LoadTile(yQueue, TensorAt(y)[first], bytes);

    LocalTensor<T> zTile = zQueue.AllocTensor<T>();
    AscendC::Muls(zTile, xTile, static_cast<T>(data.scale), count);
    PipeBarrier<PIPE_V>();
    AscendC::Add(zTile, zTile, yTile, count);
    xQueue.FreeTensor(xTile);
    yQueue.FreeTensor(yTile);

    zQueue.EnQue(zTile);
    zTile = zQueue.DeQue<T>();
    DataCopyPad(TensorAt(z)[first], zTile, DataCopyExtParams{1, bytes, 0, 0, 0});
    zQueue.FreeTensor(zTile);
  }
}
