// Register calls in which lane i of the result comes from lane i of each source.
#include <complex>

#include "chip/registers/register_call.h"

namespace tilewright::npu {
namespace {

Types register_types(Op op, bool has_scalar) {
  switch (op) {
    case Op::Add:
    case Op::Sub:
    case Op::Max:
    case Op::Min: return kEveryNumber;
    case Op::Mul: return kWideIntegers | kReals | (has_scalar ? 0 : kBF16);
    case Op::Div: return kWideIntegers | kReals;
    case Op::Abs:
    case Op::Neg: return kSignedIntegers | kReals;
    case Op::Relu: return kS32 | kS64 | kReals;
    case Op::Not: return kEveryInteger | kReals;
    case Op::And:
    case Op::Or:
    case Op::Xor:
    case Op::ShiftLeft:
    case Op::ShiftRight: return kEveryInteger;
    case Op::MulAddDst: return kReals | (has_scalar ? kLongs : kBF16 | kWideIntegers);
    case Op::AbsSub: return kReals | kS64;
    case Op::MulHigh: return kInts;
    case Op::FusedMulAdd:
    case Op::Floor:
    case Op::Ceil:
    case Op::Trunc:
    case Op::Round:
    case Op::RoundAway: return kReals | kBF16;
    case Op::Copy: return kAnyType;
    default: return kReals;
  }
}

/// The bytes of the result that the garbage in `source` spoils. `other` is the second source.
ByteSet spoiled_by(Op op, const Vector& source, const Vector& other, int width) {
  if (op == Op::Copy || op == Op::Not || op == Op::Xor) return source.garbage.bytes;
  if (op != Op::And && op != Op::Or) return source.garbage.bytes.whole_lanes(width);
  // A byte of the other source can decide the result by itself.
  ByteSet decided;
  for (int i = 0; i < other.size; ++i) {
    if (other.bytes[i] == (op == Op::And ? '\0' : '\xff')) decided.add(i);
  }
  return source.garbage.bytes - (decided - other.garbage.bytes);
}

void forbid_negative_shifts(const RegisterCall& call, const Vector& counts, int width,
                            const Active& active) {
  const ByteSet used = active.bytes - counts.garbage.bytes;
  for (int top = width - 1; top < counts.size; top += width) {
    if ((counts.bytes[top] & 0x80) == 0 || !used.has(top)) continue;
    call.core.error(Rule::DistinctTargets, "{} shifts lane {} by a negative count", call.name,
                    top / width);
    return;
  }
}

/// Computes Add, Sub, Mul, Div or Abs on complex lanes, in FP32. The results of Abs are real, and
/// are packed at the start of `result`.
void compute_complex(Op op, Type type, Vector& result, const Vector& a, const Vector& b) {
  using Complex = std::complex<float>;
  const Type part{type.bits == 32 ? DType::Float16 : DType::Float32,
                  static_cast<std::int16_t>(type.bits / 2)};
  const int count = a.size / type.bytes();
  std::array<std::array<Complex, kMostVectorBytes / 4>, 3> values{};
  auto& [x, y, z] = values;
  convert(reinterpret_cast<char*>(x.data()), kFloatType, a.bytes.data(), part, 2 * count);
  convert(reinterpret_cast<char*>(y.data()), kFloatType, b.bytes.data(), part, 2 * count);
  for (int i = 0; i < count; ++i) {
    if (op == Op::Abs) {
      reinterpret_cast<float*>(z.data())[i] = std::abs(x[i]);
    } else {
      z[i] = op == Op::Add   ? x[i] + y[i]
             : op == Op::Sub ? x[i] - y[i]
             : op == Op::Mul ? x[i] * y[i]
                             : x[i] / y[i];
    }
  }
  convert(result.bytes.data(), part, reinterpret_cast<char*>(z.data()), kFloatType, 2 * count);
}

void take_complex_magnitudes(const RegisterCall& call, const Lanes& to, const Lanes& from,
                             Masking masking) {
  const int width = to.type.bytes();
  Vector source = call.read(from);
  Vector result(source.size);
  compute_complex(Op::Abs, from.type, result, source, source);
  source.garbage.bytes = source.garbage.bytes.whole_lanes(2 * width);
  result.garbage = rearranged(source, width, source.size / 2, [](int i) { return 2 * i; }).garbage;
  result.size = kVectorBytes;
  result.depend_on(source);
  call.write(to, result, call.active(masking.mask, to));
}

bool is_plain(const Lanes& lanes) {
  return !lanes.is_pair && (lanes.data == nullptr || !has_garbage(lanes.data->validity));
}

/// The fast path of `compute_lanes`, which works on the registers without copying them.
void compute_in_place(const Core& core, Op op, const Lanes& to, const Lanes& a, const Lanes& b,
                      Subnormals subnormals) {
  std::uint64_t newest_load = 0;
  const auto input = [&](const Lanes& from) -> Input {
    if (from.data == nullptr) return {nullptr, to.type.bits, from.scalar};
    newest_load = std::max(newest_load, from.data->newest_load);
    return {from.data->bytes, to.type.bits};
  };
  const std::array inputs{input(a), input(b)};
  apply(core, op, to.type, to.data->bytes, inputs, lanes_in(to), subnormals);
  to.data->validity = {{}, 0};
  to.data->newest_load = newest_load;
}

/// Makes a mask from `bits`, which has one bit for each lane. Inactive lanes get 0. `garbage` is
/// that of the sources, whose lanes have `width` bytes.
MaskRegister mask_from_lanes(const char* bits, int lanes, const Active& active, Spoilage garbage,
                             int width) {
  MaskRegister mask;
  const int step = kVectorBytes / lanes;
  garbage.bytes = garbage.bytes.whole_lanes(width);
  garbage.keep_only(active.bytes);
  garbage.add(active.unknown.bytes, active.unknown.origin);
  mask.validity = {{}, garbage.origin};
  mask.made_for = static_cast<std::uint8_t>(step);
  for (int i = 0; i < lanes; ++i) {
    const int bit = i * step;
    mask.bits[bit / 64] |=
        static_cast<std::uint64_t>(bits[i / 8] >> i % 8 & int{active.bytes.has(i * width)})
        << bit % 64;
    mask.validity.garbage[bit / 64] |= std::uint64_t{garbage.bytes.has(i * width)} << bit % 64;
  }
  return mask;
}

}  // namespace

void compute_lanes(const Call& call, Op op, const Lanes& to, std::initializer_list<Lanes> from,
                   Masking masking, Subnormals subnormals) {
  const RegisterCall own(call);
  const Lanes& first = *from.begin();
  const Lanes& second = from.begin()[from.size() > 1 ? 1 : 0];
  const bool has_scalar = second.data == nullptr;
  const bool is_complex = first.type.encoding == Encoding::Complex && op != Op::Copy;
  if (is_complex && op == Op::Abs) return take_complex_magnitudes(own, to, first, masking);
  if (!own.accepts(first.type, !is_complex     ? register_types(op, has_scalar)
                               : op <= Op::Div ? kAnyType
                                               : kReals))
    return;
  if (op != Op::Copy && (has_scalar || (op != Op::Add && op != Op::Max && op != Op::Min)))
    own.forbid_merging(masking);

  const int width = to.type.bytes();
  const bool reads_target = op == Op::MulAddDst || op == Op::FusedMulAdd;
  const Active active = own.active(masking.mask, to);
  // Most calls have every lane active and no garbage, and can work on the registers where they lie.
  if (active.is_all && is_plain(first) && is_plain(second) && !reads_target && !is_complex &&
      op != Op::Copy && op != Op::ShiftLeft && op != Op::ShiftRight)
    return compute_in_place(own.core, op, to, first, second, subnormals);

  Vector result(size_of(to));
  const std::array sources{own.read(first, result.size),
                           from.size() > 1 ? own.read(second, result.size) : Vector(0),
                           reads_target ? own.read(to) : Vector(0)};
  // An integer minus itself is 0, whatever it holds.
  const bool cancels = (op == Op::Sub || op == Op::Xor) && first.data == second.data &&
                       (only(to.type) & kEveryInteger) != 0;
  for (size_t i = 0; i < sources.size(); ++i) {
    const Vector& source = sources[i];
    result.depend_on(source);
    if (source.garbage.origin != 0 && !cancels)
      result.garbage.add(spoiled_by(op, source, sources[i == 0 ? 1 : 0], width) & active.bytes,
                         source.garbage.origin);
  }
  if (op == Op::ShiftLeft || op == Op::ShiftRight)
    forbid_negative_shifts(own, sources[1], width, active);

  if (op == Op::Copy) {
    std::copy_n(sources[0].bytes.begin(), result.size, result.bytes.begin());
  } else if (is_complex) {
    compute_complex(op, to.type, result, sources[0], sources[1]);
  } else {
    std::array<Input, 3> inputs;
    for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = {sources[i].bytes.data(), to.type.bits};
    if (op == Op::FusedMulAdd) std::swap(inputs[1], inputs[2]);
    apply(own.core, reads_target ? Op::Fma : op, to.type, result.bytes.data(),
          {inputs.data(), from.size() + size_t{reads_target}}, result.size / width, subnormals);
  }
  own.write(to, result, active, masking.merges);
}

void add_with_carry(const Call& call, MaskRegister& carry, const Lanes& to, const Lanes& a,
                    const Lanes& b, const MaskRegister* carry_in, const MaskRegister& mask,
                    bool subtracts) {
  const RegisterCall own(call);
  if (!own.accepts(to.type, kInts)) return;
  constexpr int kWidth = 4;
  constexpr int kLanes = kVectorBytes / kWidth;
  Vector result = own.read(a);
  const Vector other = own.read(b);
  const Active active = own.active(&mask, to);
  const Active carried = own.active(carry_in, to);
  result.depend_on(other);
  result.garbage.add(other.garbage.bytes, other.garbage.origin);
  result.garbage.add(carried.unknown.bytes, carried.unknown.origin);
  result.garbage.bytes = result.garbage.bytes.whole_lanes(kWidth);
  std::uint64_t carries = 0;
  for (int i = 0; i < kLanes; ++i) {
    const std::uint64_t sum =
        result.lane(i, kWidth) + (other.lane(i, kWidth) ^ (subtracts ? UINT32_MAX : 0)) +
        std::uint64_t{carry_in != nullptr ? carried.bytes.has(i * kWidth) : subtracts};
    result.set_lane(i, kWidth, sum);
    carries |= sum >> 32U << i;
  }
  carry = mask_from_lanes(reinterpret_cast<const char*>(&carries), kLanes, active, result.garbage,
                          kWidth);
  own.write(to, result, active);
}

void compare_lanes(const Call& call, Comparison comparison, MaskRegister& to, const Lanes& a,
                   const Lanes& b, const MaskRegister& mask) {
  const RegisterCall own(call);
  if (!own.accepts(a.type, kEveryNumber)) return;
  const Vector x = own.read(a);
  const Vector y = own.read(b, x.size);
  std::array<char, kVectorBytes / 8> bits{};
  const std::array inputs{Input{x.bytes.data(), a.type.bits}, Input{y.bytes.data(), a.type.bits}};
  compare_elements(own.core, comparison, a.type, bits.data(), inputs, lanes_in(a));
  Spoilage garbage = x.garbage;
  garbage.add(y.garbage.bytes, y.garbage.origin);
  to = mask_from_lanes(bits.data(), lanes_in(a), own.active(&mask, a), garbage, a.type.bytes());
}

void select_lanes(const Call& call, const Lanes& to, const Lanes& a, const Lanes& b,
                  const MaskRegister& mask) {
  const RegisterCall own(call);
  Vector chosen = own.read(a);
  own.write(to, own.read(b));
  own.write(to, chosen, own.active(&mask, to), true);
}

void count_from(const Call& call, const Lanes& to, const Lanes& first, bool descends) {
  const RegisterCall own(call);
  if (!own.accepts(to.type, kSignedIntegers | kReals)) return;
  const int lanes = lanes_in(to);
  std::array<std::int32_t, kVectorBytes> steps{};
  for (int i = 0; i < lanes; ++i) steps[i] = descends ? lanes - 1 - i : i;
  Vector result(size_of(to));
  convert(result.bytes.data(), to.type, reinterpret_cast<const char*>(steps.data()),
          {DType::Int32, 32}, lanes, CastMode::None, Overflow::Wrap);
  const std::array inputs{Input{result.bytes.data(), to.type.bits},
                          Input{nullptr, to.type.bits, first.scalar}};
  run_loop(loops().elementwise(Op::Add, to.type.dtype), result.bytes.data(), to.type.bits, inputs,
           lanes);
  own.write(to, result);
}

}  // namespace tilewright::npu
