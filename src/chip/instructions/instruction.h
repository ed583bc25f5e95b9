// The bookkeeping that all instructions share: checking operands, keeping accesses in bounds,
// counting them, and passing them to the checker.
#pragma once

#include "chip/machine/core.h"

namespace tilewright::npu {

/// A set of element types, a bit for each.
using Types = std::uint32_t;
constexpr Types only(DType dtype) { return 1U << static_cast<unsigned>(dtype); }
inline constexpr Types kInt4 = 1U << 16U;
inline constexpr Types kF16 = only(DType::Float16);
inline constexpr Types kBF16 = only(DType::BFloat16);
inline constexpr Types kF32 = only(DType::Float32);
inline constexpr Types kS16 = only(DType::Int16);
inline constexpr Types kS32 = only(DType::Int32);
inline constexpr Types kS64 = only(DType::Int64);
inline constexpr Types kReals = kF16 | kF32;
inline constexpr Types kBytes = only(DType::Int8) | only(DType::UInt8);
inline constexpr Types kShorts = kS16 | only(DType::UInt16);
inline constexpr Types kInts = kS32 | only(DType::UInt32);
inline constexpr Types kTwoOrFourBytes = kReals | kBF16 | kShorts | kInts;
constexpr Types only(Type type) { return type.bits == 4 ? kInt4 : only(type.dtype); }

/// The type's name in Ascend C, such as "half".
std::string to_text(Type type);

class Instruction {
 public:
  Instruction(const Call& call, Pipe pipe);
  Instruction(const Instruction&) = delete;
  Instruction& operator=(const Instruction&) = delete;
  ~Instruction();

  /// Truncates `value` to an instruction field of `bits` bits, as the device would, and reports it
  /// if it does not fit.
  std::int64_t fit_field(const char* what, std::int64_t value, int bits);
  void require_type(Type type, Types supported);
  /// Whether the model can compute in `type`, for which `loop` is its loop or null. Reports it if
  /// not.
  bool can_run(Loop loop, Type type);
  /// With no tensor `given`, the instruction borrows what the TPipe has not handed out.
  void require_scratch(const LocalView* given, std::int64_t bytes);
  /// For a high-level function, which fits its steps to the size of its temporary tensor. Returns
  /// false if that tensor refers to no buffer.
  [[nodiscard]] bool check_scratch(Scratch scratch, std::int64_t least_bytes);
  /// Marks the first `bytes` of a tensor as garbage, after a high-level function has used them as
  /// scratch space.
  void clobber(const LocalView& tensor, std::int64_t bytes);
  void forbid_overlap(const Piece& a, const Piece& b, Level level = Level::Error);

  /// Checks a tensor's alignment, and the state of its buffer. Returns false if it refers to no
  /// buffer or the core has no vector unit, and the instruction must then be skipped.
  [[nodiscard]] bool check_operand(const LocalView& tensor, const char* role,
                                   int alignment = kBlockBytes);
  /// The same for a cube core's operand, which must lie in one of these memories.
  [[nodiscard]] bool check_operand(const LocalView& tensor, const char* role,
                                   std::initializer_list<Memory> allowed, int alignment);
  [[nodiscard]] Memory memory_of(const LocalView& tensor) const {
    return core.layout.buffers[tensor.buffer].memory;
  }
  /// The same for a destination and its sources, of which some may be scalars.
  [[nodiscard]] bool check_operand(const Operand& to, std::span<const Operand> from);

  /// These record a read of local memory, or all the reads and the write of a flow. They move no
  /// data. They return false for an access outside local memory, which must be skipped.
  [[nodiscard]] bool read(const Piece& piece);
  [[nodiscard]] bool record_flow(const Flow& flow, const char* copied_from = nullptr);

  /// Checks and counts an access to global memory, and returns the part that lies inside its
  /// allocation. The result is empty if none of the access is allowed. With several `rows`, it is
  /// the first.
  GlobalPiece access_global(const GlobalView& tensor, std::int64_t offset, std::int64_t bytes,
                            bool writes, int rows = 1);

  /// The part of such an access that lies after the allocation, within the allocator's rounding.
  /// A read gets only what the launch has written there.
  GlobalPiece access_rounding(const GlobalView& tensor, std::int64_t offset, std::int64_t bytes,
                              bool writes);

  [[nodiscard]] char* at(const Piece& piece) const { return core.memory + piece.address; }

  Core& core;
  const char* const name;
  Checker* const checker;  ///< Null when checking is off.
  Work work;               ///< For the timeline. The accesses above add to it.

 private:
  bool is_bound(const LocalView& tensor, const char* role);
  void check_state(const LocalView& tensor, const char* role);
  bool check_local_bounds(const Piece& piece, bool writes);
  void report_out_of_bounds(int allocation, Range wanted, bool writes);
  void note_polling(const GlobalPiece& piece, bool writes);

  Traffic& traffic_;
  const Pipe pipe_;
};

/// An operand of a loop. With no `data`, every element is `scalar`.
struct Input {
  const char* data = nullptr;
  int bits = 8;
  std::uint64_t scalar = 0;
};

/// Runs a loop on a count that need not be a multiple of kLoopLanes, and touches no byte past the
/// last element.
void run_loop(Loop loop, char* to, int to_bits, std::span<const Input> from, std::int64_t count);

/// Converts dense elements. False if the model lacks one of the types.
bool convert(char* to, Type to_type, const char* from, Type from_type, std::int64_t count,
             CastMode mode = CastMode::None, Overflow overflow = Overflow::Saturate);

/// Applies the core's saturation flag to a result.
void saturate_if_asked(const Core& core, char* data, Type type, std::int64_t count);

}  // namespace tilewright::npu
