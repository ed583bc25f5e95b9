// What the tiling and the kernel share: the graph, the tiling data and the key.
#pragma once

#include "ascendc/host_api/tiling/template_argument.h"
#include "atvoss/elewise/elewise_base_struct.h"
#include "atvoss/util/dag.h"

namespace adds_op {

using namespace Ops::Base;

constexpr int kExact = 0;
constexpr int kToNearest = 1;
constexpr int kTowardZero = 5;

/// A cast to an integer saturates, unless bit 59 of the control register says to wrap.
template <typename T>
struct WrappingCast : Vec::ElemwiseUnaryOP<T, float> {
#ifdef __CCE_AICORE__
  __aicore__ inline WrappingCast(LocalTensor<T>& dst, LocalTensor<float>& src, uint32_t count) {
    SetCtrlSpr<59, 59>(1);
    AscendC::Cast(dst, src, RoundMode::CAST_TRUNC, count);
    SetCtrlSpr<59, 59>(0);
  }
#endif
};

template <typename T>
struct Graph {
  static constexpr bool kIsInteger = std::is_integral_v<T>;
  using Narrow = std::conditional_t<std::is_same_v<T, int16_t>, WrappingCast<T>,
                                    Vec::Cast<T, float, kIsInteger ? kTowardZero : kToNearest>>;

  using X = Bind<Vec::CopyIn<T>, Placeholder::In0<T>>;
  using Wide = Bind<Vec::Cast<float, T, kIsInteger ? kToNearest : kExact>, X>;
  using Sum = Bind<Vec::Adds<float>, Wide, Placeholder::Var<float, 0>>;
  using Y = Bind<Vec::CopyOut<T>, Placeholder::Out0<T>, Bind<Narrow, Sum>>;
  using Dag = DAGSch<Elems<Y>>;
};

struct TilingData {
  EleBaseTilingData split;
  float value;
};

#define ADDS_DTYPES C_DT_FLOAT16, C_DT_BF16, C_DT_FLOAT, C_DT_INT16, C_DT_INT32, C_DT_INT64

ASCENDC_TPL_ARGS_DECL(Adds, ASCENDC_TPL_UINT_DECL(schMode, 1, ASCENDC_TPL_UI_LIST, 0, 1),
                      ASCENDC_TPL_DATATYPE_DECL(dtype, ADDS_DTYPES));
ASCENDC_TPL_SEL(ASCENDC_TPL_ARGS_SEL(ASCENDC_TPL_UINT_SEL(schMode, ASCENDC_TPL_UI_LIST, 0, 1),
                                     ASCENDC_TPL_DATATYPE_SEL(dtype, ADDS_DTYPES)));

}  // namespace adds_op
