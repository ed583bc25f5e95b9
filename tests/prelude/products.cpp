// Every innermost tile against plain loops. An instruction that this build lacks runs as its model.
#include <algorithm>
#include <array>
#include <bit>
#include <cstdio>
#include <cstring>
#include <random>
#include <vector>

#include "prelude/cpu/products/multiplier.h"

namespace tilewright::prelude::products {
namespace {

int failures = 0;

/// Small whole numbers, so that every sum is exact in any order. INT8 takes its extremes often.
template <class T>
T random_element(std::mt19937& random) {
  if constexpr (kSame<T, i8>) {
    return random() % 2 == 0 ? static_cast<i8>(random()) : random() % 2 == 0 ? -128 : 127;
  } else if constexpr (kSame<T, f16>) {
    return static_cast<f16>(0x3c00 + random() % 4 * 0x400 + random() % 2 * 0x8000);  // +-1 to +-8.
  } else {
    const auto value = static_cast<float>(static_cast<int>(random() % 31) - 15);
    if constexpr (kSame<T, bf16>) return static_cast<bf16>(std::bit_cast<u32>(value) >> 16);
    return static_cast<T>(value);
  }
}

template <class T>
double value_of(T element) {
  if constexpr (kSame<T, f16>) {
    const auto bits = static_cast<unsigned>(element);
    return (bits >= 0x8000 ? -1 : 1) * (1 << ((bits >> 10 & 31) - 15));
  } else if constexpr (kSame<T, bf16>) {
    return std::bit_cast<float>(static_cast<u32>(element) << 16);
  } else {
    return element;
  }
}

/// What Intel's manual says that AMX's instructions do.
template <class T>
struct ModelOfMatrixUnit {
  using Row = std::array<char, kMatrixRowBytes>;
  static inline std::array<std::array<Row, kMatrixRows>, 8> matrices;
  static inline bool is_configured = false;

