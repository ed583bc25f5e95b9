#pragma once

#include "chip/cube/accumulator.h"

namespace tilewright::npu {

/// The work that one call of a Matmul object gives to the cube core.
class Request {
 public:
  /// A part of the *single shape*, which is the share of the result that this core computes.
  struct Box {
    std::int64_t row;
    std::int64_t column;
    std::int64_t rows;
    std::int64_t columns;
  };
  /// Where an operand of one product of a batch lies in its tensor. Both fields count elements. A
  /// pitch of 0 stands for the row length of the original shape, which the tiling or SetOrgShape
  /// gave.
  struct Slice {
    std::int64_t offset;
    std::int64_t pitch;
  };

  Request(Core& core, MatmulObject& object);

  /// The sums of a box, with the bias.
  Matrix compute(const Box& box, Slice a = {}, Slice b = {}, std::int64_t bias_offset = 0,
                 bool adds_bias = true);
  /// Converts the sums of a box to the result's dtype, and writes them to `output`. The box
  /// normally goes to its own place in the result. With `is_dense`, it goes to the start of the
  /// slice, with no gaps between its rows.
  void store(Matrix sums, const Box& box, const MatmulOutput& output, Slice c, bool is_dense);
  /// Copies a tile that `store` has left in the workspace to `output`.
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

/// Makes the vector core wait for the cube's work in `clock`. On the 910B the scalar unit waits,
/// and so does everything after it. On the 950 only one pipe waits: V if the result goes to local
/// memory, and otherwise MTE2.
void await_request(Core& core, const Clock& clock, bool is_to_local_memory);

}  // namespace tilewright::npu
