// What the high-level functions that work on whole rows have in common. The device composes each
// from many instructions. The model computes it in FP32, and rounds once.
#pragma once

#include "chip/instructions/instruction.h"

namespace tilewright::npu {

/// Elements of local memory, as floats.
struct Row : std::vector<float> {
  Piece piece;
};

/// The piece as a single element, so that all of a result depends on all of it.
inline Piece as_one(Piece piece) {
  piece.width = 8 * piece.bytes;
  return piece;
}

/// An instruction that loads its operands as floats and stores floats, and passes their garbage on.
/// The constructor checks the tensors, and marks the scratch space as overwritten.
class RowFunction : public Instruction {
 public:
  RowFunction(const Call& call, Operands tensors, Scratch scratch, std::int64_t least_scratch);

  /// Checks the type of the function's data. False if the function must be skipped.
  [[nodiscard]] bool accepts(Type type, Types supported, Types on_950 = 0);
  /// False once an operand has turned out to be unusable. Loads then give zeros, and stores do
  /// nothing.
  [[nodiscard]] bool is_sound() const { return is_sound_; }
  /// Reports rows of `pitch` elements that do not start on blocks.
  void require_whole_blocks(Type type, std::int64_t rows, std::int64_t pitch);

  Row load(const Operand& tensor, std::int64_t first, std::int64_t count);
  /// Each element of `to` depends on the same element of each source, or on all of a source that
  /// went through `as_one`.
  void store(const Piece& to, Type type, std::span<const float> values,
             std::initializer_list<Piece> sources);
  void store(const Operand& tensor, std::int64_t first, std::span<const float> values,
             std::initializer_list<Piece> sources) {
    store(elements_of(tensor, first, std::ssize(values)), tensor.type, values, sources);
  }

 private:
  void keep_clear_of_scratch(const Piece& operand);

  bool is_sound_ = true;
  Piece scratch_;
};

/// The value of a scalar operand.
float value_of(const Operand& scalar);

}  // namespace tilewright::npu
