#include <cmath>
#include <cstring>
#include <limits>

#include "base/scalar.h"
#include "chip/instructions/walk.h"
#include "tilewright/npu/only_950.h"

namespace tilewright::npu {
namespace {

constexpr float kAny = std::numeric_limits<float>::infinity();
constexpr float kLargestHalf = 65504;
constexpr Types kArithmetic = kReals | kS16 | kS32;

struct OpInfo {
  Op op;
  Types types;
  /// The remaining fields apply only to high-level functions. This one gives the repeats of scratch
  /// space that are needed for 16-bit elements, and for 32-bit ones.
  std::array<std::uint8_t, 2> scratch = {};
  bool works_in_place = false;
  float lowest = -kAny;
  float highest = kAny;
};

constexpr auto kOps = std::to_array<OpInfo>({
    {Op::Add, kArithmetic},
    {Op::Sub, kArithmetic},
    {Op::Mul, kArithmetic},
    {Op::Div, kReals},
    {Op::Max, kArithmetic},
    {Op::Min, kArithmetic},
    {Op::AddRelu, kReals | kS16},
    {Op::SubRelu, kReals | kS16},
    {Op::Abs, kReals},
    {Op::Exp, kReals},
    {Op::Ln, kReals},
    {Op::Sqrt, kReals},
    {Op::Reciprocal, kReals},
    {Op::Rsqrt, kReals},
    {Op::Relu, kReals | kS32},
    {Op::LeakyRelu, kReals},
    {Op::Not, kShorts},
    {Op::And, kShorts},
    {Op::Or, kShorts},
    {Op::ShiftLeft, kShorts | kInts},
    {Op::ShiftRight, kShorts | kInts},
    {Op::ShiftRightRounding, kShorts | kInts},
    {Op::MulAddDst, kReals},
    {Op::FusedMulAdd, kReals},
    {Op::MulAddRelu, kReals},
    {Op::Copy, kTwoOrFourBytes},
    {Op::Neg, kReals},
    {Op::AbsSub, kReals},
    {Op::ExpSub, kF32},
    {Op::MulHigh, kInts},
    {Op::Fma, kReals, {}, true},
    {Op::Clamp, kReals},
    {Op::RoundAway, kReals, {}, true},
    {Op::Hypot, kReals | kBF16},
    {Op::Floor, kReals, {2, 0}},
    {Op::Ceil, kReals, {2, 1}},
    {Op::Trunc, kReals, {2, 1}, true},
    {Op::Round, kReals, {1, 0}, true},
    {Op::Frac, kReals, {4, 0}},
    {Op::Sin, kReals, {8, 3}, false, -kLargestHalf, kLargestHalf},
    {Op::Cos, kReals, {8, 3}, false, -kLargestHalf, kLargestHalf},
    {Op::Tan, kReals, {10, 4}, false, -65503.996F, 65503.996F},
    {Op::Asin, kReals, {6, 2}, false, -1, 1},
    {Op::Acos, kReals, {6, 2}, false, -1, 1},
    {Op::Atan, kReals, {12, 5}},
    {Op::Asinh, kReals, {3, 3}, false, -kLargestHalf, kLargestHalf},
    {Op::Acosh, kReals, {2, 1}, false, 1, kLargestHalf},
    {Op::Atanh, kReals, {4, 1}, false, -0.99F, 0.99F},
    {Op::Sinh, kReals, {4, 1}},
    {Op::Cosh, kReals, {6, 2}},
    {Op::Tanh, kReals, {4, 1}},
    {Op::Erf, kReals, {8, 3}},
    {Op::Erfc, kReals, {16, 7}},
    {Op::Sigmoid, kReals, {1, 1}},
    {Op::Sign, kReals, {3, 3}},
    {Op::Log, kReals},
    {Op::Log2, kReals, {1, 0}},
    {Op::Log10, kReals},
    {Op::Power, kReals | kS32, {8, 5}},
    {Op::Fmod, kReals, {8, 1}},
    {Op::Xor, kShorts, {1, 1}},
    {Op::ClampMin, kReals},
    {Op::ClampMax, kReals},
    {Op::Gelu, kReals, {3, 3}, true},
    {Op::FasterGelu, kReals, {3, 3}, true},
    {Op::FasterGeluV2, kReals, {3, 3}, true},
    {Op::Swish, kReals},
    {Op::SwiGlu, kReals, {6, 0}},
    {Op::GeGlu, kReals, {4, 0}},
    {Op::ReGlu, kReals | kBF16, {6, 1}},
});
static_assert(kOps.size() == static_cast<size_t>(Op::Saturate) &&
              std::ranges::is_sorted(kOps, {}, &OpInfo::op));

const OpInfo& info(Op op) { return kOps[static_cast<size_t>(op)]; }

bool is_one_of(Op op, std::initializer_list<Op> ops) { return std::ranges::count(ops, op) != 0; }

/// The types that the 950 takes for `op` besides those in kOps, or 0 if they are not published.
Types types_on_950(Op op, bool has_scalar) {
  const Types numbers = has_scalar ? kEveryNumber & ~kU16 & ~kU32 : kEveryNumber;
  switch (op) {
    case Op::Add:
    case Op::Sub:
    case Op::Max:
    case Op::Min: return numbers;
    case Op::Mul: return numbers & ~kBytes;
    case Op::Div: return kWideIntegers;
    case Op::Abs:
    case Op::Neg: return kSignedIntegers;
    case Op::Relu:
    case Op::AbsSub: return kS64;
    case Op::Not: return kEveryInteger | kReals;
    case Op::And:
    case Op::Or:
    case Op::Xor:
    case Op::ShiftLeft:
    case Op::ShiftRight: return kEveryInteger;
    case Op::MulAddDst: return kBF16 | kWideIntegers;
    case Op::FusedMulAdd:
    case Op::Floor:
    case Op::Ceil:
    case Op::Trunc:
    case Op::Round:
    case Op::RoundAway: return kBF16;
    case Op::Clamp:
    case Op::ClampMin:
    case Op::ClampMax: return kEveryNumber;
    case Op::Copy: return kAnyType;
    default: return op < Op::Floor ? info(op).types : 0;
  }
}

std::int64_t least_scratch(Op op, Type type, bool reuses_source) {
  const bool is_wide = type.bits > 16;
  const bool spares_one = reuses_source && is_wide && is_one_of(op, {Op::Sin, Op::Cos});
  return kRepeatBytes * (info(op).scratch[is_wide ? 1 : 0] - int{spares_one});
}

/// An instruction's sources, followed by the destination if that is read too.
struct Sources {
  Sources(Operands from) : size(from.size()) { std::ranges::copy(from, all.begin()); }
  std::span<Operand> operator*() { return {all.data(), size}; }

