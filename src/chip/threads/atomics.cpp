#include "chip/threads/atomics.h"

#include "chip/instructions/instruction.h"
#include "chip/threads/thread_block.h"

namespace tilewright::npu {
namespace {

Types atomic_types(AtomicOp op, int elements) {
  const Types halves =
      op == AtomicOp::Add || op == AtomicOp::Max || op == AtomicOp::Min || elements == 2
          ? kF16 | kBF16
          : 0;
  if (op >= AtomicOp::Increment) return kU32 | kU64;
  return kInts | kLongs | (op <= AtomicOp::CompareAndSwap ? kF32 | halves : 0);
}

std::uint64_t updated(AtomicOp op, Type type, std::uint64_t old, std::uint64_t value,
                      std::uint64_t expected, int elements) {
  switch (op) {
    case AtomicOp::Exchange: return value;
    case AtomicOp::CompareAndSwap: return old == expected ? value : old;
    case AtomicOp::And: return old & value;
    case AtomicOp::Or: return old | value;
    case AtomicOp::Xor: return old ^ value;
    case AtomicOp::Increment: return old >= value ? 0 : old + 1;
    case AtomicOp::Decrement: return old == 0 || old > value ? value : old - 1;
    default: break;
  }
  // Sums are by far the commonest, and need no loop.
  const bool is_one_sum = op == AtomicOp::Add && elements == 1;
  if (is_one_sum && (only(type) & kEveryInteger) != 0) return old + value;
  if (is_one_sum && type.dtype == DType::Float32) {
    const auto real = [](std::uint64_t bits) {
      return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
    };
    return std::bit_cast<std::uint32_t>(real(old) + real(value));
  }
  constexpr std::array kArithmetic{Op::Add, Op::Sub, Op::Max, Op::Min};
  const std::array inputs{Input{reinterpret_cast<const char*>(&old), type.bits},
                          Input{reinterpret_cast<const char*>(&value), type.bits}};
  std::uint64_t result = 0;
  run_loop(loops().elementwise(kArithmetic[static_cast<size_t>(op)], type.dtype),
           reinterpret_cast<char*>(&result), type.bits, inputs, elements);
  return result;
}

/// The scalar unit's atomics bypass its cache, and are not ordered with copies.
std::uint64_t update_from_scalar_unit(const Call& call, AtomicOp op, Type type, char* address,
                                      std::uint64_t value, std::uint64_t expected) {
  Instruction instruction(call, Pipe::S);
  const GlobalPiece piece = instruction.access_global({address, 0, 0, true}, 0, type.bytes(), true);
  if (piece.bytes() != type.bytes()) return 0;
  if (Checker* const checker = instruction.checker) {
    checker->hazards.write(piece, nullptr, true);
    checker->garbage.store(piece, Stains(), 0, true);
    checker->access_log.copy_out(piece, nullptr, true);
  }
  const std::scoped_lock lock(instruction.core.device.atomics);
  return apply_atomic(op, type, address, value, expected);
}

}  // namespace

std::uint64_t apply_atomic(AtomicOp op, Type type, char* address, std::uint64_t value,
                           std::uint64_t expected, int elements) {
  const auto update = [&]<class Word>(Word) -> std::uint64_t {
    auto* const word = reinterpret_cast<Word*>(address);
    Word old = __atomic_load_n(word, __ATOMIC_RELAXED);
    while (!__atomic_compare_exchange_n(
        word, &old, static_cast<Word>(updated(op, type, old, value, expected, elements)), true,
        __ATOMIC_ACQ_REL, __ATOMIC_RELAXED)) {
    }
    return old;
  };
  switch (type.bytes() * elements) {
    case 1: return update(std::uint8_t{});
    case 2: return update(std::uint16_t{});
    case 4: return update(std::uint32_t{});
    default: return update(std::uint64_t{});
  }
}

std::uint64_t update_atomically(const Call& call, AtomicOp op, Type type, void* target,
                                std::uint64_t value, std::uint64_t expected, int elements) {
  Core& core = Core::begin_scalar_call(call);
  char* const address = static_cast<char*>(target);
  const int bytes = type.bytes() * elements;
  if ((only(type) & atomic_types(op, elements)) == 0) {
    core.error(Rule::RegisterCall, "{} does not take {}, only {}", call.name, type,
               names_of(atomic_types(op, elements)));
    return 0;
  }
  require_aligned(call, address, bytes);
  if (core.threads == nullptr)
    return update_from_scalar_unit(call, op, type, address, value, expected);
  core.threads->note_access({address, bytes, ThreadAccess::Atomic}, &call);
  return apply_atomic(op, type, address, value, expected, elements);
}

}  // namespace tilewright::npu
