// Mmad, which adds a product to L0C, and Fixpipe, which takes it out.
#include "chip/cube/accumulator.h"

#include <cmath>
#include <cstring>
#include <utility>

namespace tilewright::npu {
namespace {

using Conversion = FixOutput::Conversion;

constexpr std::int64_t kLongestSide = 4095;
constexpr std::int64_t kSumStrip = kFractalRows * kSumBytes;
/// An Mmad with at least this many fractals of sums is ordered before the next Mmad. After a
/// smaller one, the next can start too early, so the kernel needs a PipeBarrier between them.
constexpr std::int64_t kFewestUnhazardedFractals = 10;

/// Models `unitFlag`, by which Mmad and Fixpipe hand parts of L0C to each other without an event.
/// With a flag of 2 or 3, an Mmad (`fills` is true) waits until the range is empty, and a Fixpipe
/// until it is full. A flag of 3 then also flips the range's state.
void pass_unit_bit(Core& core, Range range, std::int64_t flag, bool fills) {
  if (flag < 2) return;
  std::int64_t full = 0;
  std::optional<Site> filled;
  core.cube.unit_bits.visit(range, [&](Range part, const UnitBit& bit) {
    core.clocks.wait(core.pipe, bit.clock);
    if (!bit.is_full) return;
    full += part.last - part.first;
    filled = bit.site;
  });
  if (fills && filled) {
    core.error(Rule::UnitFlag, "Mmad waits for sums that no Fixpipe with unitFlag 3 has emptied")
        .at(*filled, "they were filled here");
  } else if (!fills && full < range.last - range.first) {
    core.error(Rule::UnitFlag, "Fixpipe waits for sums that no Mmad with unitFlag 3 has filled");
    core.clocks.order({Pipe::M, Pipe::Fix});
  }
  if (flag == 3)
    core.cube.unit_bits.assign(range, {fills, core.clocks.completion(core.pipe), core.call.site});
}

/// Reads Mmad's left operand from L0A, as plain rows. The 950 stores it as strips of fractals (NZ).
/// The 910B stores the fractals of each band of 16 rows side by side.
Matrix read_left(Instruction& instruction, const Operand& left, const Multiplication& what) {
  const bool is_950 = instruction.core.device.options.chip.is_register_based();
  const std::int64_t depth = what.pads_depth_to_16 && !is_950 ? whole_fractals(what.k) : what.k;
  const std::int64_t blocks = divide_up(depth, block_elements(left.type));
  const std::int64_t bands = whole_fractals(what.m) / kFractalRows;
  const AnyView view = any_view(left.view);
  if (what.m == 1 && what.takes_one_row_as_vector)
    return read_matrix(instruction, view, {0, 1, divide_up(what.k * left.type.bits, 8), 0});
  const Matrix strips =
      is_950 ? read_matrix(instruction, view,
                           {0, blocks, bands * kFractalBytes, bands * kFractalBytes})
             : from_strips(read_matrix(instruction, view,
                                       {0, bands, blocks * kFractalBytes, blocks * kFractalBytes}),
                           kFractalBytes);
  return from_strips(strips, kBlockBytes);
}

/// Reports an Mmad that adds to sums which no Mmad of that height has started.
void check_started(Instruction& instruction, const Piece& sums, std::int64_t rows) {
  Core& core = instruction.core;
  const auto started = core.cube.started_rows.find(sums.address);
  if (started != core.cube.started_rows.end() && started->second.first != rows) {
    core.error(Rule::AccumulatorWritten, "Mmad adds {} rows to sums that are laid out for {}", rows,
               started->second.first)
        .at(started->second.second, "they were started here");
  }
  if (instruction.checker == nullptr) return;
  const Range inside = common(sums.range(), {0, core.initialised_bytes});
  instruction.checker->garbage.blame_for_unwritten(inside, Rule::AccumulatorWritten, [&] {
    return core.make_finding(Rule::AccumulatorWritten, Level::Error,
                             "Mmad adds to sums that nothing has started");
  });
}

/// The Fixpipe conversion from one dtype to another, with its name as a `quantPre`, if there is
/// one.
std::optional<std::pair<Conversion, const char*>> conversion_for(Type from, Type to) {
  if (from.dtype == to.dtype) return {{Conversion::None, "NoQuant"}};
  const bool is_float = from.dtype == DType::Float32;
  if (to.bits == 8)
    return is_float ? std::pair(Conversion::FloatToByte, "QF322B8_PRE")
                    : std::pair(Conversion::IntegerToByte, "REQ8");
  if (to.dtype == DType::Float16)
    return is_float ? std::pair(Conversion::FloatToHalf, "F322F16")
                    : std::pair(Conversion::IntegerToHalf, "DEQF16");
  if (to.dtype == DType::BFloat16 && is_float) return {{Conversion::FloatToBFloat, "F322BF16"}};
  return std::nullopt;
}

/// Checks that Fixpipe's `quantPre` suits its dtypes, and reads the scales that it needs. Returns
/// nothing after reporting an error for which the call must be skipped.
std::optional<Finish> finish_for(Instruction& instruction, Type type, Type sums,
                                 const LocalView* scales, const FixOutput& how) {
  Core& core = instruction.core;
  const auto needed = conversion_for(sums, type);
  if (sums.bits != 32 || !needed || needed->first != how.conversion) {
    core.error(Rule::Conversion, "Fixpipe from {} to {} {}", sums, type,
               needed && sums.bits == 32 ? text("needs the quantPre {}", needed->second)
                                         : "does not exist");
    instruction.core.forgive_garbage();
    return std::nullopt;
  }
  Finish finish{type, how.has_relu};
  if (how.conversion < Conversion::IntegerToHalf) return finish;
  if (!how.scales_each_column) {
    check_scales(core, finish.scales = {how.scale});
  } else if (scales == nullptr) {
    core.error(Rule::Conversion,
               "Fixpipe's quantPre takes a scale for each column, and it is given none");
    return std::nullopt;
  } else if (instruction.check_operand(*scales, "scales", {Memory::L1, Memory::Scales},
                                       kBlockBytes)) {
    finish.scales = read_scales(instruction, any_view(*scales), 0, how.columns);
  }
  return finish;
}

/// The part of a result that goes to one of two vector cores.
Matrix share_of(const Matrix& result, FixOutput::Split split, int half) {
  Matrix share(result.rows / (split == FixOutput::Split::Rows ? 2 : 1),
               result.bytes / (split == FixOutput::Split::Columns ? 2 : 1));
  for (std::int64_t i = 0; i < share.rows; ++i) {
    share.copy(i, 0, result, i + half * (result.rows - share.rows),
               half * (result.bytes - share.bytes), share.bytes);
  }
  return share;
}

}  // namespace

Matrix multiply_on(const Core& core, Type type, Factor left, Factor right, std::int64_t m,
                   std::int64_t n, std::int64_t k) {
  const int fraction_bits = core.device.options.chip.is_register_based() ? 10 : 11;
  return multiply(type, std::move(left), std::move(right), m, n, k, core.cube.short_floats,
                  fraction_bits);
}

Work work_of_product(const Core& core, Type type, std::int64_t m, std::int64_t n, std::int64_t k) {
  using enum Work::Kind;
  const Work::Kind for_floats =
      core.cube.short_floats.are_on ? MultiplyShortFloats : MultiplyFloats;
  return {type.bits == 4    ? MultiplyNibbles
          : type.bits == 8  ? MultiplyBytes
          : type.bits == 16 ? MultiplyHalves
                            : for_floats,
          whole_fractals(m) * whole_fractals(n) * round_up(k, block_elements(type))};
}

void check_scales(Core& core, std::span<const std::uint64_t> scales) {
  for (const std::uint64_t scale : scales) {
    const float factor = factor_in(scale);
    if (factor != 0 && !std::isnormal(factor))
      core.error(Rule::Conversion, "{} is given a scale of {}", core.call.name, factor);
  }
}

std::vector<std::uint64_t> read_scales(Instruction& instruction, const AnyView& from,
                                       std::int64_t first, std::int64_t count) {
  constexpr std::int64_t kBytes = sizeof(std::uint64_t);
  const Matrix row = read_matrix(instruction, from, {first * kBytes, 1, count * kBytes, 0});
  std::vector<std::uint64_t> scales(count);
  std::copy_n(row.row(0), row.bytes, reinterpret_cast<char*>(scales.data()));
  check_scales(instruction.core, scales);
  return scales;
}

Matrix finish_on(const Core& core, Matrix sums, Type type, Finish how) {
  how.may_shift = !core.device.options.chip.is_register_based();
  Matrix result = finished(std::move(sums), type, how);
  for (std::int64_t i = 0; i < result.rows; ++i)
    saturate_if_asked(core, result.writable_row(i), how.type, result.bytes / how.type.bytes());
  return result;
}

void set_short_floats(const Call& call, const bool* are_on, const bool* ties_go_to_even) {
  CubeState& cube = Core::begin_call(call).cube;
  if (ties_go_to_even != nullptr) cube.short_floats.ties_go_to_even = *ties_go_to_even;
  if (are_on == nullptr) return;
  cube.short_floats.are_on = *are_on;
  cube.short_floats_set = call.site;
}

void multiply_fractals(const Call& call, const Operand& sums, const Operand& left,
                       const Operand& right, const Operand* bias, Multiplication what) {
  if (!runs_on_cube(call)) return;
  Instruction instruction(call, Pipe::M);
  Core& core = instruction.core;
  if (!instruction.check_operand(sums.view, "destination", {Memory::L0C}, 2 * kFractalBytes) ||
      !instruction.check_operand(left.view, "left operand", {Memory::L0A}, kFractalBytes) ||
      !instruction.check_operand(right.view, "right operand", {Memory::L0B}, kFractalBytes) ||
      (bias != nullptr && !instruction.check_operand(bias->view, "bias", {Memory::Bias}, 64)))
    return;
  const auto sum_type = sum_type_for(left.type);
  if (!sum_type || sum_type->dtype != sums.type.dtype || !can_multiply(left.type, right.type)) {
    core.error(Rule::SupportedType, "Mmad does not multiply {} by {} into {}", left.type,
               right.type, sums.type);
    instruction.core.forgive_garbage();
    return;
  }
  for (const auto& [name, side] :
       {std::pair("m", &what.m), std::pair("n", &what.n), std::pair("k", &what.k)})
    *side = fit_cube_field(instruction, name, *side, kLongestSide);
  if (what.m == 0 || what.n == 0 || what.k == 0) return;

  const std::int64_t rows = whole_fractals(what.m);
  const std::int64_t columns = whole_fractals(what.n);
  const Piece whole = piece_of(sums.view, 0, rows * columns * kSumBytes);
  pass_unit_bit(core, whole.range(), what.unit_flag, true);
  const Matrix a = read_left(instruction, left, what);
  const std::int64_t strip = columns * kBlockBytes;
  const Matrix b =
      from_strips(read_matrix(instruction, any_view(right.view),
                              {0, divide_up(what.k, block_elements(right.type)), strip, strip}),
                  kBlockBytes);
  Matrix product = multiply_on(core, left.type, {a, true}, {b, true, right.type.encoding}, a.rows,
                               columns, what.k);
  // A NaN in an operand gives one in the sums' first row or first column, which are quick to
  // search.
  if (instruction.checker != nullptr && sums.type.dtype == DType::Float32 &&
      (has_nan({1, product.bytes, product.row(0), 0}, sums.type) ||
       has_nan({product.rows, kSumBytes, product.row(0), product.pitch}, sums.type)) &&
      (has_nan(a, left.type) || has_nan(b, right.type)))
    core.warn(Rule::Conversion, "Mmad is given a NaN");

  if (what.start == Multiplication::Start::Bias) {
    const LocalView row =
        bias != nullptr ? bias->view
                        : borrow_memory(Position::C2, 0, core.device.options.chip.bias, call.site);
    core.call = call;
    add_to(product, read_matrix(instruction, any_view(row), {0, 1, product.bytes, 0}), sums.type);
  }
  Matrix strips = as_strips(product, kSumStrip);
  if (what.start == Multiplication::Start::Kept) {
    check_started(instruction, whole, rows);
    add_to(strips,
           read_matrix(instruction, any_view(sums.view),
                       {0, strips.rows, strips.bytes, rows * kSumStrip}),
           sums.type);
  } else {
    auto& started = core.cube.started_rows;
    started.erase(started.lower_bound(whole.address), started.lower_bound(whole.range().last));
    started[whole.address] = {rows, call.site};
  }
  write_matrix(instruction, any_view(sums.view), 0, rows * kSumStrip, strips);
  instruction.work = work_of_product(core, left.type, what.m, what.n, what.k);
  if (rows * columns >= kFewestUnhazardedFractals * kFractalRows * kFractalRows)
    core.clocks.order({Pipe::M, Pipe::M});
}

void store_sums(const Call& call, const AnyView& to, Type type, const Operand& sums,
                const LocalView* scales, FixOutput how) {
  if (!runs_on_cube(call)) return;
  Instruction instruction(call, Pipe::Fix);
  Core& core = instruction.core;
  if (!instruction.check_operand(sums.view, "source", {Memory::L0C}, 64)) return;
  const bool goes_to_vectors = to.is_local && core.device.options.chip.is_register_based() &&
                               memory_at(position_of(to.local)) == Memory::Unified;
  if (to.is_local &&
      !instruction.check_operand(to.local, "destination",
                                 {goes_to_vectors ? Memory::Unified : Memory::L1}, kBlockBytes))
    return;
  how.rows =
      fit_cube_field(instruction, "mSize", how.rows, how.format == MatrixFormat::Nz ? 65535 : 8192);
  how.columns = fit_cube_field(instruction, "nSize", how.columns, kLongestSide);
  how.source_stride = fit_cube_field(instruction, "srcStride", how.source_stride, 65535);
  how.matrices = fit_cube_field(instruction, "ndNum", how.matrices, 65535);
  if (how.rows == 0 || how.columns == 0) return;
  if (goes_to_vectors && how.split != FixOutput::Split::None &&
      (how.split == FixOutput::Split::Rows ? how.rows : how.columns) % 2 != 0) {
    core.error(Rule::CubeFieldRange, "Fixpipe's dualDstCtrl cannot halve {} by {} sums", how.rows,
               how.columns);
    return;
  }
  const auto finish = finish_for(instruction, type, sums.type, scales, how);
  if (!finish) return;
  const std::int64_t width = how.splits_channels
                                 ? kBlockBytes
                                 : std::max<std::int64_t>(kFractalRows * type.bytes(), kBlockBytes);
  if (how.format == MatrixFormat::Nz && how.columns % (how.splits_channels ? 8 : kFractalRows) != 0)
    core.error(Rule::CubeFieldRange, "Fixpipe's nSize is {}, and NZ needs whole fractals",
               how.columns);

  std::vector<Range> written;
  for (std::int64_t q = 0; q < how.matrices; ++q) {
    const Placement where{q * how.source_matrix_stride * kSumBytes,
                          divide_up(how.columns, kFractalRows), how.rows * kSumStrip,
                          how.source_stride * kSumStrip};
    for (std::int64_t strip = 0; strip < where.count; ++strip) {
      const Piece part = piece_of(sums.view, where.offset + strip * where.stride,
                                  whole_fractals(how.rows) * kSumStrip);
      pass_unit_bit(core, part.range(), how.unit_flag, false);
    }
    const Matrix padded =
        from_strips(read_matrix(instruction, any_view(sums.view), where), kSumStrip);
    Matrix result(how.rows, how.columns * kSumBytes);
    for (std::int64_t i = 0; i < how.rows; ++i) result.copy(i, 0, padded, i, 0, result.bytes);
    result = finish_on(core, std::move(result), sums.type, *finish);
    for (int half = 0; half < (goes_to_vectors && how.split != FixOutput::Split::None ? 2 : 1);
         ++half) {
      Matrix own = goes_to_vectors ? share_of(result, how.split, half) : std::exchange(result, {});
      if (how.format == MatrixFormat::Nz) own = as_strips(own, width);
      if (how.format == MatrixFormat::ColumnMajor) own = transposed(own, type.bytes());
      const std::int64_t offset = q * how.target_matrix_stride * type.bytes();
      const std::int64_t stride = how.target_stride * type.bytes();
      for (std::int64_t i = 0; i < own.rows && half == 0; ++i)
        written.push_back({offset + i * stride, offset + i * stride + own.bytes});
      if (goes_to_vectors) {
        send_to_neighbour(instruction, how.split == FixOutput::Split::None ? how.vector_core : half,
                          to.local, offset, stride, own);
      } else {
        write_matrix(instruction, to, offset, stride, own);
      }
    }
  }
  forbid_rewriting(instruction, std::move(written));
  instruction.work.kind = Work::Kind::Fix;
  instruction.work.bytes = how.matrices * how.rows * how.columns * std::max(type.bytes(), 2);
}

}  // namespace tilewright::npu
