// c = a @ b through the Matmul API, in the served style. Each vector core has a box of the result,
// and asks its group's cube core for all of it at once.
#include "kernel_operator.h"
#include "lib/matmul_intf.h"

using namespace AscendC;

template <typename T>
using RowMajor = MatmulType<TPosition::GM, CubeFormat::ND, T>;

template <typename T, typename Sum>
__global__ __aicore__ void served(GM_ADDR left, GM_ADDR right, GM_ADDR result,
                                  GM_ADDR /*workspace*/, GM_ADDR tiling) {
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIC_1_2);
  GET_TILING_DATA_WITH_STRUCT(TCubeTiling, sizes, tiling);
  TPipe pipe;
  matmul::Matmul<RowMajor<T>, RowMajor<T>, RowMajor<Sum>> product;
  // The cube core stays in this line, and serves its two vector cores until they have finished.
  REGIST_MATMUL_OBJ(&pipe, GetSysWorkSpacePtr(), product, &sizes);
  if (GetBlockIdx() >= sizes.usedCoreNum) return;

  GlobalTensor<T> a;
  GlobalTensor<T> b;
  GlobalTensor<Sum> c;
  a.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(left));
  b.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(right));
  c.SetGlobalBuffer(reinterpret_cast<__gm__ Sum*>(result));
  const int64_t boxesDown = (sizes.M + sizes.singleCoreM - 1) / sizes.singleCoreM;
  const int64_t top = GetBlockIdx() % boxesDown * sizes.singleCoreM;
  const int64_t start = GetBlockIdx() / boxesDown * sizes.singleCoreN;
  product.SetTail(min(sizes.singleCoreM, static_cast<int32_t>(sizes.M - top)),
                  min(sizes.singleCoreN, static_cast<int32_t>(sizes.N - start)));
  product.SetTensorA(a[top * sizes.Ka]);
  product.SetTensorB(b[start]);
  product.IterateAll(c[top * sizes.N + start]);
  product.End();
}
