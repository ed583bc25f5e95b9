// How a kernel describes an operand of the Matmul API.
#pragma once

#include "tilewright_kernel/tensors.h"
#include "tilewright_kernel/tilings.h"

enum class CubeFormat {
  ND,
  NZ,
  ZN,
  ZZ,
  NN,
  ND_ALIGN,
  SCALAR,
  VECTOR,
  COLUMN_MAJOR,
  ROW_MAJOR = ND
};

inline namespace tilewright_yielding {
enum class LayoutMode { NONE, BSNGD, SBNGD, BNGS1S2, NORMAL };
}  // namespace tilewright_yielding

namespace AscendC {

using ::CubeFormat, ::TCubeTiling;

template <TPosition position, CubeFormat ownFormat, typename Element, bool transposes = false,
          ::tilewright_yielding::LayoutMode ownLayout = ::tilewright_yielding::LayoutMode::NONE,
          bool isShared = false, TPosition origin = TPosition::GM>
struct MatmulType {
  using T = Element;
  static constexpr TPosition pos = position;
  static constexpr CubeFormat format = ownFormat;
  static constexpr bool isTrans = transposes;
  static constexpr auto layout = ownLayout;
  static constexpr bool ibShare = isShared;
  static constexpr TPosition srcPos = origin;
};

}  // namespace AscendC

namespace matmul {
using AscendC::MatmulType;
}  // namespace matmul
