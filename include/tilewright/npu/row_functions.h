// The core model's high-level functions on whole rows. They act as those of instructions.h do.
#pragma once

#include "tilewright/npu/instructions.h"

#pragma GCC visibility push(default)

namespace tilewright::npu {

/// `count` rows that lie `pitch` elements apart, of which the first `length` count.
struct Rows {
  std::int64_t count = 0;
  std::int64_t pitch = 0;
  std::int64_t length = 0;
};

// Reductions and scans (row_reductions.cpp).

enum class RowReduction : std::uint8_t { Sum, Max, Min, Mean, Product, Any, All };

/// Gives a value for each row, or for each column if `down_columns`.
void reduce_rows(const Call& call, RowReduction reduction, const Operand& to, const Operand& from,
                 Rows rows, bool down_columns, Scratch scratch);
/// `last_row` may be null.
void sum_cumulatively(const Call& call, const Operand& to, const Operand* last_row,
                      const Operand& from, Rows rows, bool down_columns, Scratch scratch);

// Softmax and norms (normalisation.cpp).

/// The tensors that a form of softmax lacks are null.
struct Softmax {
  enum class Form : std::uint8_t {
    Plain,
    Logarithm,
    FromStatistics,
    Flash,  ///< Its result is divided by the running sum.
    FlashUndivided
  };
  Form form = Form::Plain;
  const Operand* sum = nullptr;
  const Operand* maximum = nullptr;
  /// These three carry a flash softmax on from earlier columns.
  const Operand* rescale = nullptr;
  const Operand* earlier_sum = nullptr;
  const Operand* earlier_maximum = nullptr;
  bool fills_blocks = true;  ///< Whether each row's statistic is a block, and not one element.
};
void softmax(const Call& call, const Operand& to, const Operand& from, const Softmax& what,
             Rows rows, Scratch scratch);
/// If `only_sums`, gives each row's sum of `gradient * y` as a statistic.
void softmax_gradient(const Call& call, const Operand& to, const Operand& gradient,
                      const Operand& y, Rows rows, bool only_sums, Scratch scratch);
/// Fills the rows whose maximum has the bits `marker`, and says whether there were any.
bool fill_marked_rows(const Call& call, const Operand& to, const Operand& maximum,
                      std::uint32_t marker, const Operand& value, Rows rows);

/// The tensors that a form lacks are null.
struct Norm {
  bool centres = false;
  float epsilon = 0;
  const Operand* gamma = nullptr;
  const Operand* beta = nullptr;
  const Operand* mean = nullptr;
  const Operand* variance = nullptr;
  const Operand* inverse_deviation = nullptr;
};
void normalise(const Call& call, const Operand& to, const Operand& from, const Norm& what,
               Rows rows, Scratch scratch);

// Quantisation (quantisation.cpp). Scales and offsets are tensors or scalars.

/// Element i uses entry `i % period` of a tensor.
void quantise(const Call& call, const Operand& to, const Operand& from, const Operand& scale,
              const Operand& offset, std::int64_t period, std::int64_t count, Scratch scratch);
void dequantise_rows(const Call& call, const Operand& to, const Operand& from, const Operand& scale,
                     Rows rows, Scratch scratch);
/// A tensor of scales has the shape `scales`, and each serves an equal block of the source.
void widen_weights(const Call& call, const Operand& to, const Operand& from, const Operand& offset,
                   const Operand& scale, Rows rows, Rows scales, Scratch scratch);

}  // namespace tilewright::npu

#pragma GCC visibility pop
