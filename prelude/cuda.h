// What every kernel for NVIDIA GPUs includes. No compiler flag changes
// its results, short of those that flush subnormals.
#pragma once

#define TW_CUDA

#ifdef __CUDACC__
#pragma nv_diag_suppress 177  // Emitted code declares more than it uses.
#endif

#include "cast.h"
#include "cuda/matmul.h"