  std::array<Operand, 3> all;
  size_t size;
};

/// Whether an integer result is 0 whatever the operands hold, as in x * 0, x - x and x ^ x. Such a
/// result is valid even if x is garbage.
bool is_constant(Op op, const Operand& to, std::span<const Operand> from) {
  if (is(to.type.dtype, kFloats) || from.size() != 2) return false;
  if (from[1].is_scalar) return op == Op::Mul && from[1].scalar == 0;
  if (from[0].is_scalar) return op == Op::Mul && from[0].scalar == 0;
  return is_one_of(op, {Op::Sub, Op::Xor}) && from[0].view.address == from[1].view.address;
}

void compute(Instruction& instruction, Op op, const Operand& to, std::span<const Operand> from,
             const Walk& walk, Subnormals subnormals) {
  if (!instruction.can_run(loops().elementwise(op, to.type.dtype), to.type)) return;
  using enum Flow::Kind;
  const Flow::Kind kind = op == Op::And                                 ? And
                          : op == Op::Or                                ? Or
                          : is_one_of(op, {Op::Not, Op::Xor, Op::Copy}) ? Bitwise
                                                                        : Lanewise;
  std::array<std::vector<char>, 3> widened;
  walk.for_each_run([&](const Run& run) {
    Flow flow(kind, walk.piece(to, run));
    std::array<Input, 3> inputs;
    for (size_t i = 0; i < from.size(); ++i) {
      inputs[i] = {nullptr, to.type.bits, from[i].scalar};
      if (from[i].is_scalar) {
        flow.scalar = from[i].scalar;
        continue;
      }
      flow.add(walk.piece(from[i], run));
      inputs[i].data = instruction.at(flow.from().back());
    }
    if (!instruction.record_flow(flow)) return false;
    if (instruction.checker != nullptr && is_constant(op, to, from)) {
      instruction.checker->garbage.flow({Flow::Kind::Lanewise, flow.to});
    }
    for (size_t i = 0; i < from.size(); ++i) {
      if (from[i].type.dtype == to.type.dtype) continue;
      if (from[i].is_scalar) {
        cast_scalar(&inputs[i].scalar, to.type, from[i], CastMode::None);
        continue;
      }
      widened[i].resize(flow.to.bytes);
      convert(widened[i].data(), to.type, inputs[i].data, from[i].type, run.count);
      inputs[i].data = widened[i].data();
    }
    apply(instruction.core, op, to.type, instruction.at(flow.to), {inputs.data(), from.size()},
          run.count, subnormals);
    return true;
  });
}

/// And and Or work on 16-bit lanes, whatever the tensors hold.
void take_as_shorts(Instruction& instruction, Operand& to, std::span<Operand> from,
                    const Span& span) {
  const Type given = to.type;
  if (given.bits == 16 || instruction.core.device.options.chip.is_register_based()) return;
  if (given.bits > 16 && span.form == Span::Form::Count) {
    // A kernel that knows this doubles the count. If the count exceeds the tensor, assume that it
    // has, and only warn.
    const bool is_doubled = std::cmp_greater(span.length * given.bytes(), to.view.bytes);
    instruction.core.report(Rule::SupportedType, is_doubled ? Level::Warning : Level::Error, [&] {
      return text("{} counts 16-bit lanes, so it does {} of the {} elements of {}",
                  instruction.name, span.length * 2 / given.bytes(), span.length, given);
    });
  }
  to.type = {DType::UInt16, 16};
  for (Operand& source : from) source.type = to.type;
}

void check_shift(Instruction& instruction, const Operand& amount) {
  if (!amount.is_scalar || std::cmp_less_equal(amount.scalar, amount.type.bits)) return;
  if (instruction.core.device.options.chip.is_register_based() &&
      Scalar::load(amount.type.dtype, &amount.scalar).integer() > 0)
    return;
  instruction.core.error(Rule::FieldRange, "{} shifts by {}, outside 0 to {}", instruction.name,
                         Scalar::load(amount.type.dtype, &amount.scalar), amount.type.bits);
}

/// The elements outside a function's domain, and the value of the first.
std::pair<std::vector<std::int64_t>, float> outside_domain(const Instruction& instruction, Op op,
                                                           const Operand& from,
                                                           std::int64_t count) {
  const Piece piece = elements_of(from, 0, count);
  if (instruction.checker == nullptr || info(op).highest == kAny || count <= 0) return {};
  if (piece.address < 0 || piece.range().last > instruction.core.initialised_bytes) return {};
  std::vector<float> values(count);
  convert(reinterpret_cast<char*>(values.data()), kFloatType, instruction.at(piece), from.type,
          count);
  std::vector<std::int64_t> elements;
  for (std::int64_t i = 0; i < count; ++i) {
    if ((values[i] < info(op).lowest || values[i] > info(op).highest) &&
        instruction.checker->garbage.is_clean(elements_of(from, i, 1).range())) {
      elements.push_back(i);
    }
  }
  return {elements, elements.empty() ? 0 : values[elements[0]]};
}

}  // namespace

void elementwise(const Call& call, Op op, const Operand& target, Operands operands,
                 const Span& span, Subnormals subnormals) {
  Instruction instruction(call, Pipe::V);
  if (is_one_of(op, {Op::Exp, Op::Ln, Op::Sqrt, Op::Div}))
    instruction.work.kind = Work::Kind::SlowVector;
  if (op == Op::MulAddDst) instruction.work.kind = Work::Kind::HalfVector;
  Operand to = target;
  Sources from(operands);
  if (!instruction.check_operand(to, *from)) return;
  if (is_one_of(op, {Op::And, Op::Or})) take_as_shorts(instruction, to, *from, span);
  instruction.require_type(to.type, info(op).types,
                           types_on_950(op, std::ranges::any_of(operands, &Operand::is_scalar)));
  if (from.all[0].type.dtype != to.type.dtype) instruction.require_type(from.all[0].type, kF16);
  if (is_one_of(op, {Op::ShiftLeft, Op::ShiftRight, Op::ShiftRightRounding})) {
    check_shift(instruction, from.all[1]);
  }

  Walk walk(instruction, span, to.type.bits);
  const bool is_binary = from.size == 2 && !from.all[1].is_scalar;
  const bool is_copy = op == Op::Copy && !from.all[0].is_scalar;
  const StrideFields fields = is_copy ? kWideStrides : is_binary ? kBinaryStrides : kUnaryStrides;
  to = walk.add_operand(to, fields, true);
  for (Operand& source : *from) {
    source = walk.add_operand(source, fields);
    const bool accumulates =
        is_binary && &source == &from.all[1] && (only(to.type) & (kReals | kS32)) != 0 &&
        is_one_of(op, {Op::Add, Op::Sub, Op::Mul, Op::Max, Op::Min, Op::AddRelu, Op::SubRelu}) &&
        (to.repeat_stride == 0 || source.repeat_stride == 0);
    walk.check_overlap(to, source, accumulates);
  }
  if (is_one_of(op, {Op::MulAddDst, Op::FusedMulAdd, Op::MulAddRelu})) from.all[from.size++] = to;
  compute(instruction, op, to, *from, walk, subnormals);
}

void elementwise_twice(const Call& call, Op first_op, const Operand& first, Op second_op,
                       const Operand& second, Operands from, const Span& span) {
  // The first result may overwrite a source. So it is set aside while the second is computed.
  Core& core = Core::begin_call(call);
  const Piece piece = elements_of(first, 0, static_cast<std::int64_t>(span.length));
  const bool is_in_memory =
      piece.address >= 0 && piece.bytes > 0 && piece.range().last <= core.initialised_bytes;
  const auto bytes =
      is_in_memory ? std::span(core.memory + piece.address, piece.bytes) : std::span<char>();
  std::vector<char> aside(bytes.begin(), bytes.end());
  elementwise(call, first_op, first, from, span);
  std::ranges::swap_ranges(bytes, aside);
  core.clocks.order({Pipe::V, Pipe::V});  // The kernel cannot put a barrier inside one call.
  elementwise(call, second_op, second, from, span);
  std::ranges::copy(aside, bytes.begin());
}

void high_level(const Call& call, Op op, const Operand& target, Operands operands, Scratch scratch,
                std::int64_t count) {
  Instruction instruction(call, Pipe::V);
  instruction.work.kind = Work::Kind::Composed;
  Sources from(operands);
  if (!instruction.check_operand(target, *from)) return;
  const std::int64_t least = least_scratch(op, target.type, scratch.reuses_source);
  if (!instruction.check_scratch(scratch, least)) return;
  instruction.require_type(target.type, info(op).types, types_on_950(op, false));

  Walk walk(instruction, {.length = static_cast<std::uint64_t>(count)}, target.type.bits);
  const Operand to = walk.add_operand(target, kUnaryStrides);
  const Piece result = elements_of(to, 0, count);
  const Piece temporary =
      scratch.tensor == nullptr || least == 0
          ? Piece{}
          : piece_of(*scratch.tensor, 0, std::min(scratch.tensor->bytes, result.bytes));
  instruction.forbid_overlap(temporary, result);
  for (Operand& source : *from) {
    if (source.is_scalar) continue;
    source = walk.add_operand(source, kUnaryStrides);
    const Piece piece = elements_of(source, 0, count);
    const bool in_place = piece.address == result.address;
    if (!in_place || !info(op).works_in_place) {
      instruction.forbid_overlap(result, piece, in_place ? Level::Warning : Level::Error);
    }
    instruction.forbid_overlap(temporary, piece);
  }

  const auto stray = outside_domain(instruction, op, from.all[0], count);
  compute(instruction, op, to, *from, walk, Subnormals::Kept);
  for (const std::int64_t element : stray.first) {
    instruction.checker->garbage.mark_garbage(
        elements_of(to, element, 1).range(), Rule::Domain, [&] {
          return instruction.core.make_finding(
              Rule::Domain, Level::Warning,
              text("{} is given {}, outside its domain of {} to {}", call.name, stray.second,
                   info(op).lowest, info(op).highest));
        });
  }
  const auto clobber = [&](const LocalView& tensor, const Piece& piece) {
    if (is_empty(common(piece.range(), result.range()))) instruction.clobber(tensor, piece.bytes);
  };
  // These need their scratch space for only some dtypes and chips, so its contents are trusted.
  const bool may_spare_scratch =
      is_one_of(op, {Op::Floor, Op::Ceil, Op::Trunc, Op::Round, Op::Frac, Op::Log2});
  if (temporary.bytes > 0 && !may_spare_scratch) clobber(*scratch.tensor, temporary);
  if (scratch.reuses_source && !from.all[0].is_scalar) {
    clobber(from.all[0].view, elements_of(from.all[0], 0, count));
  }
}

void elementwise_and_cast(const Call& call, Op op, const Operand& target, const Operand& first,
                          const Operand& second, const Span& span, CastMode mode) {
  Instruction instruction(call, Pipe::V);
  if (!instruction.check_operand(target, std::array{first, second})) return;
  const Type wide = first.type;
  instruction.require_type(wide, op == Op::Mul ? kF16 : kReals | kS16, second.is_scalar ? kF32 : 0);
  instruction.require_type(target.type, wide.bits == 32 ? kF16 : kBytes);
  const Loop loop = loops().elementwise(op, wide.dtype);
  if (!instruction.can_run(loop, wide)) return;
  Walk walk(instruction, span, wide.bits);
  const Operand to = walk.add_operand(target, kBinaryStrides, true);
  const Operand a = walk.add_operand(first, kBinaryStrides);
  const Operand b = walk.add_operand(second, kBinaryStrides);
  std::vector<char> results;
  walk.for_each_run([&](const Run& run) {
    Flow flow(Flow::Kind::Lanewise, walk.piece(to, run));
    const std::array inputs{walk.add_source(a, run, flow), walk.add_source(b, run, flow)};
    if (!instruction.record_flow(flow)) return false;
    results.resize(run.count * wide.bytes());
    run_loop(loop, results.data(), wide.bits, inputs, run.count);
    return convert(instruction.at(flow.to), to.type, results.data(), wide, run.count, mode);
  });
}

void progression(const Call& call, const Operand& target, const Operand& first, const Operand& step,
                 const Span& span) {
  Instruction instruction(call, Pipe::V);
  if (!instruction.check_operand(target, {})) return;
  const Type type = target.type;
  instruction.require_type(type, kArithmetic, kSignedIntegers);
  if (!instruction.can_run(loops().widen(type.dtype), type)) return;
  const Scalar start = Scalar::load(type.dtype, &first.scalar);
  const Scalar stride = Scalar::load(type.dtype, &step.scalar);
  if (stride.real() < 0)
    instruction.core.error(Rule::FieldRange, "{}'s step is {}", call.name, stride);

  Walk walk(instruction, span, type.bits);
  const Operand to = walk.add_operand(target, kUnaryStrides, true);
  const auto fill = [&]<class Wide>(Wide from, Wide by, Type wide) {
    walk.for_each_run([&](const Run& run) {
      Flow flow(Flow::Kind::Lanewise, walk.piece(to, run));
      flow.scalar = first.scalar;
      if (!instruction.record_flow(flow)) return false;
      std::vector<Wide> values(run.count);
      std::int64_t index = walk.index_of(run);
      for (Wide& value : values) value = from + static_cast<Wide>(index++) * by;
      return convert(instruction.at(flow.to), type, reinterpret_cast<char*>(values.data()), wide,
                     run.count, CastMode::None, Overflow::Wrap);
    });
  };
  if (is(type.dtype, kFloats)) {
    fill(static_cast<float>(start.real()), static_cast<float>(stride.real()), kFloatType);
  } else {
    fill(static_cast<std::uint64_t>(start.integer()), static_cast<std::uint64_t>(stride.integer()),
         {DType::Int64, 64});
  }
}

}  // namespace tilewright::npu
