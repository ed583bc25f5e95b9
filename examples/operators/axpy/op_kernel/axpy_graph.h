// What the tiling and the kernel share: the graph and the key.
#pragma once

#include "atvoss/broadcast/broadcast_base_struct.h"
#include "atvoss/util/dag.h"

namespace axpy_op {

using namespace Ops::Base;

constexpr int kExact = 0;
constexpr int kToNearest = 1;
constexpr int kTowardZero = 5;

template <typename T>
struct Graph {
  static constexpr bool kIsInteger = std::is_integral_v<T>;
  template <typename Input>
  using Widened =
      Bind<Vec::Cast<float, T, kIsInteger ? kToNearest : kExact>, Bind<Vec::CopyInBrc<T>, Input>>;

  using Sum = Bind<Vec::Axpy<float>, Widened<Placeholder::In0<T>>, Widened<Placeholder::In1<T>>,
                   Placeholder::Var<float, 0>>;
  using Narrowed = Bind<Vec::Cast<T, float, kIsInteger ? kTowardZero : kToNearest>, Sum>;
  using Dag = DAGSch<Elems<Bind<Vec::CopyOut<T>, Placeholder::Out0<T>, Narrowed>>>;
};

ASCENDC_TPL_ARGS_DECL(Axpy, BRC_TEMP_SCH_MODE_KEY_DECL(schMode));
ASCENDC_TPL_SEL(ASCENDC_TPL_ARGS_SEL(BRC_TEMP_SCH_MODE_KEY_SEL(schMode)));

}  // namespace axpy_op
