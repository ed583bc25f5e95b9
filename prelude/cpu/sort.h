// A sorting network in vector registers, for lines whose elements have at most 32 bits.
//
// Each element becomes one *item*: its rank among all values of its type, and then its position. No
// two items are equal, so sorting them is a stable sort. They are shaped like positive f64s, since
// every processor has a vector minimum and maximum for those.
//
// The network is Batcher's bitonic one, in the form whose comparisons all put the lesser item
// first. So a line need not be padded to a power of two: a comparison with an item past the end
// does nothing.
#pragma once

#include "../lines.h"

namespace tilewright::prelude {
namespace detail {

inline constexpr int kItemLanes = kVectorBytes / 8;
inline constexpr int kPositionBits = 29;
using Items = Native<f64, kItemLanes>;

/// An unsigned number that has the same order as `value`, with NaN highest.
template <class T>
TW_INLINE u32 rank_of(T value) {
  if constexpr (Float<T>) {
    const u32 bits = __builtin_bit_cast(u32, value + 0.0F);  // The two zeros are equal.
    return value != value ? ~0U
                          : bits ^ (static_cast<u32>(static_cast<i32>(bits) >> 31) | 0x80000000U);
  } else {
    return static_cast<u32>(value) ^ (kSigned<T> ? 0x80000000U : 0);
  }
}

/// Compares each lane with lane `L ^ Partner`. The one with the bit `Upper` gets the greater item.
template <int Partner, int Upper, int... L>
TW_INLINE Items compare_lanes(Items x, Sequence<L...>) {
  const Items other = __builtin_shufflevector(x, x, (L ^ Partner)...);
  return __builtin_shufflevector(isa::lesser(x, other), isa::greater(x, other),
                                 ((L & Upper) != 0 ? kItemLanes + L : L)...);
}

/// Sorts each run of `Size` lanes that rises and then falls, or the reverse.
template <int Size = kItemLanes>
TW_INLINE Items untangle_lanes(Items x) {
  if constexpr (Size > 1)
    return untangle_lanes<Size / 2>(compare_lanes<Size / 2, Size / 2>(x, UpTo<kItemLanes>{}));
  return x;
}

template <int Size = kItemLanes>
TW_INLINE Items sort_lanes(Items x) {
  if constexpr (Size > 1)
    return untangle_lanes<Size / 2>(
        compare_lanes<Size - 1, Size / 2>(sort_lanes<Size / 2>(x), UpTo<kItemLanes>{}));
  return x;
}

/// As `untangle_lanes`, for a run of `size` registers, of which only the first `count` exist.
[[gnu::noinline]] inline void untangle(Items* items, i64 size, i64 count) {
  // A long run is finished a half at a time, so that most of the work is in L1.
  constexpr i64 kCachedRegisters = (16 << 10) / kVectorBytes;
  count = min(count, size);
  for (i64 half = size / 2; half > 0; half /= 2) {
    for (i64 i = 0; i + half < count; i = (i + half + 1) & ~half) {
      const Items low = isa::lesser(items[i], items[i + half]);
      items[i + half] = isa::greater(items[i], items[i + half]);
      items[i] = low;
    }
    if (size <= kCachedRegisters) continue;
    untangle(items, half, count);
    if (count > half) untangle(items + half, half, count - half);
    return;
  }
  for (i64 i = 0; i < count; ++i) items[i] = untangle_lanes(items[i]);
}

[[gnu::noinline]] inline void sort_items(Items* items, i64 count) {
  const auto reversed = [](Items x) __attribute__((always_inline)) {
    return exchange<kItemLanes - 1>(x, UpTo<kItemLanes>{});
  };
  for (i64 i = 0; i < count; ++i) items[i] = sort_lanes(items[i]);
  for (i64 half = 1; half < count; half *= 2) {
    for (i64 middle = half; middle < count; middle += 2 * half) {
      // Two sorted runs meet here. Each item is compared with its mirror image.
      for (i64 i = 0; i < min(half, count - middle); ++i) {
        const Items low = items[middle - 1 - i];
        const Items high = reversed(items[middle + i]);
        items[middle - 1 - i] = isa::lesser(low, high);
        items[middle + i] = reversed(isa::greater(low, high));
      }
      untangle(items + middle - half, half, half);
      untangle(items + middle, half, count - middle);
    }
  }
}

}  // namespace detail

/// Gives the same result as `sort_line` in lines.h, and leaves to it what the network does not
/// suit.
template <bool Descending, class T>
TW_OUTLINE void sort_line_in_vectors(Line<i32> order, Line<T> values, i64 wanted, i64 length) {
  using detail::Items;
  using detail::kItemLanes;
  using detail::kPositionBits;
  constexpr i64 kItemsOnStack = 4096;
  // If only a few of many elements are wanted, `sort_line` is quicker: its heap rejects most of
  // them with one comparison.
  if (16 * wanted < length || length >= i64{1} << kPositionBits)
    return sort_line<Descending>(order, values, wanted, length);
  Items on_stack[kItemsOnStack / kItemLanes];
  const i64 registers = (length + kItemLanes - 1) / kItemLanes;
  void* const memory =
      length <= kItemsOnStack ? on_stack : __builtin_malloc((registers + 1) * sizeof(Items));
  if (memory == nullptr) return sort_line<Descending>(order, values, wanted, length);
  const u64 bytes_to_boundary = -reinterpret_cast<u64>(memory) % sizeof(Items);
  auto* const items = reinterpret_cast<u64*>(static_cast<char*>(memory) + bytes_to_boundary);
  // Bit 61 makes each item a normal, finite f64. The padding has bit 62, so it sorts last.
  for (i64 i = 0; i < length; ++i)
    items[i] = u64{1} << 61 |
               u64{detail::rank_of(values[i]) ^ (Descending ? ~0U : 0)} << kPositionBits | i;
  for (i64 i = length; i < registers * kItemLanes; ++i) items[i] = u64{1} << 62;
  detail::sort_items(reinterpret_cast<Items*>(items), registers);
  for (i64 i = 0; i < wanted; ++i)
    order[i] = static_cast<i32>(items[i] & ((1U << kPositionBits) - 1));
  if (memory != on_stack) __builtin_free(memory);
}

}  // namespace tilewright::prelude
