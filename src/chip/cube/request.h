#pragma once

#include "chip/cube/accumulator.h"

namespace tilewright::npu {

/// The work that one call of a Matmul object gives to the cube core.
class Request {
 public:
  /// A part of the single shape.
  struct Box {
    std::int64_t row;
    std::int64_t column;
    std::int64_t rows;
    std::int64_t columns;
  };
  /// Where one product of a batch has an operand. Both are in elements, and a pitch of 0 is the
  /// original shape's.
  struct Slice {
    std::int64_t offset;
    std::int64_t pitch;
  };

  Request(Core& core, MatmulObject& object);

  /// The sums of a box, with the bias.
  Matrix compute(const Box& box, Slice a = {}, Slice b = {}, std::int64_t bias_offset = 0,
                 bool adds_bias = true);
  /// With `is_dense`, the box goes to the slice's start, in rows as long as its own.
  void store(Matrix sums, const Box& box, const MatmulOutput& output, Slice c, bool is_dense);
  /// Brings a tile that `store` has left in the workspace to its place.
  void fetch(const GlobalView& tile, const Box& box, const MatmulOutput& output);
  /// Waits for the request to end, or leaves an answer to wait for, as `output` asks.
  void finish(const MatmulOutput& output);

 private:
  Matrix read(Instruction& instruction, MatmulInput which, const Placement& where);
  Factor read_factor(Instruction& instruction, MatmulInput which, Range lines, Slice slice);
  void trace(Pipe pipe, const Work& work);
  [[nodiscard]] Pipe pipe_into(const MatmulOutput& output) const;
  void place(Instruction& instruction, Matrix result, const Box& box, const MatmulOutput& output,
             Slice c, bool is_dense);
  void trace_pipeline(const Box& box, const std::array<Work, 2>& loads);

  Core& core_;
  const Call call_;
  MatmulObject& object_;
  const MatmulKind& kind_;
  const MatmulSettings& settings_;
  const Pipe load_pipe_;
};

/// Holds back what follows an answer on this chip, until the work in `clock` is done.
void await_request(Core& core, const Clock& clock, bool is_to_local_memory);

}  // namespace tilewright::npu
