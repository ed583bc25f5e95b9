// z = x + y, for any length. Each queue has two buffers, so that on the device one tile is loaded
// while another is added and a third is stored.
#include "kernel_operator.h"
#include "split.h"

using namespace AscendC;

struct AddTiling {
  uint64_t length;
};

template <typename T>
class Adder {
 public:
  __aicore__ inline Adder(GM_ADDR x, GM_ADDR y, GM_ADDR z) {
    x_.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(x));
    y_.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(y));
    z_.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(z));
    pipe_.InitBuffer(xQueue_, kBuffers, kTileBytes);
    pipe_.InitBuffer(yQueue_, kBuffers, kTileBytes);
    pipe_.InitBuffer(zQueue_, kBuffers, kTileBytes);
  }

  __aicore__ inline void Process(Share share) {
    constexpr uint64_t kTile = kTileBytes / sizeof(T);
    for (uint64_t first = share.first; first < share.last; first += kTile) {
      const auto count = static_cast<int32_t>(min(kTile, share.last - first));
      Load(xQueue_, x_[first], count);
      Load(yQueue_, y_[first], count);
      Compute(count);
      Store(z_[first], count);
    }
  }

 private:
  static constexpr int kBuffers = 2;
  static constexpr uint32_t kTileBytes = 16 * 1024;
  using InputQueue = TQue<TPosition::VECIN, 1>;

  __aicore__ inline void Load(InputQueue& queue, const GlobalTensor<T>& from, int32_t count) {
    const LocalTensor<T> tile = queue.AllocTensor<T>();
    DataCopyPad(tile, from, {1, count * sizeof(T), 0, 0, 0}, {false, 0, 0, 0});
    queue.EnQue(tile);
  }

  __aicore__ inline void Compute(int32_t count) {
    LocalTensor<T> x = xQueue_.DeQue<T>();
    LocalTensor<T> y = yQueue_.DeQue<T>();
    const LocalTensor<T> z = zQueue_.AllocTensor<T>();
    Add(z, x, y, count);
    zQueue_.EnQue(z);
    xQueue_.FreeTensor(x);
    yQueue_.FreeTensor(y);
  }

  __aicore__ inline void Store(const GlobalTensor<T>& to, int32_t count) {
    LocalTensor<T> z = zQueue_.DeQue<T>();
    DataCopyPad(to, z, {1, count * sizeof(T), 0, 0, 0});
    zQueue_.FreeTensor(z);
  }

  TPipe pipe_;
  InputQueue xQueue_;
  InputQueue yQueue_;
  TQue<TPosition::VECOUT, 1> zQueue_;
  GlobalTensor<T> x_;
  GlobalTensor<T> y_;
  GlobalTensor<T> z_;
};

template <typename T>
__global__ __aicore__ void add(GM_ADDR x, GM_ADDR y, GM_ADDR z, GM_ADDR /*workspace*/,
                               GM_ADDR tiling) {
  REGISTER_TILING_DEFAULT(AddTiling);
  GET_TILING_DATA(sizes, tiling);
  Adder<T>(x, y, z).Process(ShareOfThisCore(sizes.length, ONE_BLK_SIZE / sizeof(T)));
}
