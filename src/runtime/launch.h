// One run of a compiled kernel: all that a call does once its arguments are checked.
#pragma once

#include "base/exchange.h"
#include "prelude/cpu/launch.h"
#include "runtime/constants.h"

namespace tilewright::runtime {

struct CompiledKernel {
  void (*entry)(const prelude::Launch&) = nullptr;
  prelude::Products products{};
  KeptBuffers kept;  ///< Null if it keeps nothing.
};

struct CheckedCall {
  void* const* arguments;
  const std::int64_t* symbols;
  std::int64_t shared_bytes;
  std::int64_t private_bytes;  ///< For each thread.
  std::uint8_t* warned;
  Exchanger* exchanger = nullptr;
};

/// Runs the kernel, and returns the fault that it recorded, whose site is negative if there was
/// none. `constants` may be null only if the kernel keeps no buffers.
prelude::Fault launch(const CompiledKernel& kernel, const CheckedCall& call,
                      ConstantStore* constants);

}  // namespace tilewright::runtime
