// Matrices on their way through the cube core, with the garbage in them.
#pragma once

#include <vector>

#include "chip/checks/shadow.h"

namespace tilewright::npu {

inline constexpr std::int64_t kFractalRows = 16;
inline constexpr std::int64_t kFractalBytes = kFractalRows * kBlockBytes;

inline std::int64_t whole_fractals(std::int64_t rows) { return round_up(rows, kFractalRows); }
/// The elements in one row of a fractal, which the documents call C0.
inline std::int64_t block_elements(Type type) { return 8 * kBlockBytes / type.bits; }

/// Rows of bytes, with the origin of any garbage in them. A matrix either owns its bytes, or
/// borrows them from the model's memory.
class Matrix {
 public:
  Matrix() = default;
  /// A matrix that owns its bytes, which start as zeros.
  Matrix(std::int64_t row_count, std::int64_t row_bytes)
      : rows(row_count), bytes(row_bytes), pitch(row_bytes), owned_(row_count * row_bytes) {}
  /// A matrix that borrows the rows from `first` on. Its bytes may only be read.
  Matrix(std::int64_t row_count, std::int64_t row_bytes, const char* first, std::int64_t stride)
      : rows(row_count), bytes(row_bytes), pitch(stride), borrowed_(first) {}

  [[nodiscard]] const char* row(std::int64_t i) const {
    return (borrowed_ != nullptr ? borrowed_ : owned_.data()) + i * pitch;
  }
  char* writable_row(std::int64_t i) { return owned_.data() + i * pitch; }

  [[nodiscard]] bool is_clean() const { return origins_.empty(); }
  /// For each byte of the row, why it is garbage, or 0. The matrix must not be clean.
  [[nodiscard]] const Origin* origins(std::int64_t i) const { return &origins_[i * bytes]; }
  [[nodiscard]] Stains stains(std::int64_t i) const;
  /// Marks some bytes of row i as garbage. An origin of 0 changes nothing.
  void spoil(std::int64_t i, Range part, Origin origin);

  /// Copies `length` bytes, and their garbage, from a place in another matrix.
  void copy(std::int64_t i, std::int64_t at, const Matrix& from, std::int64_t from_row,
            std::int64_t from_at, std::int64_t length);
  [[nodiscard]] Matrix owned_copy() const;

  std::int64_t rows = 0;
  std::int64_t bytes = 0;  ///< In each row.
  std::int64_t pitch = 0;

 private:
  const char* borrowed_ = nullptr;
  std::vector<char> owned_;
  std::vector<Origin> origins_;
};

/// Cuts a matrix into vertical strips that are `width` bytes wide, and lays each out as one row of
/// the result. With a width of 32 bytes, that is the NZ layout. The last strip is padded with
/// zeros.
Matrix as_strips(const Matrix& matrix, std::int64_t width);
/// The inverse of `as_strips`.
Matrix from_strips(const Matrix& strips, std::int64_t width);
Matrix transposed(const Matrix& matrix, std::int64_t element_bytes);

}  // namespace tilewright::npu
