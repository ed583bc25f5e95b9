#include "chip/cube/matrix.h"

#include <cstring>

namespace tilewright::npu {

Stains Matrix::stains(std::int64_t i) const {
  Stains found;
  for (std::int64_t first = 0, last = 0; !is_clean() && first < bytes; first = last) {
    const Origin origin = origins(i)[first];
    while (last < bytes && origins(i)[last] == origin) ++last;
    if (origin != 0) found.push_back({{first, last}, {0xff, origin}});
  }
  return found;
}

void Matrix::spoil(std::int64_t i, Range part, Origin origin) {
  if (is_empty(part) || origin == 0) return;
  origins_.resize(rows * bytes);
  std::fill_n(&origins_[i * bytes + part.first], part.last - part.first, origin);
}

void Matrix::copy(std::int64_t i, std::int64_t at, const Matrix& from, std::int64_t from_row,
                  std::int64_t from_at, std::int64_t length) {
  // Nearly every copy is one block, and a constant size spares a call.
  char* const to = writable_row(i) + at;
  length == kBlockBytes ? std::memcpy(to, from.row(from_row) + from_at, kBlockBytes)
                        : std::memcpy(to, from.row(from_row) + from_at, length);
  if (from.is_clean()) return;
  origins_.resize(rows * bytes);
  std::copy_n(from.origins(from_row) + from_at, length, &origins_[i * bytes + at]);
}

Matrix Matrix::owned_copy() const {
  Matrix result(rows, bytes);
  for (std::int64_t i = 0; i < rows && bytes > 0; ++i) result.copy(i, 0, *this, i, 0, bytes);
  return result;
}

Matrix as_strips(const Matrix& matrix, std::int64_t width) {
  Matrix strips(divide_up(matrix.bytes, width), matrix.rows * width);
  for (std::int64_t i = 0; i < matrix.rows; ++i) {
    for (std::int64_t strip = 0; strip < strips.rows; ++strip)
      strips.copy(strip, i * width, matrix, i, strip * width,
                  std::min(width, matrix.bytes - strip * width));
  }
  return strips;
}

Matrix from_strips(const Matrix& strips, std::int64_t width) {
  Matrix matrix(strips.bytes / width, strips.rows * width);
  for (std::int64_t strip = 0; strip < strips.rows; ++strip) {
    for (std::int64_t i = 0; i < matrix.rows; ++i)
      matrix.copy(i, strip * width, strips, strip, i * width, width);
  }
  return matrix;
}

Matrix transposed(const Matrix& matrix, std::int64_t element_bytes) {
  Matrix result(matrix.bytes / element_bytes, matrix.rows * element_bytes);
  for (std::int64_t i = 0; i < matrix.rows; ++i) {
    for (std::int64_t j = 0; j < result.rows; ++j)
      result.copy(j, i * element_bytes, matrix, i, j * element_bytes, element_bytes);
  }
  return result;
}

}  // namespace tilewright::npu
