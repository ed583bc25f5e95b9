// How threads work together: a Group shares a row, and a Team of blocks shares the steps of a
// kernel.
#pragma once

#include "../reduce.h"
#include "launch.h"

namespace tilewright::prelude {

TW_INLINE int thread_in_block() { return static_cast<int>(threadIdx.x); }

/// Gives the compiler what it needs to prove that accesses are aligned.
template <class Pointer>
TW_INLINE Pointer aligned_cast(void* memory) {
  return static_cast<Pointer>(__builtin_assume_aligned(memory, kAccessBytes));
}

TW_INLINE char* shared_memory() {
  struct alignas(kAccessBytes) Memory {
    char bytes[kBlockThreads * kMostValueBytes];
  };
  __shared__ Memory memory;
  return memory.bytes;
}

/// The block's shared memory, once every thread has finished with its last use.
template <class T>
TW_INLINE T* claim_shared() {
  __syncthreads();
  return aligned_cast<T*>(shared_memory());
}

/// The grid starts as one team, and a parallel loop splits its team among the iterations.
struct Team {
  int rank;  ///< Of this block.
  int blocks;
  Barrier* barrier;  ///< Each depth of splitting has one for each block of the grid.
  char* workspace;   ///< For what a parallel loop declares.
  i64 workspaces;    ///< How many of those it may hand out.
  i64 first = 0;     ///< It runs the iterations first, first + step, ...
  i64 step = 1;

  TW_INLINE static Team of_grid(const Scratch& scratch) {
    return {static_cast<int>(blockIdx.x), static_cast<int>(gridDim.x), scratch.barriers,
            scratch.private_workspaces, scratch.copies};
  }

  TW_INLINE i64 thread() const { return i64{rank} * kBlockThreads + thread_in_block(); }
  TW_INLINE i64 threads() const { return i64{blocks} * kBlockThreads; }

  TW_INLINE Team split(i64 trips, i64 workspace_bytes) const {
    const auto ways = static_cast<int>(max(min(trips, min(blocks, workspaces)), 1));
    const int size = blocks / ways;
    const int way = rank / size;
    const i64 share = workspaces / ways;
    return {rank % size,
            size,
            barrier + gridDim.x + way * size,
            workspace + way * share * workspace_bytes,
            share,
            way < ways ? way : trips,
            ways};
  }

  /// Waits for the whole team, whose stores are then visible. The blocks must all be resident.
  TW_INLINE void wait() const {
    __syncthreads();
    if (blocks == 1) return;
    if (thread_in_block() == 0) {
      const volatile u32& round = barrier->round;
      const u32 current = round;
      __threadfence();
      if (atomicAdd(&barrier->arrived, 1U) + 1 == static_cast<u32>(blocks)) {
        atomicExch(&barrier->arrived, 0U);
        __threadfence();
        atomicAdd(&barrier->round, 1U);
      }
      while (round == current) __nanosleep(32);
      __threadfence();
    }
    __syncthreads();
  }
};

/// The `size` threads of a block that share a row. They are `stride` apart, and both are powers of
/// two.
struct Group {
  int size;
  int stride;

  /// Neighbours, at least `wanted` of them, for rows that are contiguous.
  TW_INLINE static Group along(i64 wanted) {
    return {wanted <= 1 ? 1 : 1 << (64 - isa::leading_zeros(wanted - 1)), 1};
  }
  /// Neighbours take neighbouring rows.
  TW_INLINE static Group across(i64 wanted) {
    const int size = along(wanted).size;
    return {size, kBlockThreads / size};
  }

  TW_INLINE int rank() const { return thread_in_block() / stride & (size - 1); }
  TW_INLINE int per_block() const { return kBlockThreads / size; }
  TW_INLINE int in_block() const {
    return stride == 1 ? thread_in_block() / size : thread_in_block() & (stride - 1);
  }

  /// Gives each thread the group's result, by a fixed tree. Every thread of the block must call it.
  template <class Op, class V>
  TW_INLINE V combine(V x) const {
    const int span = size * stride;
    for (int bit = stride; bit < min(span, kWarpThreads); bit *= 2)
      x = Op::combine(x, x.exchanged(bit));
    if (size == 1 || span <= kWarpThreads) return x;

    auto* const partial = claim_shared<typename V::Lane>();
    x.store(partial + thread_in_block() * V::kLanes);
    __syncthreads();
    const auto step = static_cast<int>(max(stride, kWarpThreads));
    const int first = thread_in_block() & ~(span - step);
    x = V::load(partial + first * V::kLanes);
    for (int other = first + step; other < first + span; other += step)
      x = Op::combine(x, V::load(partial + other * V::kLanes));
    return x;
  }

  /// The same over all lanes too.
  template <class Op, class V>
  TW_INLINE V combine_lanes(const V& x) const {
    return combine<Op>(Vec<typename V::Lane, 1>(x.template fold<Op>()))[0];
  }
};

}  // namespace tilewright::prelude
