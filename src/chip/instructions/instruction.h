// The bookkeeping that all instructions share: checking operands, keeping accesses in bounds,
// counting them, and passing them to the checker.
#pragma once

#include "chip/instructions/arithmetic.h"
#include "chip/machine/core.h"

namespace tilewright::npu {

class Instruction {
 public:
  Instruction(const Call& call, Pipe pipe);
  Instruction(const Instruction&) = delete;
  Instruction& operator=(const Instruction&) = delete;
  ~Instruction();

  /// Makes `call` the one that findings name for the accesses that follow. It is for an instruction
  /// that stands for several calls, such as a vector function.
  void continue_as(const Call& call);

  /// Truncates `value` to an instruction field of `bits` bits, as the device would, and reports it
  /// if it does not fit.
  std::int64_t fit_field(const char* what, std::int64_t value, int bits);
  /// Reports a type that is not in `supported`, nor on the 950 in `on_950`. An `on_950` of 0 means
  /// that the 950's types are not published, so another type draws only a warning on that chip.
  void require_type(Type type, Types supported, Types on_950 = 0);
  /// Whether the model can compute in `type`, for which `loop` is its loop or null. Reports it if
  /// not.
  bool can_run(Loop loop, Type type);
  /// Reports it if there are fewer than `bytes` of scratch space. With no tensor `given`, the
  /// instruction borrows the local memory that the TPipe has not handed out.
  void require_scratch(const LocalView* given, std::int64_t bytes);
  /// Checks the scratch space of a high-level function, which adapts its steps to the space that it
  /// gets, down to `least_bytes`. Returns false if the temporary tensor refers to no buffer.
  [[nodiscard]] bool check_scratch(Scratch scratch, std::int64_t least_bytes,
                                   Rule rule = Rule::ScratchFits);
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
  /// Calls `check_operand` for a destination and for each of its sources that is not a scalar.
  [[nodiscard]] bool check_operand(const Operand& to, std::span<const Operand> from);

  /// These record a read of local memory, or all the reads and the write of a flow. They move no
  /// data. They return false for an access outside local memory, which must be skipped.
  [[nodiscard]] bool read(const Piece& piece);
  [[nodiscard]] bool record_flow(const Flow& flow, const char* copied_from = nullptr);

  /// Checks and counts an access to global memory, and returns the part that lies inside its
  /// allocation. The result is empty if none of the access is allowed. For a matrix, pass its first
  /// row: `rows` only multiplies the traffic that is counted.
  GlobalPiece access_global(const GlobalView& tensor, std::int64_t offset, std::int64_t bytes,
                            bool writes, int rows = 1);

  /// The part of such an access that lies after the allocation, within the allocator's rounding.
  /// A read gets only what the launch has written there.
  GlobalPiece access_rounding(const GlobalView& tensor, std::int64_t offset, std::int64_t bytes,
                              bool writes);

  [[nodiscard]] char* at(const Piece& piece) const { return core.memory + piece.address; }

  Core& core;
  const char* name;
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

}  // namespace tilewright::npu
