// Built once for each vector width, with the prelude's namespace renamed.
#include "runtime/products.h"

#include "prelude/cpu/products/multiplier.h"

#ifndef TW_PRODUCTS
#define TW_PRODUCTS tilewright_baseline_products
#endif

namespace tilewright::prelude::products {

#ifdef __x86_64__
constexpr bool kIsX86 = true;
#else
constexpr bool kIsX86 = false;
#endif

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" const ProductTable TW_PRODUCTS{
    .plain = {kVectorMultiplier<PairsOfShorts<kIsX86>>, kVectorMultiplier<MultiplyAdd<f16>>,
              kVectorMultiplier<MultiplyAdd<bf16>>, kVectorMultiplier<MultiplyAdd<f32>>,
              kVectorMultiplier<MultiplyAdd<f64>>},
#ifdef TW_NEON
    .byte_dot = &kVectorMultiplier<SignedBytes<true>>,
#elif defined(TW_AVX2)
    .byte_dot = &kVectorMultiplier<MixedBytes<true>>,
#elif defined(TW_AVX512)
    .byte_dot = &kVectorMultiplier<MixedBytes<true>>,
    .bf16_dot = &kVectorMultiplier<PairsOfBfloats<true>>,
    .byte_amx = &kMultiplierOf<AmxTile<i8>>,
    .bf16_amx = &kMultiplierOf<AmxTile<bf16>>,
#endif
};

}  // namespace tilewright::prelude::products
