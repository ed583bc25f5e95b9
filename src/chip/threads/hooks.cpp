// Lets the model see a kernel's accesses through plain pointers.
//
// A source with vector functions or threads is compiled with -fsanitize=thread, which makes the
// compiler announce each load and store with a call such as __tsan_read4. No sanitiser is linked:
// src/toolchain/watching.cpp turns those names into the ones that are defined here.
#include <cstring>

#include "base/visibility.h"
#include "chip/instructions/instruction.h"
#include "chip/threads/thread_block.h"

namespace tilewright::npu {
namespace {

constexpr const char* kRawAccess = "an access through a raw pointer";

void note_in_vector_function(Core& core, const Piece& piece, bool stores) {
  using Kind = AccessOrder::Kind;
  const Range own = core.layout.buffers[piece.buffer].range;
  if (piece.address < own.first || piece.range().last > own.last) {
    core.error(Rule::ActiveLanesInside, "{} {} {} of a buffer of {} bytes", kRawAccess,
               stores ? "writes" : "reads", describe(piece.range(), own.first),
               own.last - own.first)
        .about(piece.buffer);
  }
  // Scalar accesses keep their order among themselves, as if they used one register.
  core.vector_function.access(piece, stores ? Kind::ScalarStore : Kind::ScalarLoad, &core,
                              UINT64_MAX);
  if (stores && core.checker) core.checker->garbage.mark_valid(piece.range());
}

void note_on_scalar_unit(const Piece& piece, bool stores, Site site) {
  Instruction instruction({kRawAccess, site}, Pipe::S);
  if (!instruction.check_operand(LocalView{piece.address, 0, piece.buffer}, "buffer", 1)) return;
  if (stores) {
    Flow flow(Flow::Kind::Lanewise, piece);
    flow.scalar = UINT64_MAX;  // The value is not known yet.
    static_cast<void>(instruction.record_flow(flow));
  } else if (instruction.read(piece) && instruction.checker != nullptr) {
    std::uint64_t value = 0;
    std::memcpy(&value, instruction.at(piece), std::min<size_t>(piece.bytes, sizeof value));
    instruction.checker->garbage.get_scalar(piece, value);
  }
}

/// Records an access to local memory by code outside SIMT threads. Elements that the kernel holds a
/// Reference to are skipped, because `settle_references` records those.
void note_local(Core& core, Range range, bool stores) {
  const auto is_reference = [&](const Reference& one) {
    return !is_empty(common(one.local.range(), range));
  };
  if (range.last > kLocalCapacity - kInternalBufferBytes ||
      std::ranges::any_of(core.references, is_reference))
    return;
  core.initialise_memory(range.last);
  const Piece piece{range.first, range.last - range.first, core.buffer_for(range)};
  // Outside threads the source is not marked, so the latest call is the best guess of the line.
  const Call latest = core.call;
  if (core.vector_function.is_running()) {
    core.call.name = kRawAccess;
    note_in_vector_function(core, piece, stores);
  } else {
    std::vector<Reference> kept = std::exchange(core.references, {});
    note_on_scalar_unit(piece, stores, latest.site);
    core.references = std::move(kept);
  }
  core.call = latest;
}

[[gnu::noinline]] void note_far(const void* address, size_t size, bool stores) {
  Core* const core = Core::running();
  if (core == nullptr || size == 0) return;
  const auto* const pointer = static_cast<const char*>(address);
  const auto bytes = static_cast<std::int64_t>(size);
  if (core->threads != nullptr) {
    core->threads->note_access({pointer, bytes, stores ? ThreadAccess::Store : ThreadAccess::Load});
  } else if (const std::int64_t local = pointer - core->memory;
             local >= 0 && local < kLocalCapacity) {
    note_local(*core, {local, local + bytes}, stores);
  }
}

/// Passes an access on to the model, unless it is to a local variable of the caller, as most are.
/// Those are recognised by lying just above this frame. Nothing else can lie there, because every
/// stack ends at a guard or at the reserved part of the next stack.
[[gnu::always_inline]] inline void note_raw(const void* address, size_t size, bool stores) {
  const auto distance = reinterpret_cast<std::uintptr_t>(address) -
                        reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
  if (distance >= Stacks::kReservedBytes / 2) note_far(address, size, stores);
}

}  // namespace
}  // namespace tilewright::npu

using tilewright::npu::note_raw;

// NOLINTBEGIN(bugprone-macro-parentheses)
#define TW_HOOK(result, name) TW_CALLED_BY_NAME result tilewright_hook_##name

