// The instructions that fill L1, L0A, L0B, the bias table and the table of scales.
#include <cstring>

#include "chip/cube/arithmetic.h"
#include "chip/cube/transfer.h"

namespace tilewright::npu {
namespace {

using enum Memory;

constexpr std::int64_t kMostShort = 65535;

/// Checks the operands of a load from L1 to L0A or L0B, and chooses its rate in the timeline.
/// Returns false if the load must be skipped.
bool prepare_load(Instruction& instruction, const LocalView& to, const LocalView& from) {
  if (!instruction.check_operand(to, "destination", {L0A, L0B}, kFractalBytes) ||
      !instruction.check_operand(from, "source", {L1}, kBlockBytes))
    return false;
  instruction.work.kind =
      instruction.memory_of(to) == L0A ? Work::Kind::LoadLeft : Work::Kind::LoadRight;
  return true;
}

bool can_transpose(Instruction& instruction, Type type, bool is_supported) {
  if (is_supported) return true;
  instruction.core.error(Rule::CubeFieldRange, "{} cannot transpose {} here", instruction.name,
                         type);
  instruction.core.forgive_garbage();
  return false;
}

Matrix read_fractals(Instruction& instruction, const AnyView& from, std::int64_t first,
                     std::int64_t count, std::int64_t stride, std::int64_t run = 1) {
  return read_matrix(instruction, from,
                     {first * kFractalBytes, count, run * kFractalBytes, stride * kFractalBytes});
}

/// Transposes an NZ matrix. The argument and the result both have one row for each strip.
Matrix transposed_strips(const Matrix& strips, Type type) {
  return as_strips(transposed(from_strips(strips, kBlockBytes), type.bytes()), kBlockBytes);
}

void fit_run(Instruction& instruction, FractalRun& run) {
  run.first = fit_cube_field(instruction, "startIndex", run.first, kMostShort);
  run.repeats = fit_cube_field(instruction, "repeatTimes", run.repeats, 255);
  run.source_stride = fit_cube_field(instruction, "srcStride", run.source_stride, kMostShort) *
                      (run.descends ? -1 : 1);
  run.target_gap = fit_cube_field(instruction, "dstGap", run.target_gap, kMostShort);
}

void fill_with(Matrix& matrix, std::uint64_t element, int bytes) {
  for (std::int64_t i = 0; i < matrix.rows; ++i)
    repeat_element(matrix.writable_row(i), matrix.bytes, &element, bytes);
}

/// Unfolds an image for a convolution (im2col): each row is an output pixel, and has the elements
/// of that pixel's window. Returns only the box of that matrix which `how` asks for, padded to
/// whole fractals. `image` has a row for each 32-byte block of channels.
Matrix unfolded(const Matrix& image, const Unfolding& how, Type type) {
  const auto results = [](const Unfolding::Axis& axis) {
    const std::int64_t reach = axis.dilation * (axis.window - 1) + 1;
    return std::max<std::int64_t>(
        (axis.before + axis.length + axis.after - reach) / axis.stride + 1, 1);
  };
  const std::int64_t blocks = divide_up(how.columns, block_elements(type));
  Matrix box(whole_fractals(how.rows),
             round_up(how.columns, std::max(kFractalRows, block_elements(type))) * type.bytes());
  fill_with(box, how.padding, type.bytes());
  for (std::int64_t i = 0; i < how.rows; ++i) {
    const std::int64_t pixel = how.first_row + i;
    for (std::int64_t j = 0; j < blocks; ++j) {
      const std::int64_t block = how.first_column / block_elements(type) + j;
      const std::int64_t channels = block / (how.height.window * how.width.window);
      const std::int64_t y = pixel / results(how.width) * how.height.stride - how.height.before +
                             block / how.width.window % how.height.window * how.height.dilation;
      const std::int64_t x = pixel % results(how.width) * how.width.stride - how.width.before +
                             block % how.width.window * how.width.dilation;
      if (channels < image.rows && y >= 0 && y < how.height.length && x >= 0 &&
          x < how.width.length)
        box.copy(i, j * kBlockBytes, image, channels, (y * how.width.length + x) * kBlockBytes,
                 kBlockBytes);
    }
  }
  return box;
}

}  // namespace

void copy_as_fractals(const Call& call, const Operand& to, const GlobalView& from, NzCopy shape) {
  if (position_of(to.view) != Position::Tscm && memory_at(position_of(to.view)) != Unified &&
      !runs_on_cube(call))
    return;
  Instruction instruction(call, Pipe::Mte2);
  if (!instruction.check_operand(to.view, "destination")) return;
  const std::int64_t longest =
      instruction.core.device.options.chip.is_register_based() ? INT32_MAX : kMostShort;
  for (const auto& [name, field, highest] : {
           std::tuple("ndNum", &shape.matrices, std::int64_t{4095}),
           std::tuple("nValue", &shape.rows, std::int64_t{16384}),
           std::tuple("dValue", &shape.columns, longest),
           std::tuple("srcDValue", &shape.source_row_stride, longest),
           std::tuple("dstNzC0Stride", &shape.strip_stride, std::int64_t{16384}),
           std::tuple("dstNzNStride", &shape.row_stride, std::int64_t{16384}),
       })
    *field = fit_cube_field(instruction, name, *field, highest);
  if (shape.matrices > 1) {
    shape.source_matrix_stride =
        fit_cube_field(instruction, "srcNdMatrixStride", shape.source_matrix_stride, longest);
    shape.matrix_stride =
        fit_cube_field(instruction, "dstNzMatrixStride", shape.matrix_stride, kMostShort);
  }
  const auto bytes_of = [&](std::int64_t elements) {
    return divide_up(elements * to.type.bits, 8);
  };
  const std::int64_t runs = shape.row_stride == 1 ? 1 : shape.rows;
  std::vector<Range> written;
  for (std::int64_t q = 0; q < shape.matrices; ++q) {
    const Matrix strips =
        as_strips(read_matrix(instruction, any_view(from),
                              {bytes_of(q * shape.source_matrix_stride), shape.rows,
                               bytes_of(shape.columns), bytes_of(shape.source_row_stride)}),
                  kBlockBytes);
    for (std::int64_t run = 0; run < runs; ++run) {
      Matrix part(strips.rows, strips.bytes / runs);
      const std::int64_t offset =
          bytes_of(q * shape.matrix_stride) + run * shape.row_stride * kBlockBytes;
      for (std::int64_t i = 0; i < part.rows; ++i) {
        part.copy(i, 0, strips, i, run * part.bytes, part.bytes);
        const std::int64_t first = offset + i * shape.strip_stride * kBlockBytes;
        written.push_back({first, first + part.bytes});
      }
      write_matrix(instruction, any_view(to.view), offset, shape.strip_stride * kBlockBytes, part);
    }
  }
  forbid_rewriting(instruction, std::move(written));
}

void load_fractals(const Call& call, const Operand& to, const AnyView& from, FractalRun run,
                   bool transposes) {
  if (!runs_on_cube(call)) return;
  Instruction instruction(call, from.is_local ? Pipe::Mte1 : Pipe::Mte2);
  const bool is_950 = instruction.core.device.options.chip.is_register_based();
  if (from.is_local ? !prepare_load(instruction, to.view, from.local)
      : is_950 ? !instruction.check_operand(to.view, "destination", {L1}, kBlockBytes)
               : !instruction.check_operand(to.view, "destination", {L1, L0A, L0B}, kBlockBytes))
    return;
  fit_run(instruction, run);
  if (transposes && !can_transpose(instruction, to.type, to.type.bits == 16 && from.is_local))
    return;
  const std::int64_t step = (is_950 ? 1 : 1 + run.target_gap) * kFractalBytes;
  if (!transposes) {
    return write_matrix(
        instruction, any_view(to.view), 0, step,
        read_fractals(instruction, from, run.first, run.repeats, run.source_stride));
  }
  for (std::int64_t r = 0; r < run.repeats; ++r) {
    const Matrix fractal =
        read_fractals(instruction, from, run.first + r * run.source_stride, 1, 0);
    write_matrix(instruction, any_view(to.view), r * step, 0, transposed_strips(fractal, to.type));
  }
}

void load_squares(const Call& call, const Operand& to, const LocalView& from, FractalRun run,
                  std::int64_t gap_in_square) {
  if (!runs_on_cube(call)) return;
  Instruction instruction(call, Pipe::Mte1);
  if (!prepare_load(instruction, to.view, from)) return;
  if (instruction.core.device.options.chip.is_register_based() &&
      !instruction.check_operand(to.view, "destination", {L0B}, kFractalBytes))
    return;
  fit_run(instruction, run);
  gap_in_square = fit_cube_field(instruction, "dstFracGap", gap_in_square, kMostShort);
  if (to.type.bits == 4) refuse("transposing loads of int4b_t", call.site);
  if (!can_transpose(instruction, to.type, to.type.bits <= 32)) return;
  const std::int64_t side = std::max(kFractalRows, block_elements(to.type));
  const std::int64_t strips = side / block_elements(to.type);
  const std::int64_t in_strip = side / kFractalRows;
  std::vector<Range> written;
  for (std::int64_t r = 0; r < run.repeats; ++r) {
    const std::int64_t first = (run.first + r * run.source_stride) * strips * in_strip;
    const Matrix square = transposed_strips(
        read_fractals(instruction, any_view(from), first, strips, in_strip, in_strip), to.type);
    for (std::int64_t j = 0; j < strips * in_strip; ++j) {
      Matrix fractal(1, kFractalBytes);
      fractal.copy(0, 0, square, j / in_strip, j % in_strip * kFractalBytes, kFractalBytes);
      const std::int64_t offset =
          (r * (1 + run.target_gap) + j * (1 + gap_in_square)) * kFractalBytes;
      write_matrix(instruction, any_view(to.view), offset, 0, fractal);
      written.push_back({offset, offset + kFractalBytes});
    }
  }
  forbid_rewriting(instruction, std::move(written));
}

void load_fractal_box(const Call& call, const Operand& to, const LocalView& from, FractalBox box) {
  if (!runs_on_cube(call)) return;
  Instruction instruction(call, Pipe::Mte1);
  const tiling::Chip& chip = instruction.core.device.options.chip;
  if (!chip.is_register_based())
    instruction.core.error(Rule::SupportedType, "the {} has no LoadData2DParamsV2", chip.name);
  if (!prepare_load(instruction, to.view, from)) return;
  box.rows = fit_cube_field(instruction, "mStep", box.rows, 255);
  box.columns = fit_cube_field(instruction, "kStep", box.columns, 255);
  const bool fills_fractals = to.type.bits == 16 || (to.type.bits == 8 && box.rows % 2 == 0) ||
                              (to.type.bits == 32 && box.columns % 2 == 0);
  if (box.transposes && !can_transpose(instruction, to.type, fills_fractals)) return;
  Matrix strips = read_fractals(instruction, any_view(from),
                                box.first_column * box.source_stride + box.first_row, box.columns,
                                box.source_stride, box.rows);
  if (box.transposes) strips = transposed_strips(strips, to.type);
  const std::int64_t stride = box.target_stride * kFractalBytes;
  if (strips.rows > 1)
    forbid_rewriting(instruction, {{0, strips.bytes}, {stride, stride + strips.bytes}});
  write_matrix(instruction, any_view(to.view), 0, stride, strips);
}

void load_unfolded(const Call& call, const Operand& to, const LocalView& from, Unfolding how) {
  if (!runs_on_cube(call)) return;
  Instruction instruction(call, Pipe::Mte1);
  if (!prepare_load(instruction, to.view, from)) return;
  if (to.type.bits == 4) refuse("unfolding loads of int4b_t", call.site);
  for (Unfolding::Axis* axis : {&how.height, &how.width}) {
    axis->length = fit_cube_field(instruction, "l1H or l1W", axis->length, 32767);
    axis->stride =
        std::max<std::int64_t>(fit_cube_field(instruction, "stride", axis->stride, 63), 1);
    for (std::int64_t* field : {&axis->before, &axis->after, &axis->window, &axis->dilation})
      *field = fit_cube_field(instruction, "padding, filter or dilation", *field, 255);
    if (axis->length == 0 || axis->window == 0) return;
  }
  for (std::int64_t* field :
       {&how.channels, &how.first_row, &how.first_column, &how.rows, &how.columns})
    *field = fit_cube_field(instruction, "channelSize, start or extension", *field, kMostShort);
  if (how.rows * how.columns > kLocalCapacity) {
    // The box cannot fit in any memory. This read is made only so that it reports the overrun.
    std::ignore = instruction.read(piece_of(to.view, 0, how.rows * how.columns));
    return;
  }
  // Only the blocks of channels that the box reaches are read.
  const std::int64_t columns_for_block =
      block_elements(to.type) * how.height.window * how.width.window;
  const std::int64_t skipped = how.first_column / columns_for_block;
  how.first_column -= skipped * columns_for_block;
  const std::int64_t blocks =
      std::min(divide_up(how.channels, block_elements(to.type)) - skipped,
               divide_up(how.first_column + how.columns, columns_for_block));
  const std::int64_t plane = how.height.length * how.width.length * kBlockBytes;
  Matrix box =
      unfolded(read_matrix(instruction, any_view(from), {skipped * plane, blocks, plane, plane}),
               how, to.type);
  // L0B holds its matrix transposed.
  const bool is_right = instruction.memory_of(to.view) == L0B;
  const bool flips = is_right || how.transposes;
  if (flips) box = transposed(box, to.type.bytes());
  const std::int64_t depth = !flips ? how.columns : is_right ? how.rows : whole_fractals(how.rows);
  Matrix strips = as_strips(box, kBlockBytes);
  strips.rows = divide_up(depth, block_elements(to.type));
  strips.bytes = whole_fractals(flips ? how.columns : how.rows) * kBlockBytes;
  if (is_right || instruction.core.device.options.chip.is_register_based())
    return write_matrix(instruction, any_view(to.view), 0, strips.bytes, strips);
  // The 910B's L0A has the fractals of 16 rows side by side.
  const Matrix bands = as_strips(strips, kFractalBytes);
  write_matrix(instruction, any_view(to.view), 0, bands.bytes, bands);
}

void load_table(const Call& call, const Operand& to, const Operand& from, std::int64_t count,
                std::int64_t length, std::int64_t source_gap, std::int64_t target_gap,
                bool counts_bytes) {
  if (!runs_on_cube(call)) return;
  const bool is_bias = memory_at(position_of(to.view)) != Scales;
  Instruction instruction(call, is_bias ? Pipe::Mte1 : Pipe::Fix);
  instruction.work.kind = Work::Kind::LoadTable;
  if (!instruction.check_operand(to.view, "destination", {Bias, Scales}, is_bias ? 64 : 128) ||
      !instruction.check_operand(from.view, "source", {L1}, kBlockBytes))
    return;
  const std::int64_t unit = !is_bias                                                   ? 128
                            : instruction.core.device.options.chip.is_register_based() ? 32
                                                                                       : 64;
  const std::int64_t bytes =
      counts_bytes ? length : unit * fit_cube_field(instruction, "blockLen", length, kMostShort);
  const Matrix rows =
      converted(read_matrix(instruction, any_view(from.view),
                            {0, fit_cube_field(instruction, "blockCount", count, 4095), bytes,
                             bytes + source_gap * kBlockBytes}),
                from.type, to.type);
  write_matrix(instruction, any_view(to.view), 0, rows.bytes + target_gap * unit, rows);
}

void fill_cube_memory(const Call& call, const LocalView& to, std::int64_t repeats,
                      std::int64_t length, std::int64_t gap, const Operand& value) {
  if (!runs_on_cube(call)) return;
  const bool is_l1 = memory_at(position_of(to)) == L1;
  Instruction instruction(call, is_l1 ? Pipe::Mte2 : Pipe::Mte1);
  const std::int64_t unit = is_l1 ? kBlockBytes : kFractalBytes;
  if (instruction.core.device.options.chip.is_register_based()
          ? !instruction.check_operand(to, "destination", {L1}, kBlockBytes)
          : !instruction.check_operand(to, "destination", {L1, L0A, L0B}, static_cast<int>(unit)))
    return;
  repeats = fit_cube_field(instruction, "repeatTimes", repeats, 32767);
  gap = fit_cube_field(instruction, "dstGap", gap, 32767);
  Matrix row(1, fit_cube_field(instruction, "blockNum", length, 32767) * unit);
  fill_with(row, value.scalar, value.type.bytes());
  write_matrix(instruction, any_view(to), 0, row.bytes + gap * unit,
               {repeats, row.bytes, row.row(0), 0});
}

}  // namespace tilewright::npu
