// sums[indices[i]] += values[i], on the 950's SIMT threads.
#include "../split.h"
#include "kernel_operator.h"

constexpr uint32_t kThreads = 1024;

__simt_vf__ __aicore__ LAUNCH_BOUND(kThreads) inline void AddShare(__gm__ float* sums,
                                                                   __gm__ const int32_t* indices,
                                                                   __gm__ const float* values,
                                                                   Share share) {
  // Neighbouring threads take neighbouring elements, so that a warp's loads share cache lines.
  for (uint64_t i = share.first + threadIdx.x; i < share.last; i += blockDim.x) {
    // Two threads may meet the same index, and a plain += would then lose one of the values.
    asc_atomic_add(sums + indices[i], values[i]);
  }
}

extern "C" __global__ __aicore__ void scatter_add(__gm__ float* sums, __gm__ int32_t* indices,
                                                  __gm__ float* values, uint64_t count) {
  AscendC::asc_vf_call<AddShare>(dim3(kThreads), sums, indices, values,
                                 ShareOfThisCore(count, kThreads));
}
