// The GPU's prelude as the host compiler sees it, for the warnings and the linter.
#include "device.h"
// After the model's definitions.
#include "prelude/cuda.h"
#include "prelude/cuda/long_lines.h"
#include "prelude/special.h"
#include "prelude/trigonometry.h"

namespace tilewright::prelude {

void exponentials_of_a_product(f32* out, const f16* matrix, i64 size) {
  Vec<f32, kProductLanes> sums[1];
  multiply(sums, Factor<f16>{matrix, size, 1}, Factor<f16>{matrix, 1, size}, size, size, size);
  store(out, Group::along(size).combine_lanes<Add>(exp(sums[0])), Lanes<kProductLanes>{});
}

}  // namespace tilewright::prelude
