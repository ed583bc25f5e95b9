#include "chip/registers/masks.h"

namespace tilewright::npu {
namespace {

MaskRegister mask_of(const ByteSet& bits, const Spoilage& garbage, int made_for) {
  MaskRegister mask;
  bits.copy_to(mask.bits);
  garbage.bytes.copy_to(mask.validity.garbage);
  mask.validity.origin = garbage.origin;
  mask.made_for = static_cast<std::uint8_t>(std::clamp(made_for, 1, 8));
  return mask;
}

/// Bits, some of which may be garbage.
struct MaskBits {
  ByteSet set;
  Spoilage garbage;

  /// A bit that is surely 0 in either is 0, whatever the other holds.
  MaskBits operator&(const MaskBits& other) const {
    MaskBits result{set & other.set, {}};
    result.garbage.add(garbage.bytes & (other.set | other.garbage.bytes), garbage.origin);
    result.garbage.add(other.garbage.bytes & set, other.garbage.origin);
    return result;
  }
  MaskBits operator~() const { return {ByteSet({0, kVectorBytes}) - set, garbage}; }
  MaskBits operator|(const MaskBits& other) const { return ~(~*this & ~other); }
};

}  // namespace

Vector as_vector(const RegisterCall& call, const MaskRegister& mask) {
  const ByteSet set(mask.bits);
  Vector bits(kVectorBytes);
  for (int i = 0; i < kVectorBytes; ++i) bits.bytes[i] = static_cast<char>(set.has(i));
  bits.garbage = call.garbage_in(mask.validity, "a mask");
  return bits;
}

MaskRegister as_mask(const Vector& bits, int made_for) {
  ByteSet set;
  for (int i = 0; i < kVectorBytes; ++i) {
    if (bits.bytes[i] != 0) set.add(i);
  }
  return mask_of(set, bits.garbage, made_for);
}

Vector unpacked_bits(const Vector& packed, int first, int count) {
  Vector bits = rearranged(packed, 1, count, [=](int i) { return (first + i) / 8; });
  for (int i = 0; i < count; ++i)
    bits.bytes[i] = static_cast<char>(bits.bytes[i] >> (first + i) % 8 & 1);
  return bits;
}

Vector packed_bits(const Vector& bits) {
  Vector whole_bytes = bits;
  whole_bytes.garbage.bytes = bits.garbage.bytes.whole_lanes(8);
  Vector packed = rearranged(whole_bytes, 1, bits.size / 8, [](int i) { return 8 * i; });
  for (int i = 0; i < bits.size; ++i)
    packed.bytes[i / 8] = static_cast<char>(packed.bytes[i / 8] | bits.bytes[i] << i % 8);
  return packed;
}

void make_mask(const Call& call, MaskRegister& to, int lanes, std::int64_t count, int step) {
  const RegisterCall own(call);
  const int width = kVectorBytes / lanes;
  const std::uint64_t firsts = first_bytes_of_lanes(width);
  if (count >= lanes && step == 1) {
    to = {{firsts, firsts, firsts, firsts}, {{}, 0}, static_cast<std::uint8_t>(width)};
    return;
  }
  const std::array<std::uint64_t, 4> all{firsts, firsts, firsts, firsts};
  ByteSet set = ByteSet(all.data()) & ByteSet({0, std::min<std::int64_t>(count, lanes) * width});
  for (int i = 0; step > 1 && i < lanes; ++i) {
    if (i % step != 0) set = set - ByteSet({i * width, (i + 1) * width});
  }
  to = mask_of(set, {}, width);
}

void combine_masks(const Call& call, MaskOp op, MaskRegister& to, const MaskRegister& a,
                   const MaskRegister& b, const MaskRegister* mask) {
  const RegisterCall own(call);
  const auto bits_of = [&](const MaskRegister& one) {
    return MaskBits{ByteSet(one.bits), own.garbage_in(one.validity, "a mask")};
  };
  const MaskBits x = bits_of(a);
  const MaskBits y = bits_of(b);
  MaskBits result = x;
  if (op == MaskOp::And) result = x & y;
  if (op == MaskOp::Or) result = x | y;
  if (op == MaskOp::Xor) result = (x & ~y) | (~x & y);
  if (op == MaskOp::Not) result = ~x;
  if (mask != nullptr) result = result & bits_of(*mask);
  if (op == MaskOp::Select) result = result | (y & ~bits_of(*mask));
  to = mask_of(result.set, result.garbage, std::min(a.made_for, b.made_for));
}

void interleave_masks(const Call& call, MaskRegister& first, MaskRegister& second,
                      const MaskRegister& a, const MaskRegister& b, int lanes, bool undoes) {
  const RegisterCall own(call);
  own.forbid_same(&first, &second);
  const Vector both =
      interleaved(joined(as_vector(own, a), as_vector(own, b)), kVectorBytes / lanes, undoes);
  first = as_mask(half_of(both, 0), kVectorBytes / lanes);
  second = as_mask(half_of(both, 1), kVectorBytes / lanes);
}

void pack_mask(const Call& call, MaskRegister& to, const MaskRegister& from, bool high_half,
               bool undoes) {
  const RegisterCall own(call);
  constexpr int kHalf = kVectorBytes / 2;
  const int start = high_half ? kHalf : 0;
  to = as_mask(rearranged(as_vector(own, from), 1, kVectorBytes,
                          [=](int i) {
                            if (undoes) return i % 2 == 0 ? start + i / 2 : kNoLane;
                            return i / kHalf == int{high_half} ? 2 * (i - start) : kNoLane;
                          }),
               undoes ? 2 * from.made_for : from.made_for / 2);
}

void spread_to_mask(const Call& call, MaskRegister& to, const Lanes* from, int lanes, int first) {
  const RegisterCall own(call);
  const int width = kVectorBytes / lanes;
  if ((width != 2 && width != 4) || first < 0 || first + lanes > 8 * kVectorBytes) {
    own.core.error(Rule::RegisterCall,
                   "{} takes 16- or 32-bit lanes, and bits that the register has", call.name);
    return;
  }
  Vector packed = own.read(from != nullptr ? *from : Lanes{nullptr, {}});
  if (from == nullptr)
    std::memcpy(packed.bytes.data(), own.core.settings.mask.data(), sizeof own.core.settings.mask);
  to = as_mask(rearranged(unpacked_bits(packed, first, lanes), 1, kVectorBytes,
                          [=](int i) { return i / width; }),
               1);
}

}  // namespace tilewright::npu
