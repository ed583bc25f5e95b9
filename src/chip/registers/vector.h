// The value of a register while a call works on it.
#pragma once

#include <cstring>

#include "chip/checks/shadow.h"
#include "tilewright/npu/registers.h"

namespace tilewright::npu {

/// Room for a pair of registers.
inline constexpr int kMostVectorBytes = 2 * kVectorBytes;

/// A word with a bit for each of 64 bytes, which is set for the first byte of each lane. `width` is
/// a power of two up to 32. For example, a width of 2 gives 0x5555...
inline std::uint64_t first_bytes_of_lanes(int width) {
  static constexpr std::array<std::uint64_t, 6> kByShift{~0ULL,
                                                         0x5555555555555555,
                                                         0x1111111111111111,
                                                         0x0101010101010101,
                                                         0x0001000100010001,
                                                         0x0000000100000001};
  return kByShift[std::countr_zero<unsigned>(width)];
}

/// Some of a vector's bytes, as a bit for each.
class ByteSet {
 public:
  ByteSet() = default;
  explicit ByteSet(Range range) { add(range); }
  /// From the four words of a register's Validity, or of a mask.
  explicit ByteSet(const std::uint64_t* words) { std::copy_n(words, kWords / 2, words_.begin()); }
  static ByteSet first(std::int64_t count) {
    constexpr std::array kOneRegister{~0UL, ~0UL, ~0UL, ~0UL};
    return count == kVectorBytes ? ByteSet(kOneRegister.data()) : ByteSet({0, count});
  }
  void copy_to(std::uint64_t* words) const { std::copy_n(words_.begin(), kWords / 2, words); }

  [[nodiscard]] bool has(std::int64_t byte) const {
    return (words_[byte >> 6] >> (byte & 63) & 1U) != 0;
  }
  [[nodiscard]] bool any() const {
    std::uint64_t all = 0;
    for (const std::uint64_t word : words_) all |= word;
    return all != 0;
  }
  void add(std::int64_t byte) { words_[byte >> 6] |= std::uint64_t{1} << (byte & 63); }
  void add(Range range) {
    for (std::int64_t start = range.first & -64; start < range.last; start += 64)
      words_[start >> 6] |=
          low_bits(range.last - start) & ~low_bits(std::max<std::int64_t>(range.first - start, 0));
  }

  template <class Combine>
  [[nodiscard]] ByteSet combined(const ByteSet& other, const Combine& combine) const {
    ByteSet result;
    for (int i = 0; i < kWords; ++i) result.words_[i] = combine(words_[i], other.words_[i]);
    return result;
  }
  ByteSet operator&(const ByteSet& other) const { return combined(other, std::bit_and()); }
  ByteSet operator|(const ByteSet& other) const { return combined(other, std::bit_or()); }
  ByteSet operator^(const ByteSet& other) const { return combined(other, std::bit_xor()); }
  ByteSet operator-(const ByteSet& other) const { return *this ^ (*this & other); }

  /// The whole of each lane whose byte number `byte` is in the set.
  [[nodiscard]] ByteSet lanes_with(int byte, int width) const {
    const std::uint64_t firsts = first_bytes_of_lanes(width);
    return combined(*this, [=](std::uint64_t word, std::uint64_t) {
      const std::uint64_t own = word >> byte & firsts;
      return (own << width) - own;
    });
  }
  /// The whole of each lane that has any byte in the set.
  [[nodiscard]] ByteSet whole_lanes(int width) const {
    ByteSet folded = *this;
    for (int step = 1; step < width; step *= 2) {
      for (std::uint64_t& word : folded.words_) word |= word >> step;
    }
    return folded.lanes_with(0, width);
  }

  /// Calls `see(range)` for each run of consecutive bytes.
  template <class See>
  void for_each_run(const See& see) const {
    for (std::int64_t first = next(0, true), last = 0; first < kMostVectorBytes;
         first = next(last, true)) {
      last = next(first, false);
      see(Range{first, last});
    }
  }

 private:
  static constexpr int kWords = kMostVectorBytes / 64;

