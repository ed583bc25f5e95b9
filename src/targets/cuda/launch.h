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
  /// The number by which a fault identifies the first of this build's library calls.
  int first_site = 0;
};

Build build(const ir::Program& program, const targets::Call& call, int device,
            const runtime::Gpu& gpu);
void run(const Build& build, const targets::Call& call, const Stream& stream,
         const runtime::Gpu& gpu);
/// Throws the error for an index out of range in an earlier launch, if there was one. A launch
/// cannot throw that itself, since it does not wait for the GPU.
void raise_earlier_fault();

std::string source(const ir::Program& program, const targets::Call& call);
std::string explain(const ir::Program& program, const targets::Call& call);

}  // namespace tilewright::cuda
