// The algorithms that a 950 kernel can choose for Exp, Div and similar calls. The model has a
// single accurate implementation of each call, so the choice decides only whether subnormal numbers
// are kept or may be flushed to zero (FTZ).
#pragma once

#include "tilewright_kernel/bridge.h"

namespace AscendC {
inline namespace tilewright_yielding {

// An algorithm that keeps subnormal numbers has an odd value, which subnormals_in() relies on.
#define TW_ALGORITHMS INTRINSIC = 0, PRECISION_1ULP_FTZ_TRUE = 2, PRECISION_1ULP_FTZ_FALSE = 1
enum class ExpAlgo { TW_ALGORITHMS };
enum class LnAlgo { TW_ALGORITHMS };
enum class LogAlgo { TW_ALGORITHMS };
enum class Log2Algo { TW_ALGORITHMS };
enum class Log10Algo { TW_ALGORITHMS };
enum class ReciprocalAlgo { TW_ALGORITHMS };
enum class DivAlgo {
  TW_ALGORITHMS,
  PRECISION_0ULP_FTZ_FALSE = 3,
  PRECISION_0ULP_FTZ_TRUE = 4,
  DIFF_COMPENSATION = 6
};
enum class SqrtAlgo { TW_ALGORITHMS, PRECISION_0ULP_FTZ_FALSE = 3, FAST_INVERSE = 5 };
enum class RsqrtAlgo { TW_ALGORITHMS, PRECISION_0ULP_FTZ_FALSE = 3, FAST_INVERSE = 5 };
#undef TW_ALGORITHMS

}  // namespace tilewright_yielding
}  // namespace AscendC

namespace tilewright::compat {

template <class Algorithm>
constexpr Subnormals subnormals_in(Algorithm algorithm) {
  return static_cast<int>(algorithm) % 2 == 1 ? Subnormals::Kept : Subnormals::AsTheChipDoes;
}

}  // namespace tilewright::compat
