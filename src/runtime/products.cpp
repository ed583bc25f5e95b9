// Built once for each instruction set, with the prelude's namespace renamed.
#include "prelude/cpu/launch.h"
#include "prelude/cpu/matmul.h"

#ifndef TW_PRODUCTS
#define TW_PRODUCTS tilewright_baseline_products
#endif

namespace tilewright::prelude {

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" const Products TW_PRODUCTS{multiply_tile<i8>, multiply_tile<f16>, multiply_tile<bf16>,
                                      multiply_tile<f32>, multiply_tile<f64>};

}  // namespace tilewright::prelude
