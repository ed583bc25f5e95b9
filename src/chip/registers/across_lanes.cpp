// Register calls that move values between lanes, or combine several.
#include "chip/registers/register_call.h"

namespace tilewright::npu {
namespace {

/// The garbage that can affect a call which reads only the active lanes: that in those lanes, and
/// that in the mask itself.
Spoilage garbage_among(const Vector& value, const Active& active) {
  Spoilage garbage = value.garbage;
  garbage.keep_only(active.bytes);
  garbage.add(active.unknown.bytes, active.unknown.origin);
  return garbage;
}

/// The first active lane that holds the winner of a maximum or a minimum, or a NaN.
int first_winner(const Vector& lanes, const Active& active, Type type, std::uint64_t winner) {
  const int width = type.bytes();
  const bool is_float = (only(type) & kReals) != 0;
  // With its sign cleared, a NaN's bits exceed those of infinity.
  const std::uint64_t infinity = width == 2 ? 0x7c00 : 0x7f800000;
  for (int i = 0; i < lanes.size / width; ++i) {
    const std::uint64_t bits = lanes.lane(i, width);
    if (active.bytes.has(i * width) &&
        (bits == winner || (is_float && (bits & low_bits(type.bits - 1)) > infinity)))
      return i;
  }
  return 0;
}

}  // namespace

void reduce_lanes(const Call& call, Reduction reduction, Group group, const Lanes& to,
                  const Lanes& from, Masking masking) {
  const RegisterCall own(call);
  own.forbid_merging(masking);
  if (!own.accepts(from.type, group == Group::Pair ? kReals : kReals | kWideIntegers) ||
      !own.accepts(to.type, reduction == Reduction::Sum ? sum_type_of(from.type) : only(from.type)))
    return;
  const int width = from.type.bytes();
  const int lanes = lanes_in(from);
  const int size = group == Group::Pair ? 2 : group == Group::Block ? kBlockBytes / width : lanes;
  const int groups = lanes / size;
  const Active active = own.active(masking.mask, from);
  Vector source = own.read(from);
  if (!active.is_all) {
    const Vector identity =
        own.read({nullptr, from.type, false, identity_of(reduction, from.type)}, source.size);
    (ByteSet({0, source.size}) - active.bytes).for_each_run([&](Range run) {
      std::memcpy(&source.bytes[run.first], identity.bytes.data(), run.last - run.first);
    });
  }

  // The folding loops read a little past the lanes that they are given.
  const int bytes = to.type.bytes();
  std::array<char, kMostVectorBytes + (2 * kLoopLanes + 1) * sizeof(std::uint64_t)> level{};
  convert(level.data(), to.type, source.bytes.data(), from.type, lanes);
  const Loop fold = loops().fold_pairs(reduction, to.type.dtype);
  const LoopInput input{level.data(), 0};
  for (int count = lanes / 2; count >= groups; count /= 2)
    fold(level.data(), &input, round_up(count, kLoopLanes));

  Vector result(size_of(to));
  result.clear();
  result.depend_on(source);
  std::copy_n(level.begin(), groups * bytes, result.bytes.begin());
  const bool has_index = group == Group::Repeat && reduction != Reduction::Sum;
  if (has_index)
    result.set_lane(1, bytes, first_winner(source, active, from.type, result.lane(0, bytes)));
  if (reduction == Reduction::Sum)
    saturate_if_asked(own.core, result.bytes.data(), to.type, groups);
  const Spoilage garbage = garbage_among(source, active);
  garbage.bytes.for_each_run([&](Range run) {
    const Range spoiled{run.first / width / size,
                        divide_up(run.last, width * size) + int{has_index}};
    result.garbage.add(ByteSet({spoiled.first * bytes, spoiled.last * bytes}), garbage.origin);
  });
  own.write(to, result);
}

void broadcast_lane(const Call& call, const Lanes& to, const Lanes& from, bool takes_last,
                    Masking masking) {
  const RegisterCall own(call);
  const int lane = takes_last ? lanes_in(from) - 1 : 0;
  Vector result =
      rearranged(own.read(from), to.type.bytes(), size_of(to), [=](int) { return lane; });
  own.write(to, result, own.active(masking.mask, to), masking.merges);
}

void interleave_lanes(const Call& call, const Lanes& first, const Lanes& second, const Lanes& a,
                      const Lanes& b, bool undoes) {
  const RegisterCall own(call);
  own.forbid_same(first.data, second.data);
  // The low halves of a pair's lanes move just as the high halves do.
  const int parts = a.is_pair ? 2 : 1;
  for (int part = 0; part < parts; ++part) {
    const auto one_of = [=](const Lanes& lanes) { return Lanes{lanes.data + part, {}}; };
    const Vector both = interleaved(joined(own.read(one_of(a)), own.read(one_of(b))),
                                    a.type.bytes() / parts, undoes);
    own.write(one_of(first), half_of(both, 0));
    own.write(one_of(second), half_of(both, 1));
  }
}

void change_width(const Call& call, const Lanes& to, const Lanes& from, bool high_half) {
  const RegisterCall own(call);
  const bool packs = to.type.bits < from.type.bits;
  if (!own.accepts(from.type, kEveryInteger) ||
      !own.accepts(to.type, packs ? kU8 | kU16 | kU32 : kWideIntegers))
    return;
  const int width = std::min(to.type.bytes(), from.type.bytes());
  if (std::max(to.type.bytes(), from.type.bytes()) != 2 * width) {
    own.core.error(Rule::RegisterCall, "{} does not go from {} to {}", call.name, from.type,
                   to.type);
    return;
  }
  const int wide_lanes = lanes_in(packs ? from : to);
  const int start = high_half ? lanes_in(packs ? to : from) - wide_lanes : 0;
  const Vector source = own.read(from);
  if (packs) {
    return own.write(to, rearranged(source, width, kVectorBytes, [=](int i) {
                       return i >= start && i < start + wide_lanes ? 2 * (i - start) : kNoLane;
                     }));
  }
  Vector result = rearranged(source, width, size_of(to), [=](int i) { return start + i / 2; });
  convert(result.bytes.data(), to.type, &source.bytes[start * width], from.type, wide_lanes,
          CastMode::None, Overflow::Wrap);
  own.write(to, result);
}

void permute_lanes(const Call& call, const Lanes& to, const Lanes& from, const Lanes& indices) {
  const RegisterCall own(call);
  const int width = to.type.bytes();
  if (!own.accepts(indices.type, width == 1 ? kU8 : width == 2 ? kU16 : width == 4 ? kU32 : kU64))
    return;
  const Vector places = own.read(indices);
  Vector result = rearranged(own.read(from), width, size_of(to), [&](int i) {
    return static_cast<int>(places.lane(i % lanes_in(indices), width) % lanes_in(from));
  });
  result.depend_on(places);
  result.garbage.add(places.garbage.bytes.whole_lanes(width), places.garbage.origin);
  own.write(to, result);
}

void squeeze_lanes(const Call& call, const Lanes& to, const Lanes& from, const MaskRegister& mask,
                   bool will_be_stored) {
  const RegisterCall own(call);
  const int width = to.type.bytes();
  const Active active = own.active(&mask, from);
  std::array<int, kVectorBytes> kept{};
  int count = 0;
  int sure = 0;  // The lanes that were kept before the first garbage in the mask.
  for (int i = 0, doubts = 0; i < lanes_in(from); ++i) {
    doubts += int{active.unknown.bytes.has(i * width)};
    if (active.bytes.has(i * width)) kept[count++] = i;
    if (doubts == 0) sure = count;
  }
  Vector result = rearranged(own.read(from), width, size_of(to),
                             [&](int i) { return i < count ? kept[i] : kNoLane; });
  result.garbage.add(ByteSet({sure * width, result.size}), active.unknown.origin);
  own.write(to, result);
  if (!will_be_stored) return;
  if (const auto earlier =
          std::exchange(own.core.vector_function.squeezed, {{count * width, call}})) {
    own.core
        .error(Rule::AppendCounter,
               "{} with STORE_REG follows another, with no StoreUnAlign between", call.name)
        .at(earlier->call.site, "the other is here");
  }
}

void count_active_lanes(const Call& call, const Lanes& to, const MaskRegister& mask) {
  const RegisterCall own(call);
  if (!own.accepts(to.type, kEveryInteger & ~kLongs)) return;
  const int width = to.type.bytes();
  const Active active = own.active(&mask, to);
  Vector result(kVectorBytes);
  for (int i = 0, count = 0; i < lanes_in(to); count += int{active.bytes.has(i++ * width)})
    result.set_lane(i, width, count);
  active.unknown.bytes.for_each_run([&](Range run) {
    result.garbage.add(ByteSet({run.first + width, kVectorBytes}), active.unknown.origin);
  });
  own.write(to, result);
}

void add_to_histogram(const Call& call, const Lanes& to, const Lanes& from,
                      const MaskRegister& mask, int first_bin, bool accumulates) {
  const RegisterCall own(call);
  if (!own.accepts(from.type, kU8) || !own.accepts(to.type, kU16)) return;
  const Vector values = own.read(from);
  const Active active = own.active(&mask, from);
  std::array<int, 256> counts{};
  for (int i = 0; i < kVectorBytes; ++i) counts[values.lane(i, 1)] += int{active.bytes.has(i)};
  for (size_t value = 1; accumulates && value < counts.size(); ++value)
    counts[value] += counts[value - 1];
  Vector bins = own.read(to);
  for (int i = 0; i < lanes_in(to); ++i)
    bins.set_lane(i, 2, bins.lane(i, 2) + counts[first_bin + i]);
  bins.depend_on(values);
  bins.garbage.add(ByteSet({0, kVectorBytes}), garbage_among(values, active).origin);
  own.write(to, bins);
}

}  // namespace tilewright::npu
