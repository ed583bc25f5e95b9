// Enumerates the elements of a vector instruction. The instruction gives them as a count, or as a
// mask with repeats and strides. A Walk turns either form into runs of consecutive elements.
#pragma once

#include "chip/instructions/instruction.h"

namespace tilewright::npu {

/// `count` elements that are consecutive in every operand, starting at `lane` of `repeat`.
struct Run {
  std::int64_t repeat;
  std::int64_t lane;
  std::int64_t count;
};

/// The widths of a call's stride fields, in bits.
struct StrideFields {
  int block;
  int repeat;
};
inline constexpr StrideFields kUnaryStrides{16, 8};
inline constexpr StrideFields kBinaryStrides{8, 8};
inline constexpr StrideFields kWideStrides{16, 16};

class Walk {
 public:
  /// The widest operand sets the number of lanes. This also loads the core's mask register.
  Walk(Instruction& instruction, const Span& span, int widest_bits, int repeat_bits = 8);

  /// Checks an operand's strides, and returns the operand with the strides that take effect. Call
  /// it for every operand before `for_each_run`, since strides limit the length of a run.
  Operand add_operand(Operand operand, StrideFields fields, bool is_destination = false);
  /// No run will cross a multiple of this many lanes.
  void cut_every(std::int64_t lanes_in_run) { longest_run_ = std::min(longest_run_, lanes_in_run); }
  void enable_every_lane();
  [[nodiscard]] bool skips_lanes() const;

  /// Stops when `see` gives false.
  void for_each_run(const std::function<bool(const Run&)>& see) const;
  [[nodiscard]] std::int64_t index_of(const Run& run) const {
    return run.repeat * lanes + run.lane;
  }
  [[nodiscard]] Piece piece(const Operand& operand, const Run& run) const;

  /// Adds an operand's part of a run to `flow` as a source, and returns it as a loop's input.
  Input add_source(const Operand& operand, const Run& run, Flow& flow) const;
  /// Reports an overlap of `to` and `from` that the device does not allow. `accumulates` lets each
  /// repeat read what the previous one wrote.
  void check_overlap(const Operand& to, const Operand& from, bool accumulates = false) const;

  const std::int64_t lanes;
  std::int64_t repeats = 0;

 private:
  void load_mask(const Span& span);
  [[nodiscard]] Range bounding_range(const Operand& operand) const;

  Instruction& instruction_;
  bool is_dense_;
  /// The number of elements, in the count form and in counter mode.
  std::optional<std::int64_t> total_;
  std::vector<Range> enabled_;  ///< Otherwise, the lanes that the mask enables in each repeat.
  std::int64_t longest_run_ = INT64_MAX;
};

}  // namespace tilewright::npu