  [[nodiscard]] std::int64_t next(std::int64_t from, bool is_member) const {
    for (; from < kMostVectorBytes; from = (from | 63) + 1) {
      const std::uint64_t rest =
          (is_member ? words_[from >> 6] : ~words_[from >> 6]) >> (from & 63);
      if (rest != 0) return from + std::countr_zero(rest);
    }
    return kMostVectorBytes;
  }

  std::array<std::uint64_t, kWords> words_{};
};

/// Some bytes that are garbage. One origin stands for them all.
struct Spoilage {
  ByteSet bytes;
  Origin origin = 0;  ///< 0 if there are none, which spares a look at `bytes`.

  void add(const ByteSet& more, Origin cause) {
    if (cause == 0 || !more.any()) return;
    bytes = bytes | more;
    if (origin == 0) origin = cause;
  }
  void keep_only(const ByteSet& some) {
    if (origin == 0) return;
    bytes = bytes & some;
    if (!bytes.any()) origin = 0;
  }
};

/// The bytes of a register or of a pair, with their garbage.
struct Vector {
  /// The bytes are left uninitialised.
  explicit Vector(int byte_count) : size(byte_count) {}  // NOLINT(*-member-init)

  [[nodiscard]] std::uint64_t lane(int index, int width) const {
    std::uint64_t bits = 0;
    std::memcpy(&bits, &bytes[index * width], width);
    return bits;
  }
  void set_lane(int index, int width, std::uint64_t bits) {
    std::memcpy(&bytes[index * width], &bits, width);
  }
  void clear() { std::memset(bytes.data(), 0, size); }
  /// Notes that the value is computed from `source`, so that a store of it is ordered after the
  /// loads that `source` came from. This does not pass on garbage.
  void depend_on(const Vector& source) { newest_load = std::max(newest_load, source.newest_load); }

  alignas(kBlockBytes) std::array<char, kMostVectorBytes> bytes;
  int size;
  Spoilage garbage;
  std::uint64_t newest_load = 0;
};

/// The lanes that a mask enables, as whole lanes of some width.
struct Active {
  ByteSet bytes;
  bool is_all;
  Spoilage unknown;  ///< Where the mask itself is garbage.
};

/// What the `pick` of `rearranged` returns for a lane that is to be 0.
inline constexpr int kNoLane = -1;

/// A vector of `size` bytes, whose lane i is lane `pick(i)` of `from`.
template <class Pick>
Vector rearranged(const Vector& from, int width, int size, const Pick& pick) {
  Vector result(size);
  const auto copy_lanes = [&]<class Lane>(Lane) {
    for (int i = 0; i < size / int{sizeof(Lane)}; ++i) {
      Lane lane{};
      if (const int source = pick(i); source != kNoLane)
        std::memcpy(&lane, &from.bytes[source * sizeof lane], sizeof lane);
      std::memcpy(&result.bytes[i * sizeof lane], &lane, sizeof lane);
    }
  };
  switch (width) {
    case 1: copy_lanes(std::uint8_t{}); break;
    case 2: copy_lanes(std::uint16_t{}); break;
    case 4: copy_lanes(std::uint32_t{}); break;
    default: copy_lanes(std::uint64_t{});
  }
  result.depend_on(from);
  if (from.garbage.origin == 0) return result;
  ByteSet garbage;
  for (int i = 0; i < size / width; ++i) {
    const int source = pick(i);
    for (int byte = 0; byte < width && source != kNoLane; ++byte) {
      if (from.garbage.bytes.has(source * width + byte)) garbage.add(i * width + byte);
    }
  }
  result.garbage.add(garbage, from.garbage.origin);
  return result;
}

/// Takes turns between the lanes of the first half and those of the second, or undoes that.
Vector interleaved(const Vector& halves, int width, bool undoes);
/// Puts two vectors end to end. Each must have the size of one register.
Vector joined(const Vector& first, const Vector& second);
Vector half_of(const Vector& whole, int half);

}  // namespace tilewright::npu