TW_HOOK(void, nothing)() {}

TW_HOOK(void, func_entry)() {
  auto* const core = tilewright::npu::Core::running();
  if (core == nullptr) return;
  core->is_watched = true;
  if (core->threads != nullptr) core->threads->require_stack();
}

#define TW_ACCESS_HOOKS(bytes)                                               \
  TW_HOOK(void, read##bytes)(const void* at) { note_raw(at, bytes, false); } \
  TW_HOOK(void, write##bytes)(const void* at) { note_raw(at, bytes, true); }
TW_ACCESS_HOOKS(1)
TW_ACCESS_HOOKS(2)
TW_ACCESS_HOOKS(4)
TW_ACCESS_HOOKS(8)
TW_ACCESS_HOOKS(16)
TW_HOOK(void, read_range)(const void* at, size_t bytes) { note_raw(at, bytes, false); }
TW_HOOK(void, write_range)(const void* at, size_t bytes) { note_raw(at, bytes, true); }

/// From -fsanitize=alignment. The arguments are as the sanitiser's own handler takes them.
struct MisalignedUse {
  tilewright::npu::Site site;  // Its padding holds the column.
  const void* type;
  std::uint8_t alignment_bits;
};
TW_HOOK(void, misaligned)(const MisalignedUse* use, const void* at) {
  const auto* const core = tilewright::npu::Core::running();
  if (core != nullptr && core->threads != nullptr)
    tilewright::npu::require_aligned({"a thread's access", use->site}, at,
                                     1 << use->alignment_bits);
}

TW_HOOK(void, float_overflow)(const tilewright::npu::Site* site) {
  using tilewright::npu::Core;
  if (Core::running() == nullptr || Core::running()->threads == nullptr) return;
  Core::begin_scalar_call({"", *site})
      .warn(tilewright::npu::Rule::Domain,
            "a thread converts a float that the integer cannot hold; the device saturates it, and "
            "the model only in Simt::Cast");
}

TW_HOOK(void*, memmove)(void* to, const void* from, size_t bytes) {
  note_raw(from, bytes, false);
  note_raw(to, bytes, true);
  return std::memmove(to, from, bytes);
}
TW_HOOK(void*, memset)(void* to, int value, size_t bytes) {
  note_raw(to, bytes, true);
  return std::memset(to, value, bytes);
}

// The compiler also turns the atomics of any host code in the same file into calls.
#define TW_FETCH_HOOK(bits, name)                                                  \
  TW_HOOK(std::uint##bits##_t, atomic##bits##_##name)(std::uint##bits##_t * at,    \
                                                      std::uint##bits##_t value) { \
    return __atomic_##name(at, value, __ATOMIC_SEQ_CST);                           \
  }
#define TW_ATOMIC_HOOKS(bits, Word)                                                              \
  TW_HOOK(Word, atomic##bits##_load)(const Word* at) {                                           \
    return __atomic_load_n(at, __ATOMIC_SEQ_CST);                                                \
  }                                                                                              \
  TW_HOOK(Word, atomic##bits##_exchange)(Word * at, Word value) {                                \
    return __atomic_exchange_n(at, value, __ATOMIC_SEQ_CST);                                     \
  }                                                                                              \
  TW_HOOK(int, atomic##bits##_compare_exchange_strong)(Word * at, Word * expected, Word value) { \
    return __atomic_compare_exchange_n(at, expected, value, false, __ATOMIC_SEQ_CST,             \
                                       __ATOMIC_SEQ_CST);                                        \
  }                                                                                              \
  TW_HOOK(Word, atomic##bits##_compare_exchange_val)(Word * at, Word expected, Word value) {     \
    return __sync_val_compare_and_swap(at, expected, value);                                     \
  }                                                                                              \
  TW_FETCH_HOOK(bits, fetch_add)                                                                 \
  TW_FETCH_HOOK(bits, fetch_sub)                                                                 \
  TW_FETCH_HOOK(bits, fetch_and)                                                                 \
  TW_FETCH_HOOK(bits, fetch_or) TW_FETCH_HOOK(bits, fetch_xor) TW_FETCH_HOOK(bits, fetch_nand)
TW_ATOMIC_HOOKS(8, std::uint8_t)
TW_ATOMIC_HOOKS(16, std::uint16_t)
TW_ATOMIC_HOOKS(32, std::uint32_t)
TW_ATOMIC_HOOKS(64, std::uint64_t)
TW_HOOK(void, atomic_thread_fence)() { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
// NOLINTEND(bugprone-macro-parentheses)
