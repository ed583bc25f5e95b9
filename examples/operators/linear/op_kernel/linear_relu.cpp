// The served style. Each vector core has a box of the result. It asks its group's cube core for one
// tile of that at a time, applies the ReLU, and stores it.
#include "kernel_operator.h"
#include "lib/matmul_intf.h"

using namespace AscendC;

using Rows = MatmulType<TPosition::GM, CubeFormat::ND, half>;
using Columns = MatmulType<TPosition::GM, CubeFormat::ND, half, /*transposes=*/true>;
using Result = MatmulType<TPosition::VECIN, CubeFormat::ND_ALIGN, float>;
using Bias = MatmulType<TPosition::GM, CubeFormat::ND, float>;

/// The weight's rows may be more than 65535 elements long.
constexpr MatmulConfig kConfig = GetNormalConfig(/*intrinsicsLimit=*/true);

template <typename T>
__aicore__ inline GlobalTensor<T> TensorAt(GM_ADDR start, int64_t offset) {
  GlobalTensor<T> tensor;
  tensor.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(start));
  return tensor[offset];
}

extern "C" __global__ __aicore__ void linear_relu(GM_ADDR x, GM_ADDR weight, GM_ADDR bias,
                                                  GM_ADDR y, GM_ADDR /*workspace*/,
                                                  GM_ADDR tiling) {
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIC_1_2);
  GET_TILING_DATA_WITH_STRUCT(TCubeTiling, sizes, tiling);
  TPipe pipe;
  matmul::Matmul<Rows, Columns, Result, Bias, kConfig> product;
  // The cube core stays in this line, and serves its two vector cores until they have finished.
  REGIST_MATMUL_OBJ(&pipe, GetSysWorkSpacePtr(), product, &sizes);
  if (GetBlockIdx() >= sizes.usedCoreNum) return;

  const int64_t boxesDown = (sizes.M + sizes.singleCoreM - 1) / sizes.singleCoreM;
  const int64_t top = GetBlockIdx() % boxesDown * sizes.singleCoreM;
  const int64_t left = GetBlockIdx() / boxesDown * sizes.singleCoreN;
  const auto height = static_cast<int32_t>(min(int64_t{sizes.singleCoreM}, sizes.M - top));
  const auto width = static_cast<int32_t>(min(int64_t{sizes.singleCoreN}, sizes.N - left));
  product.SetTail(height, width);
  product.SetTensorA(TensorAt<half>(x, top * sizes.Ka));
  product.SetTensorB(TensorAt<half>(weight, left * sizes.Kb), /*transposes=*/true);
  product.SetBias(TensorAt<float>(bias, left));

  TQue<TPosition::VECOUT, 1> results;
  pipe.InitBuffer(results, 2, sizes.baseM * sizes.baseN * sizeof(float));
  const int32_t tilesAcross = (width + sizes.baseN - 1) / sizes.baseN;
  for (int32_t tile = 0; product.Iterate(); ++tile) {
    const int32_t row = tile / tilesAcross * sizes.baseM;
    const int32_t column = tile % tilesAcross * sizes.baseN;
    const int32_t rows = min(sizes.baseM, height - row);
    const int32_t columns = min(sizes.baseN, width - column);

    LocalTensor<float> sums = results.AllocTensor<float>();
    product.GetTensorC(sums, 0, /*is_sequential=*/true);
    Relu(sums, sums, rows * ((columns + 7) / 8 * 8));
    results.EnQue(sums);
    sums = results.DeQue<float>();
    const DataCopyExtParams shape{static_cast<uint16_t>(rows),
                                  static_cast<uint32_t>(columns * sizeof(float)), 0,
                                  static_cast<uint32_t>((sizes.N - columns) * sizeof(float)), 0};
    DataCopyPad(TensorAt<float>(y, (top + row) * sizes.N + left + column), sums, shape);
    results.FreeTensor(sums);
  }
  product.End();
}
