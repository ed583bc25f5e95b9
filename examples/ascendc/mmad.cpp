// c = a @ b with FP16 operands, in the low-level style: the kernel moves every tile itself.
//
//   GM --DataCopy--> L1 --LoadData--> L0A and L0B --Mmad--> L0C --Fixpipe--> GM
//
// Each queue has two buffers, so the loads for one step overlap the product of the step before.
#include "kernel_operator.h"

using namespace AscendC;

struct MmadTiling {
  int32_t m;
  int32_t n;
  int32_t k;
};

/// The side of a fractal, which is the cube's unit of work, and its elements.
constexpr int32_t kSide = 16;
constexpr int32_t kFractal = kSide * kSide;
constexpr int32_t kTileRows = 128;
constexpr int32_t kTileColumns = 128;
constexpr int32_t kTileDepth = 128;

__aicore__ inline int32_t Fractals(int32_t length) { return (length + kSide - 1) / kSide; }

class TileProduct {
 public:
  __aicore__ inline explicit TileProduct(TPipe& pipe) {
    pipe.InitBuffer(leftInL1_, 2, kTileRows * kTileDepth * sizeof(half));
    pipe.InitBuffer(rightInL1_, 2, kTileDepth * kTileColumns * sizeof(half));
    pipe.InitBuffer(left_, 2, kTileRows * kTileDepth * sizeof(half));
    pipe.InitBuffer(right_, 2, kTileDepth * kTileColumns * sizeof(half));
    pipe.InitBuffer(sums_, 2, kTileRows * kTileColumns * sizeof(float));
  }

  /// The tensors start at the tile's first row and column.
  __aicore__ inline void Run(const GlobalTensor<float>& c, const GlobalTensor<half>& a,
                             const GlobalTensor<half>& b, int32_t rows, int32_t columns,
                             const MmadTiling& whole) {
    LocalTensor<float> sums = sums_.AllocTensor<float>();
    for (int32_t done = 0; done < whole.k; done += kTileDepth) {
      const int32_t depth = min(kTileDepth, whole.k - done);
      Fetch(leftInL1_, a[done], rows, depth, whole.k);
      Fetch(rightInL1_, b[int64_t{done} * whole.n], depth, columns, whole.n);
      // L0A wants each band of 16 rows in one piece. So does L0B, with every fractal transposed.
      LocalTensor<half> left = LoadBands(left_, leftInL1_, rows, depth, false);
      LocalTensor<half> right = LoadBands(right_, rightInL1_, depth, columns, true);
      // With one row, Mmad would read `left` as a vector and not as fractals.
      Mmad(sums, left, right,
           {max(rows, 2), columns, depth, 0, false, /*startsFromZero=*/done == 0});
      PipeBarrier<PIPE_M>();
      left_.FreeTensor(left);
      right_.FreeTensor(right);
    }
    sums_.EnQue(sums);
    sums = sums_.DeQue<float>();
    Fixpipe(c, sums, FixpipeParamsV220(columns, rows, Fractals(rows) * kSide, whole.n, false));
    sums_.FreeTensor(sums);
  }

 private:
  /// Cuts a row-major box into strips that are one fractal wide, which is the NZ layout.
  template <typename Queue>
  static __aicore__ inline void Fetch(Queue& queue, const GlobalTensor<half>& from, int32_t rows,
                                      int32_t columns, int32_t pitch) {
    const LocalTensor<half> strips = queue.template AllocTensor<half>();
    DataCopy(strips, from, Nd2NzParams(1, rows, columns, 0, pitch, Fractals(rows) * kSide, 1, 0));
    queue.EnQue(strips);
  }

  template <typename To, typename From>
  static __aicore__ inline LocalTensor<half> LoadBands(To& to, From& from, int32_t rows,
                                                       int32_t columns, bool transposes) {
    LocalTensor<half> strips = from.template DeQue<half>();
    const LocalTensor<half> bands = to.template AllocTensor<half>();
    for (int32_t band = 0; band < Fractals(rows); ++band) {
      LoadData(bands[band * Fractals(columns) * kFractal], strips,
               LoadData2DParams(band, Fractals(columns), Fractals(rows), 0, 0, transposes, 0));
    }
    from.FreeTensor(strips);
    to.EnQue(bands);
    return to.template DeQue<half>();
  }

  TQue<TPosition::A1, 1> leftInL1_;
  TQue<TPosition::B1, 1> rightInL1_;
  TQue<TPosition::A2, 1> left_;
  TQue<TPosition::B2, 1> right_;
  TQue<TPosition::CO1, 1> sums_;
};

extern "C" __global__ __aicore__ void mmad(GM_ADDR left, GM_ADDR right, GM_ADDR result,
                                           GM_ADDR /*workspace*/, GM_ADDR tiling) {
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIC_ONLY);
  GET_TILING_DATA_WITH_STRUCT(MmadTiling, sizes, tiling);
  GlobalTensor<half> a;
  GlobalTensor<half> b;
  GlobalTensor<float> c;
  a.SetGlobalBuffer(reinterpret_cast<__gm__ half*>(left));
  b.SetGlobalBuffer(reinterpret_cast<__gm__ half*>(right));
  c.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(result));

  TPipe pipe;
  TileProduct product(pipe);
  const int64_t across = (sizes.n + kTileColumns - 1) / kTileColumns;
  for (int64_t tile = GetBlockIdx(); tile / across * kTileRows < sizes.m; tile += GetBlockNum()) {
    const int64_t row = tile / across * kTileRows;
    const int64_t column = tile % across * kTileColumns;
    product.Run(c[row * sizes.n + column], a[row * sizes.k], b[column],
                min(kTileRows, static_cast<int32_t>(sizes.m - row)),
                min(kTileColumns, static_cast<int32_t>(sizes.n - column)), sizes);
  }
}
