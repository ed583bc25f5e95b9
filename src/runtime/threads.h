#pragma once

#include <cstdint>

#include "prelude/cpu/launch.h"

namespace tilewright::runtime {

/// The most threads that a kernel called from this thread will use.
int available_threads();

// These implement the functions of `prelude::Launch`, on OpenMP's pool, which PyTorch shares.
void run_tasks(prelude::TaskRange range, const void* body, std::int64_t tasks, std::int64_t cycles);
void run_iterations(prelude::TaskRange range, const void* body, std::int64_t trips,
                    std::int64_t cycles);
int worker();

}  // namespace tilewright::runtime
