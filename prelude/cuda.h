// All that an element-wise or reducing kernel for NVIDIA GPUs includes. No compiler flag changes
// its results, short of those that flush subnormals.
#pragma once

#define TW_CUDA

#ifdef __CUDACC__
#pragma nv_diag_suppress 177  // Emitted code declares more than it uses.
#endif

#include "cast.h"
#include "cuda/team.h"
#include "special.h"
#include "trigonometry.h"
