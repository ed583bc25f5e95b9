// The softmax of each row of a float matrix, in the 950's registers. A row has up to 8192 elements.
#include "../split.h"
#include "kernel_operator.h"

using namespace AscendC;

struct SoftmaxTiling {
  uint32_t rows;
  uint32_t columns;
};

constexpr uint32_t kLanes = GetVecLen() / sizeof(float);

__simd_vf__ inline void SoftmaxOfRow(__ubuf__ float* result, __ubuf__ float* row,
                                     uint32_t columns) {
  using namespace Reg;
  constexpr auto kKeepsInactiveLanes = MaskMergeMode::MERGING;
  const auto rounds = static_cast<uint16_t>(CeilDivision(columns, kLanes));
  const MaskReg all = CreateMask<float>();
  RegTensor<float> x;
  RegTensor<float> highest;
  RegTensor<float> sum;

  // A load has no mask, so the last one brings lanes from beyond the row. The mask keeps them out.
  Duplicate(highest, NumericLimits<float>::NegativeInfinity());
  uint32_t left = columns;
  for (uint16_t i = 0; i < rounds; ++i) {
    LoadAlign(x, row + i * kLanes);
    Max<float, kKeepsInactiveLanes>(highest, highest, x, UpdateMask<float>(left));
  }
  Reduce<ReduceType::MAX>(highest, highest, all);
  Duplicate(highest, highest, all);

  Duplicate(sum, 0);
  left = columns;
  for (uint16_t i = 0; i < rounds; ++i) {
    const MaskReg inRow = UpdateMask<float>(left);
    LoadAlign(x, row + i * kLanes);
    ExpSub(x, x, highest, inRow);
    Add(sum, sum, x, all);
    StoreAlign(result + i * kLanes, x, inRow);
  }
  Reduce<ReduceType::SUM>(sum, sum, all);
  Duplicate(sum, sum, all);

  // Within a vector function, nothing else makes a load wait for a store.
  LocalMemBar<MemType::VEC_STORE, MemType::VEC_LOAD>();
  left = columns;
  for (uint16_t i = 0; i < rounds; ++i) {
    const MaskReg inRow = UpdateMask<float>(left);
    LoadAlign(x, result + i * kLanes);
    Div(x, x, sum, inRow);
    StoreAlign(result + i * kLanes, x, inRow);
  }
}

extern "C" __global__ __aicore__ void softmax(GM_ADDR input, GM_ADDR output, GM_ADDR /*workspace*/,
                                              GM_ADDR tiling) {
  GET_TILING_DATA_WITH_STRUCT(SoftmaxTiling, sizes, tiling);
  const uint32_t rowBytes = sizes.columns * sizeof(float);
  const DataCopyExtParams oneRow{1, rowBytes, 0, 0, 0};
  GlobalTensor<float> x;
  GlobalTensor<float> y;
  x.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(input));
  y.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(output));

  TPipe pipe;
  TQue<TPosition::VECIN, 1> loaded;
  TQue<TPosition::VECOUT, 1> computed;
  pipe.InitBuffer(loaded, 2, rowBytes);
  pipe.InitBuffer(computed, 2, rowBytes);

  const Share share = ShareOfThisCore(sizes.rows, 1);
  for (uint64_t i = share.first; i < share.last; ++i) {
    LocalTensor<float> row = loaded.AllocTensor<float>();
    DataCopyPad(row, x[i * sizes.columns], oneRow, {false, 0, 0, 0});
    loaded.EnQue(row);

    row = loaded.DeQue<float>();
    LocalTensor<float> result = computed.AllocTensor<float>();
    // NOLINTBEGIN(performance-no-int-to-ptr): the API gives a local address as an integer.
    asc_vf_call<SoftmaxOfRow>(reinterpret_cast<__ubuf__ float*>(result.GetPhyAddr()),
                              reinterpret_cast<__ubuf__ float*>(row.GetPhyAddr()), sizes.columns);
    // NOLINTEND(performance-no-int-to-ptr)
    loaded.FreeTensor(row);
    computed.EnQue(result);

    result = computed.DeQue<float>();
    DataCopyPad(y[i * sizes.columns], result, oneRow);
    computed.FreeTensor(result);
  }
}
