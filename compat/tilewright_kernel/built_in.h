// The names that the device's compiler provides without any #include.
#pragma once

#include "tilewright/npu/harness.h"
#include "tilewright_kernel/qualifiers.h"

/// With -fsanitize=integer-divide-by-zero, the compiler calls this just before an integer division
/// by zero. We define it in place of the sanitiser's runtime, to tell the model. `place` points to
/// a record that starts with the file and the line, as a Site does.
extern "C" __attribute__((used, visibility("hidden"))) inline void __ubsan_handle_divrem_overflow(
    void* place, void* /*dividend*/, void* divisor) {
  if (divisor == nullptr)
    tilewright::npu::divided_by_zero(*static_cast<const tilewright::npu::Site*>(place));
}
