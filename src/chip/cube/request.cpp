#include "chip/cube/request.h"

#include "chip/cube/matmul_rules.h"

namespace tilewright::npu {
namespace {

constexpr size_t kMostAnswers = 15;
/// The timeline shows a request as at most this many rounds of loads and products.
constexpr std::int64_t kMostRounds = 16;

std::int64_t bytes_in(std::int64_t elements, Type type) {
  return divide_up(elements * type.bits, 8);
}

/// Gives the core another atomic mode for a while.
class AtomicScope {
 public:
  AtomicScope(Core& core, std::optional<Settings::Atomic> mode)
      : core_(core), outer_(std::exchange(core.settings.atomic, mode)) {}
  AtomicScope(const AtomicScope&) = delete;
  AtomicScope& operator=(const AtomicScope&) = delete;
  ~AtomicScope() { core_.settings.atomic = outer_; }

 private:
  Core& core_;
  std::optional<Settings::Atomic> outer_;
};

}  // namespace

Request::Request(Core& core, MatmulObject& object)
    : core_(core),
      call_(core.call),
      object_(object),
      kind_(object.kind),
      settings_(object.settings),
      load_pipe_(core.is_cube ? Pipe::Mte2 : Pipe::Mte1) {
  // The 910B sends a request as a copy on MTE3, so it follows all earlier stores.
  const bool follows_stores = !core.device.options.chip.is_register_based() ||
                              kind_.a.comes_from_vector || kind_.b.comes_from_vector ||
                              kind_.a.position == Position::Tscm ||
                              kind_.b.position == Position::Tscm;
  if (!core.is_cube && follows_stores) core.clocks.order({Pipe::Mte3, load_pipe_});
}

Matrix Request::read(Instruction& instruction, MatmulInput which, const Placement& where) {
  const MatmulObject::Input& input = object_.input(which);
  if (!input.staged) return read_matrix(instruction, input.view, where);
  Matrix matrix(where.count, where.bytes);
  const std::int64_t end = where.offset + (where.count - 1) * where.stride + where.bytes;
  if (where.offset < 0 || where.stride < 0 || end > input.staged->bytes) {
    core_.error(Rule::InsideBuffer, "{} reads {} of a local tensor of {} bytes", call_.name,
                describe({where.offset, end}, 0), input.staged->bytes);
    return matrix;
  }
  for (std::int64_t i = 0; i < where.count; ++i)
    matrix.copy(i, 0, *input.staged, 0, where.offset + i * where.stride, where.bytes);
  return matrix;
}

Factor Request::read_factor(Instruction& instruction, MatmulInput which, Range lines, Slice slice) {
  const bool is_a = which == MatmulInput::A;
  const MatmulOperand& operand = is_a ? kind_.a : kind_.b;
  const Type type = operand.type;
  const bool has_lines_as_rows = is_a != is_flipped(operand, object_.input(which));
  Range rows = lines;
  Range columns{0, settings_.k};
  std::int64_t whole_rows = is_a ? settings_.whole_m : settings_.whole_n;
  std::int64_t pitch = is_a ? settings_.whole_ka : settings_.whole_kb;
  if (!has_lines_as_rows) {
    std::swap(rows, columns);
    std::swap(whole_rows, pitch);
  }
  if (slice.pitch != 0) pitch = slice.pitch;
  const std::int64_t height = rows.last - rows.first;
  const std::int64_t width = columns.last - columns.first;
  if (operand.format != MatrixFormat::Nz && operand.position != Position::Tscm) {
    return {read(instruction, which,
                 {bytes_in(slice.offset + rows.first * pitch + columns.first, type), height,
                  bytes_in(width, type), bytes_in(pitch, type)}),
            has_lines_as_rows};
  }
  const std::int64_t strip = whole_fractals(whole_rows) * kBlockBytes;
  const std::int64_t offset = bytes_in(slice.offset, type) +
                              columns.first / block_elements(type) * strip +
                              rows.first * kBlockBytes;
  return {from_strips(
              read(instruction, which,
                   {offset, divide_up(width, block_elements(type)), height * kBlockBytes, strip}),
              kBlockBytes),
          has_lines_as_rows};
}

void Request::trace(Pipe pipe, const Work& work) {
  core_.clocks.issue(pipe);
  if (!core_.checker || core_.checker->trace.is_full()) return;
  core_.checker->trace.add(core_.clocks, pipe, core_.checker->calls.index_for(call_), core_.epoch(),
                           work);
}

/// Adds a box's loads and products to the trace, in rounds that overlap. The device loads each
/// tile's operands anew while it multiplies the ones before, and the timeline should show that. The
/// checker needs none of this detail, so these steps exist only in the trace.
void Request::trace_pipeline(const Box& box, const std::array<Work, 2>& loads) {
  const CubeTiling& tiling = *object_.tiling;
  const std::array passes{divide_up(box.columns, tiling.baseN), divide_up(box.rows, tiling.baseM)};
  const std::int64_t rounds =
      std::min(passes[0] * passes[1] * divide_up(settings_.k, tiling.baseK), kMostRounds);
  const auto add = [&](Pipe pipe, Work work) {
    work.bytes = divide_up(work.bytes, rounds);
    work.global_bytes = divide_up(work.global_bytes, rounds);
    trace(pipe, work);
  };
  for (std::int64_t round = 0; round < rounds; ++round) {
    for (size_t side = 0; side < loads.size(); ++side)
      add(load_pipe_, {Work::Kind::Copy, 0, 8, loads[side].global_bytes * passes[side],
                       loads[side].allocation});
    core_.clocks.order({load_pipe_, Pipe::M});
    add(Pipe::M, work_of_product(core_, kind_.a.type, box.rows, box.columns, settings_.k));
  }
  core_.clocks.order({Pipe::M, Pipe::Fix});
}

Matrix Request::compute(const Box& box, Slice a, Slice b, std::int64_t bias_offset,
                        bool adds_bias) {
  const Type sum_type = *sum_type_for(kind_.a.type);
  std::array<Work, 2> loads{};
  Matrix sums;
  {
    Instruction instruction(call_, load_pipe_);
    Factor left = read_factor(instruction, MatmulInput::A, {box.row, box.row + box.rows}, a);
    loads[0] = std::exchange(instruction.work, {Work::Kind::Copy});
    Factor right =
        read_factor(instruction, MatmulInput::B, {box.column, box.column + box.columns}, b);
    loads[1] = instruction.work;
    right.encoding = kind_.b.type.encoding;
    sums = multiply_on(core_, kind_.a.type, std::move(left), std::move(right), box.rows,
                       box.columns, settings_.k);
    if (settings_.has_bias && adds_bias) {
      const Type type = kind_.bias.type;
      const Placement row{bytes_in(bias_offset + box.column, type), 1, bytes_in(box.columns, type),
                          0};
      add_to(sums, converted(read(instruction, MatmulInput::Bias, row), type, sum_type), sum_type);
    }
    instruction.work = {Work::Kind::Copy};
  }
  trace_pipeline(box, loads);
  return sums;
}

/// On the 910B a result for the unified buffer comes through global memory, so the vector core
/// loads it. The 950 writes it directly, in step with the vector pipe.
Pipe Request::pipe_into(const MatmulOutput& output) const {
  if (!output.to.is_local || core_.is_cube) return Pipe::Fix;
  return core_.device.options.chip.is_register_based() ? Pipe::V : Pipe::Mte2;
}

void Request::store(Matrix sums, const Box& box, const MatmulOutput& output, Slice c,
                    bool is_dense) {
  const Type type = kind_.c.type;
  const Type sum_type = *sum_type_for(kind_.a.type);
  const Work fixing{Work::Kind::Fix, box.rows * box.columns * std::max(type.bytes(), 2)};
  const Pipe pipe = pipe_into(output);
  if (pipe != Pipe::Fix) {
    trace(Pipe::Fix, fixing);
    await_request(core_, core_.clocks.completion(Pipe::Fix), true);
  }
  core_.clocks.order({Pipe::Fix, Pipe::Fix});
  Instruction instruction(call_, pipe);
  Finish finish{type, kind_.has_relu && core_.device.options.chip.is_register_based()};
  if (settings_.has_scale &&
      (type.bits == 8 || (sum_type.dtype == DType::Int32 && type.bits == 16))) {
    finish.scales = settings_.scales.bound ? read_scales(instruction, any_view(settings_.scales),
                                                         box.column, box.columns)
                                           : std::vector{settings_.scale};
    check_scales(core_, finish.scales);
  }
  place(instruction, finish_on(core_, std::move(sums), sum_type, finish), box, output, c, is_dense);
  if (pipe != Pipe::Fix) return;
  instruction.work.kind = fixing.kind;
  instruction.work.bytes = fixing.bytes;
}

void Request::fetch(const GlobalView& tile, const Box& box, const MatmulOutput& output) {
  const Type type = kind_.c.type;
  core_.clocks.order({Pipe::Fix, Pipe::Fix});
  Instruction instruction(call_, output.to.is_local ? Pipe::Mte2 : Pipe::Fix);
  // The tile was stored in the format of C, and `place` needs plain rows.
  const auto read = [&](std::int64_t lines, std::int64_t bytes, std::int64_t pitch) {
    return read_matrix(instruction, any_view(tile), {0, lines, bytes, pitch});
  };
  const auto as_rows = [&] {
    const std::int64_t row = box.columns * type.bytes();
    const std::int64_t column = box.rows * type.bytes();
    const std::int64_t width = std::max(kFractalRows, block_elements(type)) * type.bytes();
    switch (kind_.c.format) {
      case MatrixFormat::Nz:
        return from_strips(
            read(divide_up(row, width), box.rows * width, whole_fractals(box.rows) * width), width);
      case MatrixFormat::ColumnMajor:
        return transposed(read(box.columns, column, column), type.bytes());
      case MatrixFormat::PaddedRows:
        return read(box.rows, row, round_up(row, kBlockBytes)).owned_copy();
      default: return read(box.rows, row, row).owned_copy();
    }
  };
  place(instruction, as_rows(), box, output, {}, output.is_sequential);
}

/// Writes a converted box to `output` in the format of C, atomically if `output` asks for that.
void Request::place(Instruction& instruction, Matrix result, const Box& box,
                    const MatmulOutput& output, Slice c, bool is_dense) {
  const Type type = kind_.c.type;
  const bool is_unified = output.to.is_local && !core_.is_cube;
  if (output.to.is_local && !(is_unified ? instruction.check_operand(output.to.local, "result")
                                         : instruction.check_operand(output.to.local, "result",
                                                                     {Memory::L1}, kBlockBytes)))
    return;
  if (output.to.is_local && output.atomic != 0)
    core_.error(Rule::RightMemory, "{} can be atomic only in global memory", call_.name);
  const std::int64_t row = is_dense ? 0 : box.row;
  const std::int64_t column = is_dense ? 0 : box.column;
  const std::int64_t height = is_dense ? box.rows : settings_.whole_m;
  std::int64_t pitch = is_dense                  ? box.columns
                       : c.pitch != 0            ? c.pitch
                       : settings_.whole_kc != 0 ? settings_.whole_kc
                                                 : settings_.whole_n;
  std::int64_t first = 0;
  if (kind_.c.format == MatrixFormat::Nz) {
    const std::int64_t width = std::max(kFractalRows, block_elements(type));
    result = as_strips(result, width * type.bytes());
    pitch = whole_fractals(height) * width;
    first = column / width * pitch + row * width;
  } else if (kind_.c.format == MatrixFormat::ColumnMajor) {
    result = transposed(result, type.bytes());
    pitch = height;
    first = column * pitch + row;
  } else {
    if (kind_.c.format == MatrixFormat::PaddedRows) pitch = round_up(pitch, block_elements(type));
    first = row * pitch + column;
  }
  if (result.rows > 1 && result.bytes > pitch * type.bytes()) {
    core_.error(Rule::SingleShape, "C's rows have {} elements, and are only {} apart",
                result.bytes / type.bytes(), pitch);
  }
  if (is_unified && result.rows > 1 && pitch * type.bytes() % kBlockBytes != 0)
    core_.warn(Rule::SingleShape,
               "C's rows in local memory are not whole blocks, which needs ND_ALIGN");
  constexpr std::array kModes{Op::Add, Op::Max, Op::Min};
  std::optional<Settings::Atomic> mode = core_.is_cube ? core_.settings.atomic : std::nullopt;
  if (output.atomic != 0) mode = {kModes[std::clamp(output.atomic, 1, 3) - 1], type, call_};
  const AtomicScope scope(core_, mode);
  write_matrix(instruction, output.to, (c.offset + first) * type.bytes(), pitch * type.bytes(),
               result);
  if (core_.pipe == Pipe::Mte2) core_.clocks.order({Pipe::Mte2, Pipe::V});
}

void Request::finish(const MatmulOutput& output) {
  if (core_.is_cube) return;
  const Clock done = core_.clocks.completion(Pipe::Fix);
  if (output.waits) return await_request(core_, done, output.to.is_local);
  if (!output.leaves_answer) return;
  object_.answers.push_back({done, call_.site});
  if (object_.answers.size() > kMostAnswers)
    core_.error(Rule::CrossCoreCounter, "{} leaves more than {} answers waiting", call_.name,
                kMostAnswers);
}

void await_request(Core& core, const Clock& clock, bool is_to_local_memory) {
  const Pipe held = !core.device.options.chip.is_register_based() ? Pipe::S
                    : is_to_local_memory                          ? Pipe::V
                                                                  : Pipe::Mte2;
  core.clocks.wait(held, clock);
}

}  // namespace tilewright::npu