  static void configure() { is_configured = true; }
  static void release() { is_configured = false; }
  template <int To>
  static void zero() {
    matrices[To] = {};
  }
  template <int To>
  static void load(const void* from, i64 pitch) {
    for (int row = 0; row < kMatrixRows; ++row)
      std::memcpy(&matrices[To][row], static_cast<const char*>(from) + row * pitch, sizeof(Row));
  }
  template <int From>
  static void store(void* to, i64 pitch) {
    for (int row = 0; row < kMatrixRows; ++row)
      std::memcpy(static_cast<char*>(to) + row * pitch, &matrices[From][row], sizeof(Row));
  }
  template <int Sums, int Left, int Right>
  static void add_product() {
    constexpr int kGroup = 4 / kBytes<T>;
    failures += is_configured ? 0 : 1;
    for (int row = 0; row < kMatrixRows; ++row) {
      auto* const sums = reinterpret_cast<SumOf<T>*>(matrices[Sums][row].data());
      const auto* const left = reinterpret_cast<const T*>(matrices[Left][row].data());
      for (int k = 0; k < 16 * kGroup; ++k) {
        const auto* const right = reinterpret_cast<const T*>(matrices[Right][k / kGroup].data());
        for (int j = 0; j < 16; ++j)
          sums[j] +=
              static_cast<SumOf<T>>(value_of(left[k]) * value_of(right[j * kGroup + k % kGroup]));
      }
    }
  }
};

/// One product with random sizes, in random layouts.
template <class T>
void check_product(const Multiplier& multiplier, unsigned seed) {
  std::mt19937 random(seed);
  const auto one_of = [&](std::initializer_list<i64> choices) {
    return choices.begin()[random() % choices.size()];
  };
  const bool is_deep = seed % 8 == 0;
  const i64 groups = is_deep ? 1 : one_of({1, 1, 3});
  const i64 rows_in_group = one_of({1, 2, 3, 6, 13, 35});
  const i64 columns = is_deep ? 17 : one_of({1, 16, 37, 64, 150});
  const i64 runs = one_of({1, 1, 3});
  const i64 run = is_deep ? 1301 / runs : one_of({0, 1, 7, 32, 67});
  const i64 rows = groups * rows_in_group;
  const i64 depth = runs * run;
  const auto filled = [&](i64 size) {
    std::vector<T> elements(size);
    std::ranges::generate(elements, [&] { return random_element<T>(random); });
    return elements;
  };

  const bool is_transposed = random() % 4 == 0;
  const i64 row_stride = is_transposed ? 1 : run + one_of({0, 1});
  const i64 k_stride = is_transposed ? rows_in_group : 1;
  const std::array<DepthAxis, 2> axes{{{runs, 5}, {run, k_stride}}};
  const i64 group_stride = rows_in_group * row_stride + one_of({0, 2});
  const auto left_at = [&](i64 row, i64 k) {
    return row / rows_in_group * group_stride + row % rows_in_group * row_stride + k / run * 5 +
           k % run * k_stride;
  };
  const std::vector<T> a = filled(depth == 0 ? 1 : left_at(rows - 1, depth - 1) + 1);
  const i64 column_stride = one_of({1, 2, std::max<i64>(depth, 2)});
  const i64 depth_stride = column_stride <= 2 ? column_stride * columns : 1;
  const std::vector<T> b =
      filled(std::max<i64>((columns - 1) * column_stride + (depth - 1) * depth_stride + 1, 1));

  RightOperand right{b.data(), column_stride, depth_stride, false};
  const i64 padded_depth = round_up(depth, multiplier.depth_group);
  std::vector<T> panels(padded_depth * round_up(columns, multiplier.panel_columns));
  if (random() % 2 == 0) {
    multiplier.pack(panels.data(), padded_depth, right, columns, depth);
    right = {panels.data(), padded_depth, multiplier.panel_columns, true};
  }
  const i64 pitch = round_up(columns, 64);
  std::vector<SumOf<T>> sums((rows + kSpareRows) * pitch, 77);
  multiplier.multiply({sums.data(),
                       pitch,
                       rows,
                       columns,
                       depth,
                       {a.data(), row_stride, rows_in_group, group_stride, axes.data(), 2},
                       right});
  for (i64 row = 0; row < rows; ++row) {
    for (i64 column = 0; column < columns; ++column) {
      double sum = 0;
      for (i64 k = 0; k < depth; ++k)
        sum +=
            value_of(a[left_at(row, k)]) * value_of(b[column * column_stride + k * depth_stride]);
      if (sums[row * pitch + column] == sum) continue;
      ++failures;
      std::printf("wrong: %s on %d bytes, with seed %u\n", multiplier.name, kBytes<T>, seed);
      return;
    }
  }
}

template <class I>
void check_tile() {
  for (unsigned seed = 0; seed < 96; ++seed)
    check_product<typename I::Element>(kMultiplierOf<I>, seed);
}

}  // namespace
}  // namespace tilewright::prelude::products

int main() {
  using namespace tilewright::prelude;
  using namespace products;
#if defined(__x86_64__) && !defined(TW_VECTOR_BYTES)
  constexpr bool kHasShorts = true;
#else
  constexpr bool kHasShorts = false;
#endif
  check_tile<RegisterTile<MultiplyAdd<f32>>>();
  check_tile<RegisterTile<MultiplyAdd<f64>>>();
  check_tile<RegisterTile<MultiplyAdd<f16>>>();
  check_tile<RegisterTile<MultiplyAdd<bf16>>>();
  check_tile<RegisterTile<PairsOfShorts<kHasShorts>>>();
  check_tile<RegisterTile<SignedBytes<isa::kSet == isa::Set::Neon>>>();
  check_tile<RegisterTile<MixedBytes<false>>>();
  check_tile<RegisterTile<PairsOfBfloats<false>>>();
  check_tile<AmxTile<i8, ModelOfMatrixUnit<i8>>>();
  check_tile<AmxTile<bf16, ModelOfMatrixUnit<bf16>>>();
  std::printf("products with %d-bit vectors: %d wrong\n", 8 * kVectorBytes, failures);
  return failures == 0 ? 0 : 1;
}
