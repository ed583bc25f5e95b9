// The names that the device's compiler provides without any #include.
#pragma once

#include "tilewright/npu/harness.h"
#include "tilewright_kernel/qualifiers.h"

/// With -fsanitize=integer-divide-by-zero, the compiler calls this before such a division. Its
/// first argument starts with the file and the line.
extern "C" __attribute__((used, visibility("hidden"))) inline void __ubsan_handle_divrem_overflow(
    void* place, void* /*dividend*/, void* divisor) {
  if (divisor == nullptr)
    tilewright::npu::divided_by_zero(*static_cast<const tilewright::npu::Site*>(place));
}
