// The instructions on tensors that only the 950 has. They act as those of instructions.h do.
#pragma once

#include "tilewright/npu/instructions.h"

#pragma GCC visibility push(default)

namespace tilewright::npu {

// Copies (nested_copies.cpp).

/// One dimension of a copy. Everything counts elements.
struct CopyAxis {
  std::int64_t size;
  std::int64_t source_stride;
  std::int64_t target_stride;
  std::int64_t left;
  std::int64_t right;
};
/// The first axis is the innermost. Padding is `constant`, or the nearest element if that is null.
void copy_axes(const Call& call, const Operand& to, const GlobalView& from, const CopyAxis* axes,
               int rank, const std::uint64_t* constant);
void drop_copy_cache();

// Element-wise work (elementwise.cpp and lane_tests.cpp).

/// A call with two results, such as SinCos. Either may be written over a source.
void elementwise_twice(const Call& call, Op first_op, const Operand& first, Op second_op,
                       const Operand& second, Operands from, const Span& span);

/// A tensor's first element, as the scalar operand of the call that follows.
Operand first_element(const Call& call, const Operand& tensor);

enum class LaneTest : std::uint8_t { IsNan, IsInf, IsFinite, Not, And, Or, Xor };
/// Writes 1 or 0 for each element, in the type of `to`.
void test_lanes(const Call& call, LaneTest test, const Operand& to, Operands from,
                std::int64_t count);

// Layout (interleaving.cpp).

/// Writes a[0], b[0], a[1], b[1], ... to `first` and then `second`, or does the inverse if it
/// `undoes`. Each of the four tensors has `count` elements.
void interleave(const Call& call, const Operand& first, const Operand& second, const Operand& a,
                const Operand& b, std::int64_t count, bool undoes);

/// Splits one source of `count` elements into those at even positions and those at odd ones.
void deinterleave(const Call& call, const Operand& evens, const Operand& odds, const Operand& from,
                  std::int64_t count);

// Sorting (sort.cpp).

/// A stable sort of plain values. Either of the tensors of indices may be null.
void sort_values(const Call& call, const Operand& to, const Operand* indices, const Operand& from,
                 const Operand* given_indices, std::int64_t count, bool descends, bool merges);

// Mutexes (mutexes.cpp).

void lock_mutex(const Call& call, Pipe pipe, std::int64_t id);
void unlock_mutex(const Call& call, Pipe pipe, std::int64_t id);
int allocate_mutex(const Call& call);
void release_mutex(int id);

// Atomics (atomics.cpp), for the scalar unit and for threads.

enum class AtomicOp : std::uint8_t {
  Add,
  Sub,
  Max,
  Min,
  Exchange,
  CompareAndSwap,
  And,
  Or,
  Xor,
  Increment,
  Decrement
};
/// Returns the bits of the old value.
std::uint64_t update_atomically(const Call& call, AtomicOp op, Type type, void* address,
                                std::uint64_t value, std::uint64_t expected = 0, int elements = 1);

}  // namespace tilewright::npu

#pragma GCC visibility pop
