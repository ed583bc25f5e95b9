// The Ascend C API, on Tilewright's core model.
#pragma once

// Kernels rely on this header to include these standard headers.
#include <stdlib.h>

#include <cfloat>
#include <climits>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <limits>
#include <type_traits>

// These come first, since what the other headers declare depends on the chip.
#include "tilewright_kernel/device.h"
// The rest, in any order.
#include "tilewright/npu/harness.h"
#include "tilewright_kernel/constants.h"
#include "tilewright_kernel/copies.h"
#include "tilewright_kernel/cube_loads.h"
#include "tilewright_kernel/cube_product.h"
#include "tilewright_kernel/debug.h"
#include "tilewright_kernel/elementwise.h"
#include "tilewright_kernel/helpers.h"
#include "tilewright_kernel/high_level.h"
#include "tilewright_kernel/launch.h"
#include "tilewright_kernel/layout.h"
#include "tilewright_kernel/matmul_type.h"
#include "tilewright_kernel/norms.h"
#include "tilewright_kernel/pools.h"
#include "tilewright_kernel/quantisation.h"
#include "tilewright_kernel/queues.h"
#include "tilewright_kernel/reductions.h"
#include "tilewright_kernel/row_reductions.h"
#include "tilewright_kernel/selection.h"
#include "tilewright_kernel/softmax.h"
#include "tilewright_kernel/sort.h"
#include "tilewright_kernel/tensor_list.h"

#if __NPU_ARCH__ >= 3510
#include "tilewright_950/copies.h"
#include "tilewright_950/register_arithmetic.h"
#include "tilewright_950/register_lanes.h"
#include "tilewright_950/register_masks.h"
#include "tilewright_950/register_memory.h"
#include "tilewright_950/scalar_unit.h"
#include "tilewright_950/tensor_calls.h"
#include "tilewright_950/thread_math.h"
#include "tilewright_950/threads.h"
#else
#include "tilewright_kernel/refused.h"
#endif
