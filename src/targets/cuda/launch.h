#pragma once

#include "runtime/gpu.h"
#include "targets/common/call.h"
#include "tilewright/cuda.h"

namespace tilewright::cuda {

/// A program, compiled for one class of calls on one device.
struct Build {
  [[nodiscard]] bool serves(const targets::Call& call, int on_device) const;

  targets::Signature signature;
  int device = 0;
  bool aligned = false;

  runtime::Gpu::Function function;
  Index blocks;
  Index iterations;
  int barriers = 0;
  Index shared_bytes;
  Index private_bytes;
  int first_site = 0;  ///< Where its library calls start among those that may report a fault.
};

Build build(const ir::Program& program, const targets::Call& call, int device,
            const runtime::Gpu& gpu);
void run(const Build& build, const targets::Call& call, const Stream& stream,
         const runtime::Gpu& gpu);
/// A launch does not wait for the GPU, so an index out of range is found later. This throws its
/// error.
void raise_earlier_fault();

std::string source(const ir::Program& program, const targets::Call& call);
std::string explain(const ir::Program& program, const targets::Call& call);

}  // namespace tilewright::cuda
