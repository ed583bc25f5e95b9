#pragma once

#include "driver/signature.h"
#include "runtime/gpu.h"
#include "tilewright/cuda.h"

namespace tilewright::cuda {

/// A program, compiled for one class of calls on one device.
struct Build {
  driver::Signature signature;
  int device = 0;
  bool aligned = false;

  runtime::Gpu::Function function;
  Index blocks;
  Index iterations;
  int barriers = 0;
  Index shared_bytes;
  Index private_bytes;
  int first_site = 0;  ///< Where its routines start among those that may report a fault.
};

/// Compiles what `launch` would run.
void prepare(const Kernel& kernel, Kernel::Arguments arguments, int device);

}  // namespace tilewright::cuda
