// The core model's instructions for the 950's SIMT code, in which many threads run one function.
// A run of them acts as one instruction on the vector pipe.
#pragma once

#include <cstddef>

#include "tilewright/npu/harness.h"

#pragma GCC visibility push(default)

namespace tilewright::npu {

/// Each thread calls `body(arguments)`. The `bytes` at `arguments` are the only part of the
/// caller's stack that the threads may read.
void run_threads(const Call& call, Extent threads, void (*body)(void*), void* arguments,
                 std::size_t bytes);

enum class BuiltIn : std::uint8_t { ThreadIndex, ThreadCount, BlockIndex, BlockCount, Lane };
std::uint32_t read_built_in(BuiltIn which, int axis, Site site);

/// How far a thread has come in one function, or in one loop. The toolchain inserts these, and the
/// calls below, into the kernel's source. They give each access its line, and show which threads of
/// a warp have come to the same place.
struct Progress {
  Progress* outer;
  Site site;
  int statement;  ///< Later ones have higher numbers.
  std::int64_t lap;
};
/// `most_threads` is the function's launch bound, or 0. It is -1 for code that need not be a
/// thread's.
void enter_scope(Progress& scope, Site site, std::int64_t most_threads);
void leave_scope(const Progress& scope);
void reach_statement(Progress& scope, int statement, int line);
void start_lap(Progress& scope);

void wait_for_threads(const Call& call);

enum class WarpOp : std::uint8_t {
  Ballot,
  All,
  Sum,
  Max,
  Min,
  Shuffle,
  ShuffleUp,
  ShuffleDown,
  ShuffleXor
};
/// `lane` and `width` are for the shuffles.
std::uint64_t call_with_warp(const Call& call, WarpOp op, Type type, std::uint64_t value,
                             std::int64_t lane = 0, std::int64_t width = 0);

/// A load that bypasses the threads' cache.
void load_uncached(const Call& call, void* to, const void* from, int bytes);
/// Drops the cache's line for an address, or all of its lines if that is null.
void drop_thread_cache(const void* address);
/// Warns that the kernel uses the value that an atomic operation on a 16-bit float returned.
void use_unreliable_result(const Call& call);

enum class Space : std::uint8_t { Global, Local, Stack, Other };
Space space_of(const volatile void* address);

/// An array that is declared `__ubuf__`. `key` tells it from others of its name. With no size, it
/// is the launch's dynamic one.
void* local_array(std::size_t bytes, const char* name, const void* key, Site site);
/// The share of local memory that the launch asked for.
std::uint32_t granted_local_bytes();

}  // namespace tilewright::npu

#pragma GCC visibility pop
