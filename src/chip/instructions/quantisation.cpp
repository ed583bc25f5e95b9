// Conversions between floats and integers that have a scale.
#include <cstring>

#include "base/scalar.h"
#include "chip/instructions/rows.h"
#include "tilewright/npu/row_functions.h"

namespace tilewright::npu {
namespace {

/// `count` entries of a tensor, or as many copies of a scalar. A scalar brings no garbage, so its
/// piece is just that of `data`.
Row entries(RowFunction& function, const Operand& operand, std::int64_t first, std::int64_t count,
            const Row& data) {
  if (!operand.is_scalar) return function.load(operand, first, count);
  return {std::vector(data.size(), value_of(operand)), data.piece};
}

float as_half(float value) {
  return static_cast<float>(Scalar::from_real(DType::Float16, value).real());
}

/// A 64-bit scale holds the bits of a float in its low half.
Row scales_of(RowFunction& function, Operand scale, std::int64_t count, const Row& data) {
  if (scale.type.bits != 64) return entries(function, scale, 0, count, data);
  scale.type = kFloatType;
  if (scale.is_scalar) return entries(function, scale, 0, count, data);
  Row halves = function.load(scale, 0, 2 * count);
  for (size_t i = 0; i < halves.size() / 2; ++i) halves[i] = halves[2 * i];
  halves.piece.width = 64;
  return halves;
}

}  // namespace

void quantise(const Call& call, const Operand& to, const Operand& from, const Operand& scale,
              const Operand& offset, std::int64_t period, std::int64_t count, Scratch scratch) {
  RowFunction function(call, {to, from, scale, offset}, scratch, 2 * kRepeatBytes);
  if (!function.accepts(from.type, kReals)) return;
  if (scale.is_scalar) {
    period = count;
  } else if (period <= 0 || period % 32 != 0 || count % period != 0) {
    function.core.error(Rule::RowShape,
                        "{} has {} scales, which must be a multiple of 32 that divides {}",
                        call.name, period, count);
    if (period <= 0) return;
  }
  for (std::int64_t first = 0; first < count && function.is_sound(); first += period) {
    const std::int64_t length = std::min(period, count - first);
    Row row = function.load(from, first, length);
    const Row scales = entries(function, scale, 0, length, row);
    const Row offsets = entries(function, offset, 0, length, row);
    // The device does this arithmetic in FP16, whatever the source holds.
    for (size_t i = 0; i < row.size(); ++i)
      row[i] = as_half(as_half(as_half(row[i]) * as_half(scales[i])) + as_half(offsets[i]));
    function.store(to, first, row, {row.piece, scales.piece, offsets.piece});
  }
}

void dequantise_rows(const Call& call, const Operand& to, const Operand& from, const Operand& scale,
                     Rows rows, Scratch scratch) {
  RowFunction function(call, {to, from, scale}, scratch, 0);
  if (!function.accepts(to.type, kReals | kBF16)) return;
  function.require_whole_blocks(from.type, rows.count, rows.pitch);
  const std::int64_t pitch = round_up(rows.pitch, kBlockBytes / to.type.bytes());
  for (std::int64_t i = 0; i < rows.count && function.is_sound(); ++i) {
    Row row = function.load(from, i * rows.pitch, rows.length);
    const Row scales = scales_of(function, scale, rows.length, row);
    for (size_t j = 0; j < row.size() && function.is_sound(); ++j) row[j] *= scales[j];
    function.store(to, i * pitch, row, {row.piece, scales.piece});
  }
}

void widen_weights(const Call& call, const Operand& to, const Operand& from, const Operand& offset,
                   const Operand& scale, Rows rows, Rows scales, Scratch scratch) {
  RowFunction function(call, {to, from, offset, scale}, scratch, 0);
  if (!function.accepts(to.type, kF16 | kBF16)) return;
  function.require_type(from.type, only(DType::Int8) | kInt4);
  if (scale.is_scalar) scales = {1, rows.length, rows.length};
  if (scales.count <= 0 || scales.length <= 0 || rows.count % scales.count != 0 ||
      rows.length % scales.length != 0) {
    function.core.error(Rule::RowShape, "{} cannot share {} by {} scales among {} by {} elements",
                        call.name, scales.count, scales.length, rows.count, rows.length);
    function.core.forgive_garbage();
    return;
  }
  const std::int64_t sharing = rows.length / scales.length;
  for (std::int64_t i = 0; i < rows.count && function.is_sound(); ++i) {
    Row row = function.load(from, i * rows.pitch, rows.length);
    const std::int64_t first = i / (rows.count / scales.count) * scales.pitch;
    const Row factors = entries(function, scale, first, scales.length, row);
    const Row offsets = entries(function, offset, first, scales.length, row);
    for (size_t j = 0; j < row.size() && function.is_sound(); ++j)
      row[j] = factors[j / sharing] * (row[j] + offsets[j / sharing]);
    const auto as_used = [&](const Row& some) {
      return sharing == 1 || some.piece.address == row.piece.address ? some.piece
                                                                     : as_one(some.piece);
    };
    function.store(to, i * rows.pitch, row, {row.piece, as_used(factors), as_used(offsets)});
  }
}

}  // namespace tilewright::npu
