// The cube core's instructions. On a vector core they do nothing.
//
// The cube works on *fractals*: tiles of 16 rows, each of one 32-byte block. A matrix in the NZ
// layout is cut into strips one block wide, and each strip is a run of fractals from top to bottom.
#pragma once

#include "tilewright/npu/operands.h"

#pragma GCC visibility push(default)

namespace tilewright::npu {

/// A tensor in either kind of memory.
struct AnyView {
  GlobalView global;
  LocalView local;
  bool is_local = false;
};

// Loads (cube/loads.cpp).

/// Row-major matrices that become NZ. The strips' and the rows' target strides count blocks, and
/// the other strides count elements.
struct NzCopy {
  std::int64_t matrices;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t source_matrix_stride;
  std::int64_t source_row_stride;
  std::int64_t strip_stride;
  std::int64_t row_stride;
  std::int64_t matrix_stride;
};
void copy_as_fractals(const Call& call, const Operand& to, const GlobalView& from, NzCopy shape);

/// Which fractals a load moves. The positions, strides and gaps count fractals, except that for
/// `load_squares`, those of the source count squares.
struct FractalRun {
  std::int64_t first;
  std::int64_t repeats;
  std::int64_t source_stride;
  std::int64_t target_gap;
  bool descends;
};
void load_fractals(const Call& call, const Operand& to, const AnyView& from, FractalRun run,
                   bool transposes);
/// Transposes each square, which is the fewest fractals that have as many rows as columns.
void load_squares(const Call& call, const Operand& to, const LocalView& from, FractalRun run,
                  std::int64_t gap_in_square);

/// A box of an NZ matrix, in fractals.
struct FractalBox {
  std::int64_t first_row;
  std::int64_t first_column;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t source_stride;
  std::int64_t target_stride;
  bool transposes;
};
void load_fractal_box(const Call& call, const Operand& to, const LocalView& from, FractalBox box);

/// A box of the matrix that has a row for each position of a convolution's window.
struct Unfolding {
  struct Axis {
    std::int64_t length;
    std::int64_t before;  ///< The padding.
    std::int64_t after;
    std::int64_t stride;
    std::int64_t window;
    std::int64_t dilation;
  };
  Axis height;
  Axis width;
  std::int64_t channels;
  std::int64_t first_row;
  std::int64_t first_column;
  std::int64_t rows;
  std::int64_t columns;
  bool transposes;
  std::uint64_t padding;  ///< The bytes of an element.
};
void load_unfolded(const Call& call, const Operand& to, const LocalView& from, Unfolding how);

/// Copies from L1 to the bias table or the table of scales. `length` and the gaps count the units
/// of that table, unless `counts_bytes`.
void load_table(const Call& call, const Operand& to, const Operand& from, std::int64_t count,
                std::int64_t length, std::int64_t source_gap, std::int64_t target_gap,
                bool counts_bytes);
/// Lengths and gaps count blocks in L1, and fractals elsewhere.
void fill_cube_memory(const Call& call, const LocalView& to, std::int64_t repeats,
                      std::int64_t length, std::int64_t gap, const Operand& value);

// The product and its way out (cube/accumulator.cpp).

struct Multiplication {
  enum class Start : std::uint8_t { Zero, Kept, Bias };
  std::int64_t m;
  std::int64_t n;
  std::int64_t k;
  std::int64_t unit_flag;
  Start start;
  bool pads_depth_to_16;
  bool takes_one_row_as_vector;
};
/// With Start::Bias and no `bias`, the row is at the start of the bias table.
void multiply_fractals(const Call& call, const Operand& sums, const Operand& left,
                       const Operand& right, const Operand* bias, Multiplication what);

/// HF32 rounds FP32 operands to fewer bits.
struct ShortFloats {
  bool are_on = false;
  bool ties_go_to_even = true;
};
/// Changes the core's ShortFloats. A null pointer leaves that setting as it is.
void set_short_floats(const Call& call, const bool* are_on, const bool* ties_go_to_even);

enum class MatrixFormat : std::uint8_t { RowMajor, Nz, PaddedRows, ColumnMajor, Other };

/// How `store_sums` lays out and converts a product's sums, as the Fix pipe moves them out of L0C.
struct FixOutput {
  enum class Conversion : std::uint8_t {
    None,
    FloatToHalf,
    FloatToBFloat,
    IntegerToHalf,
    IntegerToByte,
    FloatToByte,
  };
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t source_stride;  ///< In rows, between strips.
  std::int64_t target_stride;  ///< In elements, between rows or strips.
  std::int64_t matrices;
  std::int64_t source_matrix_stride;  ///< In elements, as is the next.
  std::int64_t target_matrix_stride;
  std::int64_t unit_flag;
  MatrixFormat format;
  Conversion conversion;
  bool scales_each_column;
  std::uint64_t scale;
  bool has_relu;
  bool splits_channels;
  /// On the 950, a result for the unified buffer goes to `vector_core`, or half of it to each.
  enum class Split : std::uint8_t { None, Rows, Columns } split = Split::None;
  int vector_core = 0;
};
void store_sums(const Call& call, const AnyView& to, Type type, const Operand& sums,
                const LocalView* scales, FixOutput how);

}  // namespace tilewright::npu

#pragma GCC visibility pop
