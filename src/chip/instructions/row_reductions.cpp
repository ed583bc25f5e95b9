// Reductions and scans along the rows of a matrix, or down its columns.
#include <cmath>
#include <cstring>

#include "chip/instructions/rows.h"
#include "tilewright/npu/row_functions.h"

namespace tilewright::npu {
namespace {

double combined(RowReduction reduction, double total, double next) {
  switch (reduction) {
    case RowReduction::Sum:
    case RowReduction::Mean: return total + next;
    case RowReduction::Product: return total * next;
    case RowReduction::Max:
    case RowReduction::Any: return next > total || std::isnan(next) ? next : total;
    case RowReduction::Min:
    case RowReduction::All: break;
  }
  return next < total || std::isnan(next) ? next : total;
}

/// Reduces 32-bit and 64-bit integers in their own type. RowFunction computes in floats, which
/// cannot hold all of their values.
void reduce_integers(RowFunction& function, RowReduction reduction, const Operand& to,
                     const Operand& from, Rows rows, bool down_columns) {
  const Op op = reduction == RowReduction::Sum   ? Op::Add
                : reduction == RowReduction::Max ? Op::Max
                                                 : Op::Min;
  const Loop loop = loops().elementwise(op, from.type.dtype);
  // Down columns a step combines a whole row, and along rows one element.
  const std::int64_t step = down_columns ? rows.length : 1;
  for (std::int64_t i = 0; i < rows.count && function.is_sound(); ++i) {
    for (std::int64_t j = 0; j < rows.length; j += step) {
      Flow flow(Flow::Kind::Lanewise, elements_of(to, down_columns ? 0 : i, step),
                {elements_of(from, i * rows.pitch + j, step)});
      flow.accumulates = (down_columns ? i : j) > 0;
      if (!function.record_flow(flow)) return;
      char* const total = function.at(flow.to);
      const char* const next = function.at(flow.from()[0]);
      if (flow.accumulates) {
        run_loop(loop, total, to.type.bits,
                 std::array{Input{total, to.type.bits}, Input{next, to.type.bits}}, step);
      } else {
        std::memmove(total, next, flow.to.bytes);
      }
    }
  }
}

Types types_for(RowReduction reduction) {
  if (reduction == RowReduction::Any || reduction == RowReduction::All)
    return only(DType::UInt8) | kF32;
  return reduction == RowReduction::Sum || reduction == RowReduction::Product ? kF32 : kReals;
}

}  // namespace

void reduce_rows(const Call& call, RowReduction reduction, const Operand& to, const Operand& from,
                 Rows rows, bool down_columns, Scratch scratch) {
  RowFunction function(call, {to, from}, scratch, 0);
  const bool is_extreme = reduction == RowReduction::Max || reduction == RowReduction::Min;
  if ((is_extreme || reduction == RowReduction::Sum) && (only(from.type) & (kInts | kLongs)) != 0) {
    function.require_type(from.type, types_for(reduction), kInts | kLongs);
    return reduce_integers(function, reduction, to, from, rows, down_columns);
  }
  if (!function.accepts(from.type, types_for(reduction), is_extreme ? kEveryNumber : 0) ||
      rows.length <= 0)
    return;
  function.require_whole_blocks(from.type, rows.count, rows.pitch);
  const auto divisor = static_cast<double>(reduction != RowReduction::Mean ? 1
                                           : down_columns                  ? rows.count
                                                                           : rows.length);
  std::vector<double> totals;
  for (std::int64_t i = 0; i < rows.count && function.is_sound(); ++i) {
    const Row row = function.load(from, i * rows.pitch, rows.length);
    if (!down_columns) {
      double total = row[0];
      for (const float next : std::span(row).subspan(1)) total = combined(reduction, total, next);
      function.store(to, i, std::array{static_cast<float>(total / divisor)}, {as_one(row.piece)});
      continue;
    }
    totals.resize(row.size());
    std::vector<float> results;
    for (size_t j = 0; j < row.size(); ++j) {
      totals[j] = i == 0 ? row[j] : combined(reduction, totals[j], row[j]);
      results.push_back(static_cast<float>(totals[j] / divisor));
    }
    function.store(to, 0, results,
                   {row.piece, i == 0 ? row.piece : elements_of(to, 0, rows.length)});
  }
  const Piece source = elements_of(from, 0, rows.count * rows.pitch);
  if (scratch.reuses_source && is_empty(common(source.range(), elements_of(to, 0, 1).range())))
    function.clobber(from.view, source.bytes);
}

void sum_cumulatively(const Call& call, const Operand& to, const Operand* last_row,
                      const Operand& from, Rows rows, bool down_columns, Scratch scratch) {
  const bool is_wide = from.type.bits == 32;
  const std::int64_t least = !down_columns ? (is_wide ? 128 : 96) * rows.pitch
                             : is_wide     ? 0
                                           : 4 * rows.count * rows.pitch;
  RowFunction function(call, {to, from, last_row != nullptr ? *last_row : to}, scratch, least);
  if (!function.accepts(from.type, kReals)) return;
  function.require_whole_blocks(from.type, rows.count, rows.pitch);
  std::vector<float> above;
  for (std::int64_t i = 0; i < rows.count && function.is_sound(); ++i) {
    Row row = function.load(from, i * rows.pitch, rows.pitch);
    if (down_columns) {
      for (size_t j = 0; j < above.size(); ++j) row[j] += above[j];
      above = row;
      function.store(
          to, i * rows.pitch, row,
          {row.piece, i == 0 ? row.piece : elements_of(to, (i - 1) * rows.pitch, rows.pitch)});
    } else {
      // Garbage in a row's padding must not reach the sums before it, so each is stored by itself.
      for (std::int64_t j = 0, at = i * rows.pitch; j < std::ssize(row); ++j, ++at) {
        if (j > 0) row[j] += row[j - 1];
        const Piece own = elements_of(from, at, 1);
        function.store(to, at, {&row[j], 1}, {own, j == 0 ? own : elements_of(to, at - 1, 1)});
      }
    }
    if (last_row != nullptr && i == rows.count - 1)
      function.store(*last_row, 0, row, {elements_of(to, i * rows.pitch, rows.pitch)});
  }
}

}  // namespace tilewright::npu
